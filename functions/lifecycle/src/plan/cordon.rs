//! Taking a Node out of scheduling, and putting it back.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use super::{Action, PASSED, Plan, Stage};
use crate::observe::node::{Node, Reason, Record};

/// Passes once the Node is stamped, cordoned and out of Kubernetes' load balancers, with the record of that.
pub(super) fn cordon(plan: &mut Plan, node: &Arc<Node>, reason: Reason) -> Stage<Record> {
    let old = node.record.as_ref();
    // A new reason restarts the clock, or last week's manual drain would have a termination time out at once.
    // So does someone's uncordon, except of a Node that is going regardless.
    let standing = old.filter(|old| old.reason >= reason && (node.unschedulable || old.reason == Reason::Terminate));
    let record = Record {
        version: 1,
        reason: standing.map_or(reason, |old| old.reason),
        since: standing.map_or(plan.now, |old| old.since),
        cordoned: !node.unschedulable || old.is_some_and(|old| old.cordoned),
        labelled: !node.excluded || old.is_some_and(|old| old.labelled),
    };
    let instance = &plan.errand.instance;
    if node.unschedulable && node.excluded && old == Some(&record) && node.stamp.as_ref() == Some(instance) {
        return Continue(record);
    }
    plan.first(Action::Cordon { node: node.clone(), instance: instance.clone(), record })
}

/// Passes once the Node is schedulable, and rid of what Drover put on it.
pub(super) fn uncordon(plan: &mut Plan, node: &Arc<Node>) -> Stage {
    if !node.unschedulable && node.record.is_none() {
        return PASSED;
    }
    let excluded = node.excluded && !node.record.as_ref().is_some_and(|record| record.labelled);
    plan.first(Action::Uncordon { node: node.clone(), at: plan.now, unschedulable: false, excluded })
}
