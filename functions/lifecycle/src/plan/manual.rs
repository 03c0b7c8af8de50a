//! The actions that an operator asks for by instance.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use drover::{Finding, Severity};

use super::{PASSED, Plan, Stage, cordon, drain};
use crate::observe::groups::Phase;
use crate::observe::node::{Node, Reason};

pub(super) fn drain(plan: &mut Plan) -> Stage {
    let Some((_, node)) = subject(plan)? else { return PASSED };
    if node.uncordoned_at.is_some_and(|at| at > plan.errand.heard_at) {
        return plan.ignore("the Node was uncordoned after the drain was asked for");
    }
    let record = cordon::cordon(plan, node, Reason::Manual)?;
    drain::drain(plan, node, &record)
}

pub(super) fn uncordon(plan: &mut Plan) -> Stage {
    let Some((phase, node)) = subject(plan)? else { return PASSED };
    if phase.is_leaving() {
        refuse(plan, "is leaving its group, so its Node stays cordoned", "Let it go; the group will replace it.");
        return PASSED;
    }
    cordon::uncordon(plan, node)
}

/// The instance's phase and Node, or a finding that says why there is none.
fn subject<'a>(plan: &mut Plan<'a>) -> Stage<Option<(Phase, &'a Arc<Node>)>> {
    let Some((_, phase)) = plan.groups()?.holding(&plan.errand.instance) else {
        refuse(plan, "is in no group that is tagged for this cluster", "Check the id, and DROVER_CLUSTER.");
        return Continue(None);
    };
    let node = plan.node()?;
    if node.is_none() {
        refuse(plan, "has no Node", "kubectl get nodes -o wide");
    }
    Continue(node.map(|node| (phase, node)))
}

fn refuse(plan: &mut Plan, why: &str, fix: &str) {
    let instance = &plan.errand.instance;
    plan.find(Finding::new(Severity::Error, "request-refused", instance, format!("{instance} {why}.")).fix(fix));
}
