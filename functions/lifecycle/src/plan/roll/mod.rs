//! A roll brings every instance onto its group's launch template, with one instance refresh for each
//! group in turn.
//!
//! Its record in Drover's Lease is written before anything is done, so any invocation can carry on,
//! and only one of two that race gets to. `start` makes the record, `advance` moves it on, and
//! `actions` makes the groups and Nodes agree with it.

mod actions;
mod advance;
mod checks;
mod describe;
mod left_behind;
mod start;
mod stop;
mod stop_reasons;
#[cfg(test)]
mod tests;
mod view;

use std::time::Duration;

use drover::rights::LEASE_NAME;
use drover::time::{Shift, Timestamp};
use drover::{Error, Finding};
use serde_json::Value;

pub use self::start::start;
pub use self::stop::stop;
use self::view::View;
use super::roll_record::{record, roll_stopped};
use crate::model::keys::OUTDATED_TAINT;
use crate::model::{Action, ClusterState, Lease, Roll, RollObservation, RollState};
use crate::settings::Settings;

/// The sweeps repeat a stop for this long, since the invocation that stored it may not have lived to
/// report it.
const STOP_REPORTED_FOR: Duration = Duration::from_mins(3);

#[derive(Clone, Copy)]
pub struct RollInput<'a> {
    pub observed: &'a RollObservation,
    pub settings: &'a Settings,
    /// Whether `DROVER_IGNORE_FINDINGS` covers a finding.
    pub is_ignored: &'a dyn Fn(&Finding) -> bool,
    /// Auto Scaling's answer, if it has just been asked to start a refresh.
    pub start_result: Option<&'a Result<(), Error>>,
}

#[derive(Debug, Default)]
pub struct RollPlan {
    /// The write of the roll's record. If there is one, the rest may be done only once it has been.
    pub record: Option<Action>,
    /// Cancels the refresh of a roll that has stopped.
    pub cancel: Option<Action>,
    pub taints: Vec<Action>,
    /// These start a refresh, and come after `taints`. Only the plan of a new roll has more than one.
    pub starts: Vec<Action>,
    pub findings: Vec<Finding>,
    /// The report's `details.roll`. It is null if there has been no roll.
    pub details: Value,
}

/// What to do next for the roll that is stored, if there is one.
pub fn plan_next(input: RollInput) -> RollPlan {
    let view = match View::new(input) {
        Ok(view) => view,
        Err(finding) => return RollPlan::only(finding),
    };
    let Some(stored) = &view.stored else {
        return RollPlan {
            taints: actions::taints(&view, None),
            ..RollPlan::default()
        };
    };

    let progress = advance::advance(&view, stored);
    let roll = &progress.roll;
    let mut plan = RollPlan {
        record: (roll != stored).then(|| record(view.lease, stored, roll)),
        cancel: actions::cancel_refresh(&view, roll),
        taints: actions::taints(&view, Some(roll)),
        starts: Vec::from_iter(actions::start_current_refresh(&view, roll)),
        findings: progress.findings,
        details: describe::describe(&view, roll, progress.waiting_for),
    };
    plan.findings.extend(recent_stop(roll, view.now));
    plan
}

/// The report's `details.roll`, for the record as it is stored.
pub fn describe(input: RollInput) -> Value {
    let Ok(view) = View::new(input) else {
        return Value::Null;
    };
    match &view.stored {
        Some(roll) => describe::describe(&view, roll, advance::advance(&view, roll).waiting_for),
        None => Value::Null,
    }
}

/// Whether the sweep has to call [`plan_next`].
pub fn needs_attention(cluster: &ClusterState) -> bool {
    let (Ok(Ok(roll)), Ok(nodes)) = (cluster.lease.as_ref().map(Lease::roll), &cluster.nodes)
    else {
        return false;
    };
    roll.is_some_and(|roll| roll.needs_attention())
        || nodes.iter().any(|node| node.has_taint(OUTDATED_TAINT))
}

/// What every sweep reports of the roll.
pub fn findings(cluster: &ClusterState, now: Timestamp) -> Option<Finding> {
    match cluster.lease.as_ref().ok()?.roll() {
        Ok(roll) => recent_stop(&roll?, now),
        Err(error) => Some(Finding::call_failed(LEASE_NAME, error)),
    }
}

fn recent_stop(roll: &Roll, now: Timestamp) -> Option<Finding> {
    let RollState::Stopped(Some(cause)) = &roll.state else {
        return None;
    };
    (now < roll.changed_at.plus(STOP_REPORTED_FOR)).then(|| roll_stopped(cause))
}

impl RollPlan {
    fn only(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }
}
