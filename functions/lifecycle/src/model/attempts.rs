//! What this invocation has tried for one request.
//!
//! This only paces the calls. When the invocation ends and it is lost, a call may be repeated, but
//! no progress is lost.

use std::collections::HashMap;
use std::time::Duration;

use drover::Error;
use drover::time::{Shift, Timestamp};

use super::action::{Action, ActionKey};
use super::election::{HANG_THRESHOLD, may_be_election};
use super::live_read::LiveRead;
use super::outcome::Outcome;
use super::refusal::is_overload;

/// A third of the shortest heartbeat timeout that a hook can have.
pub const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// A write to Kubernetes gets this long to show in the cache before it is sent again.
const CACHE_SYNC_DELAY: Duration = Duration::from_secs(1);
/// The same for AWS, whose listings lag. It is also the usual pause between two reads of the
/// control plane.
const AWS_SYNC_DELAY: Duration = Duration::from_secs(3);
/// The pause after a first failure. It doubles with each further one, up to `MAX_BACKOFF_DOUBLINGS`
/// times.
const INITIAL_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF_DOUBLINGS: u32 = 4;
/// An internal error counts as a refusal once it has been the answer this many times in a row.
const MIN_FAILURES_TO_REFUSE: u32 = 3;

/// The last attempt at each action.
#[derive(Clone, Debug, Default)]
pub struct Attempts(HashMap<ActionKey, Attempt>);

#[derive(Clone, Debug)]
pub struct Attempt {
    pub action: Action,
    pub started_at: Timestamp,
    /// This is `None` while the call is in flight.
    end: Option<(Timestamp, Outcome)>,
    /// How many attempts in a row failed before this one.
    earlier_failures: u32,
    /// The error of the last of those.
    earlier_error: Option<Error>,
    /// How many of those, counting back, failed with that same error.
    same_failures: u32,
    /// When the first of those started or, if there were none, when this one did.
    first_started_at: Timestamp,
}

impl Attempts {
    /// The last attempt at the same thing as `action`.
    pub fn last(&self, action: &Action) -> Option<&Attempt> {
        self.0.get(&action.key())
    }

    /// The most recently started attempt at any action of some kind.
    pub fn latest(&self, is_of_kind: impl Fn(&Action) -> bool) -> Option<&Attempt> {
        self.0
            .values()
            .filter(|attempt| is_of_kind(&attempt.action))
            .max_by_key(|attempt| attempt.started_at)
    }

    /// The writes to Kubernetes that are in flight, on their first try.
    pub fn writes_in_flight(&self) -> impl Iterator<Item = &Attempt> {
        self.0.values().filter(|attempt| {
            attempt.is_first_try_in_flight() && attempt.action.writes_to_kubernetes()
        })
    }

    pub fn start(&mut self, action: Action, now: Timestamp) {
        let mut attempt = Attempt {
            action,
            started_at: now,
            end: None,
            earlier_failures: 0,
            earlier_error: None,
            same_failures: 0,
            first_started_at: now,
        };
        if let Some(last) = self.last(&attempt.action)
            && let Some(error) = last.error()
        {
            attempt.earlier_failures = last.earlier_failures + 1;
            attempt.earlier_error = Some(error.clone());
            attempt.same_failures = last.count_same_failures(error);
            attempt.first_started_at = last.first_started_at;
        }
        self.0.insert(attempt.action.key(), attempt);
    }

    pub(super) fn finish(&mut self, action: &Action, outcome: Outcome, now: Timestamp) {
        if let Some(attempt) = self.0.get_mut(&action.key()) {
            attempt.end = Some((now, outcome));
        }
    }

    /// Lets `action` be repeated at once, unless it is still in flight.
    pub(super) fn forget_if_finished(&mut self, action: &Action) {
        if self
            .last(action)
            .is_some_and(|attempt| attempt.end.is_some())
        {
            self.0.remove(&action.key());
        }
    }
}

impl Attempt {
    /// This is `None` while the call is in flight.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.end.as_ref().map(|(_, outcome)| outcome)
    }

    /// This is `None` while the call is in flight.
    pub fn finished_at(&self) -> Option<Timestamp> {
        self.end.as_ref().map(|(finished_at, _)| *finished_at)
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Done))
    }

    /// Whether the call is in flight, with no failure before it.
    pub fn is_first_try_in_flight(&self) -> bool {
        self.end.is_none() && self.earlier_failures == 0
    }

    /// Why it failed or, while it is being tried again, why it failed the last time.
    pub fn error(&self) -> Option<&Error> {
        match self.outcome() {
            None => self.earlier_error.as_ref(),
            Some(Outcome::Failed(error)) => Some(error),
            Some(_) => None,
        }
    }

    /// Since when this call to Kubernetes has been hanging or failing, if it is doing so as it
    /// would in an election.
    pub fn unanswered_since(&self, now: Timestamp) -> Option<Timestamp> {
        let is_unanswered = match self.error() {
            Some(error) => may_be_election(error),
            None => self.end.is_none() && now >= self.started_at.plus(HANG_THRESHOLD),
        };
        (is_unanswered && self.action.calls_kubernetes()).then_some(self.first_started_at)
    }

    /// When the first of the failures in a row started, if the last attempt to end has failed.
    pub fn failing_since(&self) -> Option<Timestamp> {
        self.error().map(|_| self.first_started_at)
    }

    /// The API server's answer, if it refused this eviction.
    pub fn refusal(&self) -> Option<&Error> {
        match self.outcome() {
            Some(Outcome::Refused(error)) => Some(error),
            _ => None,
        }
    }

    /// Whether the API server has considered this eviction and refused it, for a budget or for any
    /// other lasting reason. An outage is no refusal.
    pub fn is_refused(&self) -> bool {
        match self.outcome() {
            Some(Outcome::Refused(error)) => !is_overload(error),
            Some(Outcome::Failed(error @ Error::Call { code: Some(_), .. })) => {
                let is_lasting = !may_be_election(error)
                    || self.count_same_failures(error) >= MIN_FAILURES_TO_REFUSE;
                is_lasting && !is_overload(error) && !error.is("Unauthorized")
            }
            _ => false,
        }
    }

    /// How many attempts in a row have failed with `error`, if this one has.
    fn count_same_failures(&self, error: &Error) -> u32 {
        if self.earlier_error.as_ref() == Some(error) {
            self.same_failures + 1
        } else {
            1
        }
    }

    /// When the same action may start again. This is `None` while the call is in flight.
    pub fn repeat_at(&self) -> Option<Timestamp> {
        let (finished_at, outcome) = self.end.as_ref()?;
        let pause = match (outcome, &self.action) {
            (Outcome::Failed(_), _) => {
                INITIAL_BACKOFF * 2u32.pow(self.earlier_failures.min(MAX_BACKOFF_DOUBLINGS))
            }
            // The eviction stage paces refused evictions itself, by the state of their budget.
            (Outcome::Refused(_), _) => Duration::ZERO,
            (_, Action::Heartbeat(..)) => MIN_HEARTBEAT_INTERVAL,
            (_, Action::Read(LiveRead::ControlPlane)) => AWS_SYNC_DELAY,
            (_, action) if action.changes_aws() => AWS_SYNC_DELAY,
            _ => CACHE_SYNC_DELAY,
        };
        Some(finished_at.plus(pause))
    }

    /// When it was answered, if it is a read that succeeded.
    pub fn read_succeeded_at(&self) -> Option<Timestamp> {
        match self.end {
            Some((finished_at, Outcome::Read(_))) => Some(finished_at),
            _ => None,
        }
    }
}
