//! A dry run's stand-in for apply: how an action would end, and what it would leave to be seen.

use std::sync::Arc;

use drover::Error;

use super::{Action, Outcome};
use crate::observe::Observation;
use crate::observe::groups::Phase;
use crate::observe::node::Node;
use crate::observe::pod::{Budget, Pod};

pub fn outcome(action: &Action, seen: &Observation) -> Outcome {
    match action {
        Action::Heartbeat(_, instance) => match seen.groups.seen().and_then(|groups| groups.holding(instance)) {
            Some((_, Phase::TerminateWait | Phase::WarmWait | Phase::LaunchWait)) => Outcome::Done,
            _ => Outcome::HookClosed,
        },
        Action::Evict { pod, budget: Some(budget) } if pod.is_ready && !budget.has_room => {
            let (operation, cause) = (format!("evict {pod}"), format!("budget {budget} has no room"));
            Outcome::Refused(Error::Call { operation, code: None, cause })
        }
        _ => Outcome::Done,
    }
}

/// Shows `action` as done, in a world where pods stop, volumes detach and replacements start at once.
pub fn assume(action: &Action, seen: &mut Observation) {
    match action {
        Action::Heartbeat(..) | Action::TakeCensus(_) => {}
        Action::Continue(_, instance) => {
            let groups = seen.groups.seen_mut().into_iter().flat_map(|groups| &mut Arc::make_mut(groups).0);
            for phase in groups.filter_map(|group| group.instances.get_mut(instance)) {
                if *phase == Phase::TerminateWait {
                    *phase = Phase::Released;
                }
            }
        }
        Action::Cordon { node, instance, record } => edit(seen, node, |node| {
            (node.unschedulable, node.excluded) = (true, true);
            (node.stamp, node.record) = (Some(instance.clone()), Some(record.clone()));
        }),
        Action::Uncordon { node, unschedulable, excluded, .. } => {
            edit(seen, node, |node| {
                (node.unschedulable, node.excluded, node.record) = (*unschedulable, *excluded, None)
            });
        }
        Action::RemoveNode(gone) => {
            seen.nodes.seen_mut().into_iter().for_each(|all| all.retain(|it| it.uid != gone.uid))
        }
        Action::Evict { pod, budget } => remove_pod(seen, pod, budget.as_deref()),
        Action::DeletePod { pod, .. } => remove_pod(seen, pod, None),
    }
}

fn edit(seen: &mut Observation, node: &Node, change: impl FnOnce(&mut Node)) {
    if let Some(node) = seen.nodes.seen_mut().into_iter().flatten().find(|it| it.uid == node.uid).map(Arc::make_mut) {
        change(node);
        node.version.push('+');
    }
}

fn remove_pod(seen: &mut Observation, gone: &Pod, budget: Option<&Budget>) {
    for pods in seen.pods.seen_mut().into_iter().chain(seen.census.as_mut().map(|census| &mut census.pods)) {
        pods.retain(|pod| pod.uid != gone.uid);
    }
    for guard in seen.budgets.seen_mut().into_iter().flatten().filter(|it| Some(&it.uid) == budget.map(|it| &it.uid)) {
        Arc::make_mut(guard).version.push('+');
    }
    seen.attachments.seen_mut().into_iter().for_each(Vec::clear);
}
