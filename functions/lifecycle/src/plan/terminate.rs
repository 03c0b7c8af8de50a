//! The terminate hook: hold it, empty the Node, let the instance go, remove the Node.

use std::ops::ControlFlow::Break;
use std::sync::Arc;
use std::time::Duration;

use drover::time::Shift;
use drover::{Finding, Severity, quoted};

use super::cordon::cordon;
use super::drain::drain;
use super::{Action, PASSED, Plan, Stage, Wait};
use crate::errand::Hook;
use crate::observe::groups::{Group, Phase};
use crate::observe::node::{Node, Reason};

/// The first heartbeat tells a live event from a replay, but a slow one must not delay the drain.
const HEARTBEAT_PATIENCE: Duration = Duration::from_secs(1);
/// How long an instance with no Node is given, in case it is just registering.
const JOIN_PATIENCE: Duration = Duration::from_secs(15);
/// How long a deleted Node's finalizers are given.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn terminate(plan: &mut Plan, hook: &Hook) -> Stage {
    let Some(group) = plan.groups()?.named(&hook.group) else {
        return plan.ignore("its group is not tagged for this cluster");
    };
    let phase = group.phase(&plan.errand.instance);
    if plan.seen.hook_open == Some(false) {
        return after_hook(plan, phase);
    }
    let reason = match phase {
        Some(Phase::TerminateWait) => Reason::Terminate,
        Some(Phase::WarmWait) => Reason::WarmPool,
        // Either the event is stale or the listing lags. The heartbeat's answer tells which.
        _ => return Break(heartbeat(plan, hook).break_value().unwrap_or(Wait::GroupListing)),
    };
    plan.step.watch.nodes = true;
    heartbeat(plan, hook)?;
    empty(plan, group, reason)?;
    plan.first(Action::Continue(hook.clone(), plan.errand.instance.clone()))
}

/// Keeps the hook open. Passes once the first heartbeat has had its chance.
fn heartbeat(plan: &mut Plan, hook: &Hook) -> Stage {
    let beat = Action::Heartbeat(hook.clone(), plan.errand.instance.clone());
    let last = plan.seen.attempts.last(&beat.key());
    let has_had_chance =
        last.is_some_and(|it| !it.is_first_try() || plan.reached(it.began_at.plus(HEARTBEAT_PATIENCE)));
    if plan.seen.hook_open.is_none() && !has_had_chance {
        return plan.first(beat);
    }
    plan.want(beat);
    PASSED
}

fn empty(plan: &mut Plan, group: &Group, reason: Reason) -> Stage {
    let Some(node) = plan.node()? else {
        if !plan.reached(plan.errand.heard_at.plus(JOIN_PATIENCE)) {
            return Break(Wait::NodeToJoin);
        }
        let instance = &plan.errand.instance;
        let message = format!("{instance} has no Node, so there was nothing to drain.");
        plan.find(Finding::new(Severity::Info, "node-missing", instance, message));
        return PASSED;
    };
    plan.step.watch.pods_on = Some(node.name.clone());
    let record = cordon(plan, node, reason)?;
    drain(plan, node, &record)?;
    if group.is_servers || node.is_etcd { Break(Wait::ServerRemoval) } else { PASSED }
}

/// The Node goes only when the instance is past every hook: another hook's work may need its DaemonSets.
fn after_hook(plan: &mut Plan, phase: Option<Phase>) -> Stage {
    match phase {
        // An instance that was drained to terminate leaves its group's listing in only one way.
        Some(Phase::TerminateWait | Phase::Released) | None => {}
        Some(Phase::WarmWait | Phase::Warm) => return PASSED,
        Some(_) => return plan.ignore("the event is stale: the instance is not terminating"),
    }
    let was_drained = |node: &&Arc<Node>| node.record.as_ref().is_some_and(|record| record.reason == Reason::Terminate);
    match plan.node()?.filter(was_drained).filter(|node| !node.is_etcd) {
        None => PASSED,
        Some(_) if phase == Some(Phase::TerminateWait) => Break(Wait::OtherHooks),
        Some(node) => remove(plan, node),
    }
}

/// Passes once the Node is gone, or its finalizers have had their time. They are never stripped.
fn remove(plan: &mut Plan, node: &Arc<Node>) -> Stage {
    let Some(deleted_at) = node.deleted_at else { return plan.first(Action::RemoveNode(node.clone())) };
    if !plan.reached(deleted_at.plus(FINALIZER_PATIENCE)) {
        return Break(Wait::NodeToGo);
    }
    let message =
        format!("{} was deleted at {deleted_at}, and {} still holds it.", node.name, node.finalizers.join(", "));
    let fix = format!(
        "Find out why that finalizer's controller is not running: kubectl describe node {}",
        quoted(&node.name)
    );
    plan.find(Finding::new(Severity::Warning, "node-stuck", &node.name, message).fix(fix));
    PASSED
}
