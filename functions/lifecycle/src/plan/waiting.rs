//! What to log and report of a request that is still waiting, and when to come back to it.

use std::time::Duration;

use drover::time::{Shift, Timestamp, format_duration};
use drover::{Code, Error, Finding, InstanceId};

use super::failures::read_failed;
use super::planner::Plan;
use crate::model::election::{HANG_THRESHOLD, OUTAGE_THRESHOLD};
use crate::model::{Action, Node, Observation, Source, Wait};

/// How long a message stays invisible in the queue when what its request waits for is slow to
/// change.
const SLOW_REDELIVERY_DELAY: Duration = Duration::from_secs(15);
/// A write that nothing holds up is answered well within this.
const SLOW_WRITE: Duration = Duration::from_secs(1);
/// A write that starts this long into an invocation may not fit in it, and is left to the next.
const LATEST_SLOW_WRITE: Duration = Duration::from_secs(10);

/// How long SQS should wait before it delivers the request's message again.
pub fn redelivery_delay(wait: &Wait) -> Duration {
    match wait {
        Wait::AmbiguousNode(_)
        | Wait::OwnCluster
        | Wait::Quorum(_)
        | Wait::OtherHooks
        | Wait::NodeNotReady => SLOW_REDELIVERY_DELAY,
        _ => Duration::ZERO,
    }
}

/// A wait is logged when this key changes, so the key leaves out counts that move all the time.
/// `None` is not logged.
pub fn log_key(wait: &Wait) -> Option<String> {
    match wait {
        Wait::Pods(pods) if pods.is_blocked() && pods.evicting == 0 => Some(pods.fix()),
        Wait::Pods(_) => None,
        Wait::Reading(_) | Wait::Call(_) | Wait::LateBindings => None,
        wait => Some(wait.to_string()),
    }
}

/// If the API server is not answering, and an election could still explain that, the time at which
/// it no longer can.
pub fn outage_confirmed_at(
    plan: &Plan,
    observed: &Observation,
    now: Timestamp,
) -> Option<Timestamp> {
    let mut unanswered_since = Vec::from_iter(plan.unanswered_since);
    if let Some(since) = observed.watch_unanswered_since {
        // Every watch is unanswered for a moment when it starts.
        let is_starting =
            matches!(plan.waiting, Some(Wait::Reading(_))) && now < since.plus(HANG_THRESHOLD);
        if !is_starting {
            unanswered_since.push(since);
        }
    }
    let confirmed_at = unanswered_since.into_iter().min()?.plus(OUTAGE_THRESHOLD);
    (now < confirmed_at).then_some(confirmed_at)
}

/// Whether the invocation should go on because an admission webhook may be holding up a write.
/// Otherwise each batch would cut the write off, and the next would start it again.
pub fn has_slow_write(observed: &Observation, now: Timestamp) -> bool {
    observed.attempts.writes_in_flight().any(|write| {
        // The next invocation can start any other write afresh, but a deletion rests on a refusal
        // that only this one has seen.
        let is_worth_waiting_for = write.started_at < observed.started_at.plus(LATEST_SLOW_WRITE)
            || matches!(write.action, Action::DeletePod { .. });
        is_worth_waiting_for && write.started_at.plus(SLOW_WRITE) <= now
    })
}

/// Since when the wait has had no answer. A wait for a call counts from the attempt that is in
/// flight, because it also spans attempts that lost a race and the pauses after them.
pub fn unanswered_since(
    wait: &Wait,
    observed: &Observation,
    waiting_since: Timestamp,
) -> Option<Timestamp> {
    let Wait::Call(operation) = wait else {
        return Some(waiting_since);
    };
    let attempt = observed
        .attempts
        .latest(|action| action.operation() == *operation)?;
    attempt.outcome().is_none().then_some(attempt.started_at)
}

/// The wait as `status` words it. That makes no writes, so it has to say where one is in the way.
pub fn describe_for_status(wait: &Wait, node: Option<&Node>) -> String {
    let refusal = node.and_then(|node| node.progress()?.refusal.as_ref());
    match (wait, refusal) {
        (Wait::Pods(pods), Some(refusal)) if pods.evicting > 0 => {
            format!("{wait}; at the last try: {refusal}")
        }
        (Wait::Call(operation), _) => format!("Drover's next call, to {operation}"),
        _ => wait.to_string(),
    }
}

/// Names a failed poll as the cause, if the plan is waiting for something that only a poll shows.
pub fn add_poll_failure(plan: &mut Plan, instance_id: &InstanceId, error: &Error) {
    let needs_poll = matches!(
        plan.waiting,
        Some(
            Wait::Reading(Source::Aws)
                | Wait::ConnectionDraining(_)
                | Wait::GroupListing
                | Wait::GroupChange
                | Wait::OtherHooks
        )
    );
    if needs_poll {
        plan.failures.push(Finding::call_failed(instance_id, error));
    }
}

/// What to report if the invocation ends on this wait, after it has lasted for `waited`.
pub fn finding(wait: &Wait, subject: &str, waited: Duration) -> Option<Finding> {
    let is_hanging = waited >= HANG_THRESHOLD;
    let no_answer = format!("no answer in {}", format_duration(waited));
    let message = format!("{subject} is waiting for {wait}.");
    let finding = match wait {
        Wait::ReadFailed(source, error) => read_failed(*source, subject, error),
        Wait::Reading(source) if is_hanging => read_failed(
            *source,
            subject,
            &Error::call(format!("read {source}"), no_answer),
        ),
        Wait::Call(operation) if is_hanging => {
            Finding::call_failed(subject, Error::call(*operation, no_answer))
        }
        Wait::Pods(pods) if pods.is_blocked() => {
            Code::DrainBlocked.warning(subject, message).fix(pods.fix())
        }
        Wait::AmbiguousNode(_) => Code::NodeAmbiguous
            .error(subject, message)
            .fix("Delete the Node that is left over: kubectl get nodes -o wide"),
        _ => return None,
    };
    Some(finding)
}
