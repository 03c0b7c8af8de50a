//! What this invocation has tried. It only paces the calls: losing it costs a repeated call, never progress.

use std::collections::HashMap;
use std::time::Duration;

use drover::Error;
use drover::time::{Shift, Timestamp};

use super::action::{Action, Key, Outcome};
use crate::observe::Observation;

/// A third of the shortest heartbeat timeout that a hook can have.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);
/// Time for a write to show in the mirrors before its absence there is believed.
const ECHO: Duration = Duration::from_secs(1);
/// The pause after a failure, which doubles this many times.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const DOUBLINGS: u32 = 4;

#[derive(Clone, Debug, Default)]
pub struct Attempts(HashMap<Key, Attempt>);

#[derive(Clone, Debug)]
pub struct Attempt {
    pub action: Action,
    pub began_at: Timestamp,
    /// `None` while it is under way.
    pub end: Option<(Timestamp, Outcome)>,
    earlier_failures: u32,
}

impl Attempts {
    pub fn last(&self, key: &Key) -> Option<&Attempt> {
        self.0.get(key)
    }

    /// The most recent attempt at an action of some kind.
    pub fn latest(&self, of: impl Fn(&Action) -> bool) -> Option<&Attempt> {
        self.0.values().filter(|attempt| of(&attempt.action)).max_by_key(|attempt| attempt.began_at)
    }

    pub fn begin(&mut self, action: Action, now: Timestamp) {
        let failed = self.last(&action.key()).filter(|attempt| attempt.error().is_some());
        let earlier_failures = failed.map_or(0, |attempt| attempt.earlier_failures + 1);
        self.0.insert(action.key(), Attempt { action, began_at: now, end: None, earlier_failures });
    }
}

impl Attempt {
    pub fn outcome(&self) -> Option<&Outcome> {
        self.end.as_ref().map(|(_, outcome)| outcome)
    }

    /// Whether it is under way, with no failure before it.
    pub fn is_first_try(&self) -> bool {
        self.end.is_none() && self.earlier_failures == 0
    }

    pub fn error(&self) -> Option<&Error> {
        if let Some(Outcome::Failed(error)) = self.outcome() { Some(error) } else { None }
    }

    /// When the same action may start again; `None` while this one is under way.
    pub fn repeat_at(&self) -> Option<Timestamp> {
        let (ended_at, outcome) = self.end.as_ref()?;
        Some(ended_at.plus(match (outcome, &self.action) {
            (Outcome::Failed(_), _) => FIRST_BACKOFF * 2u32.pow(self.earlier_failures.min(DOUBLINGS)),
            // The eviction stage paces these by the budget.
            (Outcome::Refused(_), _) => Duration::ZERO,
            (_, Action::Heartbeat(..)) => HEARTBEAT_EVERY,
            _ => ECHO,
        }))
    }
}

impl Observation {
    /// Takes in how an action ended.
    pub fn learn(&mut self, action: &Action, outcome: Outcome, now: Timestamp) {
        match (action, &outcome) {
            (_, Outcome::HookClosed) | (Action::Continue(..), Outcome::Done) => self.hook_open = Some(false),
            // A slow heartbeat's answer cannot reopen what has since closed.
            (Action::Heartbeat(..), Outcome::Done) => self.hook_open = self.hook_open.or(Some(true)),
            (_, Outcome::Counted(census)) => self.census = Some(census.clone()),
            _ => {}
        }
        if let Some(attempt) = self.attempts.0.get_mut(&action.key()) {
            attempt.end = Some((now, outcome));
        }
    }
}
