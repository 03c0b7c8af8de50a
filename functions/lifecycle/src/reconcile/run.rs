//! What all the work of one invocation shares: its deadlines, its mode, its caps and its report.

use std::cell::{Cell, RefCell};

use drover::Report;
use drover::time::Timestamp;

use super::caps::Caps;
use crate::context::Context;
use crate::model::{Action, RunMode};

/// The calls in flight for one request. Each holds a connection, and more would only queue in the
/// API server.
pub const CONCURRENCY: usize = 16;

pub struct Run<'a> {
    pub context: &'a Context,
    pub mode: RunMode,
    /// When to stop planning. A reconciler puts this off to see whether an unanswered call is an
    /// election or an outage.
    pub stop_at: Cell<Timestamp>,
    /// The invocation's own deadline, past which `stop_at` cannot be put off.
    pub latest_stop_at: Timestamp,
    /// When to stop waiting for calls that are in flight.
    pub reply_at: Timestamp,
    pub caps: Caps,
    pub report: RefCell<&'a mut Report>,
}

impl Run<'_> {
    pub fn report_change(&self, action: &Action) {
        if let Some(change) = action.change() {
            self.report.borrow_mut().add_change(change);
        }
    }

    /// Keeps every request of the invocation going until `time`, if the invocation lasts that long.
    pub fn extend_to(&self, time: Timestamp) {
        self.stop_at
            .set(self.stop_at.get().max(time).min(self.latest_stop_at));
    }
}
