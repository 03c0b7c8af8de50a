//! The writes that take one server out of etcd: take the Lease, claim the removal, and mark the
//! Node.
//!
//! The Lease says whose turn it is, but a Lease cannot stop a stalled invocation from acting on an
//! old read. So a server also claims the removal on its own Node. It is marked only on a list that
//! shows no other claim, by a write that fails if its Node has changed since. Whoever takes the
//! Lease over revokes the other claims first, and that change makes a late mark fail.

use std::ops::ControlFlow::Break;
use std::sync::Arc;
use std::time::Duration;

use drover::time::Shift;
use drover::{Code, Finding, shell_quote};

use super::control_plane::read_again_soon;
use crate::model::keys::{MARKED_AT, REMOVE_MEMBER};
use crate::model::{Action, ControlPlane, Lease, Node, NodeEdit, Wait};
use crate::plan::planner::{PASSED, Planner, Stage};

/// How long a server that has not been marked keeps the Lease. Marking takes it about a second.
const LEASE_DURATION: Duration = Duration::from_secs(30);
/// How long RKE2 has to acknowledge a removal. Its controller may have to move to another server
/// first.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_mins(5);

/// Passes once RKE2 has acknowledged that the member is removed.
pub fn leave_etcd(
    planner: &mut Planner,
    control_plane: &ControlPlane,
    node: &Arc<Node>,
    is_doomed: bool,
) -> Stage {
    let holds_lease = control_plane.lease.holder.as_ref() == Some(&node.name);

    let Some(member) = node.etcd_member() else {
        if !holds_lease {
            return PASSED;
        }
        return set_lease_holder(planner, control_plane, None);
    };
    if member.is_removal_requested || node.deleted_at.is_some() {
        report_if_stuck(planner, node);
        if has_watch_shown_removal(planner, node) {
            read_again_soon(planner);
        }
        return Break(Wait::MemberRemoval);
    }

    if !holds_lease {
        return acquire_lease(planner, control_plane, node);
    }
    if !member.is_claimed {
        let claim = NodeEdit::Claim(Some(planner.now));
        return planner.add_action_and_wait(Action::EditNode(node.clone(), claim));
    }
    if let Some(other) = other_claimant(control_plane, node) {
        return planner.add_action_and_wait(Action::EditNode(other.clone(), NodeEdit::Claim(None)));
    }
    // A doomed server is about to stop anyway, so it has nothing to gain by waiting.
    if !is_doomed {
        wait_for_kubelets(planner, control_plane, node)?;
    }
    planner.add_action_and_wait(Action::EditNode(node.clone(), NodeEdit::Mark(planner.now)))
}

/// Passes once enough of the staying voters have renewed their kubelets' Leases since this server
/// took its turn.
fn wait_for_kubelets(planner: &mut Planner, control_plane: &ControlPlane, node: &Node) -> Stage {
    if control_plane.needs_new_baseline() {
        return set_lease_holder(planner, control_plane, Some(node));
    }
    let awaited = control_plane.awaited_renewals(node, planner.settings.launch_timeout);
    if awaited.is_empty() {
        return PASSED;
    }
    read_again_soon(planner);
    Break(Wait::KubeletRenewal(awaited))
}

fn has_watch_shown_removal(planner: &Planner, node: &Node) -> bool {
    let mut watched = planner.observed.nodes_if_known().iter();
    watched.any(|it| it.uid == node.uid && it.etcd_member().is_none())
}

/// The same write notes the kubelets' renewals, and brings the records of the servers up to date.
fn set_lease_holder(
    planner: &mut Planner,
    control_plane: &ControlPlane,
    holder: Option<&Node>,
) -> Stage {
    planner.add_action_and_wait(Action::SetLeaseHolder(Lease {
        holder: holder.map(|node| node.name.clone()),
        acquired_at: planner.now,
        kubelet_renewals: control_plane.kubelet_renewals.clone(),
        servers: control_plane.current_records(),
        ..control_plane.lease.clone()
    }))
}

fn acquire_lease(planner: &mut Planner, control_plane: &ControlPlane, node: &Node) -> Stage {
    let lease = &control_plane.lease;
    if let Some(holder) = lease
        .holder
        .as_ref()
        .and_then(|name| control_plane.server(name))
        && holder.etcd_member().is_some()
        && !planner.is_due_or_requeue(lease.acquired_at.plus(LEASE_DURATION))
    {
        return Break(Wait::OtherRemoval(holder.name.clone()));
    }
    set_lease_holder(planner, control_plane, Some(node))
}

fn other_claimant<'a>(control_plane: &'a ControlPlane, node: &Node) -> Option<&'a Arc<Node>> {
    let mut others = control_plane
        .servers
        .iter()
        .filter(|other| other.uid != node.uid);
    others.find(|other| other.etcd_member().is_some_and(|member| member.is_claimed))
}

/// Reports a marked server whose removal RKE2 has not acknowledged in time.
pub fn report_if_stuck(planner: &mut Planner, node: &Node) {
    let marked_at = node.etcd.as_ref().and_then(|etcd| etcd.marked_at);
    let since = marked_at
        .or(node.deleted_at)
        .unwrap_or(planner.request.received_at);
    if planner.is_due_or_requeue(since.plus(ACKNOWLEDGEMENT_TIMEOUT)) {
        planner.add_finding(member_stuck(node));
    }
}

pub fn member_stuck(node: &Node) -> Finding {
    let message = format!(
        "RKE2 has not confirmed that {} is out of etcd. No other server leaves until it has.",
        node.name
    );
    let fix = format!(
        "Read the servers' logs, and do not strip the finalizer. If it is a sound member again, as after a cluster reset: \
         kubectl annotate node {} {MARKED_AT}- {REMOVE_MEMBER}-",
        shell_quote(&node.name)
    );
    Code::MemberStuck.error(&node.name, message).fix(fix)
}
