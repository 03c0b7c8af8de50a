//! `{"action": "check"}`: tries every read that an audit makes.

use drover::Report;
use drover::time::{self, Timestamp};

use crate::audit::{gaps, premises};
use crate::handler::Network;
use crate::observe;

pub async fn check(function: &Network, until: Timestamp, report: &mut Report) {
    match time::before(until, observe::read(function)).await {
        Some(seen) => report.extend(gaps(&seen).chain(premises(&seen))),
        None => report.overdue(),
    }
}
