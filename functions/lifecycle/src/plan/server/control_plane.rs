//! The stage that gives a recent read of the control plane.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use drover::time::{Shift, Timestamp};

use crate::model::election::MAX_ELECTION;
use crate::model::{
    Action, Attempt, ControlPlane, Freshness, LiveRead, Observation, Pool, Source, Wait,
};
use crate::plan::planner::{PASSED, Planner, Stage};

/// A change to a server's Node is often followed by one that only AWS shows, such as the end of
/// its launch hook.
const ACTIVE_AFTER_CHANGE: Duration = Duration::from_secs(10);

/// How long a read that only adds to a message is waited for. `release` must work when the cluster
/// is down.
const SINGLE_READ_TIMEOUT: Duration = Duration::from_secs(5);

/// The pause between two reads while a removal needs only the next one to go on. That lasts for
/// seconds, so this adds few calls.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

const READ: Action = Action::Read(LiveRead::ControlPlane);

pub fn has_changed_lately(observed: &Observation, now: Timestamp) -> bool {
    observed
        .servers_changed_at
        .is_some_and(|changed_at| now < changed_at.plus(ACTIVE_AFTER_CHANGE))
}

/// Passes with a recent read of the control plane, and keeps asking for newer ones.
pub fn read_control_plane<'a>(planner: &mut Planner<'a>) -> Stage<&'a ControlPlane> {
    let freshness = planner.freshness;
    planner.plan.control_plane_freshness = Some(freshness);

    let latest = planner.observed.live.control_plane.as_deref();
    if freshness == Freshness::ToAct || latest.is_none_or(|it| is_idle_read_due(planner, it)) {
        planner.add_action(READ);
    }
    match latest {
        Some(latest) if !planner.is_due_or_requeue(latest.read_at.plus(freshness.max_age())) => {
            Continue(latest)
        }
        _ => Break(Wait::Call(READ.operation())),
    }
}

/// Asks for the next read sooner than [`read_control_plane`] would, unless reads are failing.
pub(super) fn read_again_soon(planner: &mut Planner) {
    let last = planner.observed.attempts.last(&READ);
    if let Some(succeeded_at) = last.and_then(Attempt::read_succeeded_at)
        && planner.is_due_or_requeue(succeeded_at.plus(SHORT_PAUSE))
        && !planner.plan.actions.contains(&READ)
    {
        // `add_action` would hold it back for the usual pause.
        planner.plan.actions.push(READ);
    }
}

fn is_idle_read_due(planner: &mut Planner, latest: &ControlPlane) -> bool {
    let due_at = latest.read_at.plus(Freshness::ToWait.poll_interval());
    let deadline = latest.next_deadline(planner.settings.launch_timeout);
    planner.is_due_or_requeue(deadline.map_or(due_at, |deadline| deadline.min(due_at)))
}

/// Passes if one of the control plane's load balancers has been read recently.
pub fn require_recent(planner: &mut Planner, pool: &Pool) -> Stage {
    let freshness = planner.freshness;
    planner.plan.control_plane_freshness = Some(freshness);
    if planner.is_due_or_requeue(pool.read_at.plus(freshness.max_age())) {
        return Break(Wait::Reading(Source::Aws));
    }
    PASSED
}

/// Passes after one attempt, with the control plane if that could be read. It is for a message that
/// is worth giving but not worth waiting for, so a failure is not reported.
pub fn try_read_control_plane<'a>(planner: &mut Planner<'a>) -> Stage<Option<&'a ControlPlane>> {
    let Some(attempt) = planner.observed.attempts.last(&READ) else {
        return planner.add_action_and_wait(READ);
    };
    if attempt.outcome().is_none()
        && !planner.is_due_or_requeue(attempt.started_at.plus(SINGLE_READ_TIMEOUT))
    {
        return Break(Wait::Call(READ.operation()));
    }
    Continue(planner.observed.live.control_plane.as_deref())
}

/// Whether reading the control plane has been failing in a way that neither an election nor a burst
/// of throttling explains.
pub fn is_control_plane_unreadable(planner: &mut Planner) -> bool {
    let Some(attempt) = planner.observed.attempts.last(&READ) else {
        return false;
    };
    let since = attempt
        .unanswered_since(planner.now)
        .or(attempt.failing_since());
    since.is_some_and(|since| planner.is_due_or_requeue(since.plus(MAX_ELECTION)))
}
