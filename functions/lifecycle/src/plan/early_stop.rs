//! Decides whether to stop work on a request before the deadline, because someone is waiting for
//! the answer and more waiting will not change it.

use std::time::Duration;

use crate::model::{RunMode, Wait};

/// How long a person is kept waiting by a service that cannot be read.
const FAILED_READ_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Situation {
    pub mode: RunMode,
    /// A person has made the request.
    pub is_manual: bool,
    /// The API server is not answering, and an election in etcd could still explain that.
    pub may_be_election: bool,
    /// No call is planned or in flight.
    pub is_idle: bool,
    /// How long this invocation has worked on the request.
    pub elapsed: Duration,
}

pub fn should_stop(wait: &Wait, situation: Situation) -> bool {
    if situation.may_be_election {
        return false;
    }
    if let Wait::ReadFailed(..) = wait {
        let is_someone_waiting = situation.mode != RunMode::Apply || situation.is_manual;
        return is_someone_waiting && situation.elapsed >= FAILED_READ_TIMEOUT;
    }
    match situation.mode {
        RunMode::Apply => false,
        // `status` drops the plan's writes, so a wait for one of them never ends.
        RunMode::Status if matches!(wait, Wait::Call(_)) => situation.is_idle,
        // Nothing has really been changed, so only a momentary wait can end.
        RunMode::DryRun | RunMode::Status => situation.is_idle && !wait.is_momentary(),
    }
}

#[cfg(test)]
mod tests {
    use drover::Error;

    use super::*;
    use crate::model::Source;

    fn idle(mode: RunMode) -> Situation {
        Situation {
            mode,
            is_manual: false,
            may_be_election: false,
            is_idle: true,
            elapsed: FAILED_READ_TIMEOUT,
        }
    }

    #[test]
    fn only_a_run_that_writes_nothing_stops_at_an_obstacle() {
        assert!(!should_stop(&Wait::NodeReady, idle(RunMode::Apply)));
        for mode in [RunMode::DryRun, RunMode::Status] {
            assert!(should_stop(&Wait::NodeReady, idle(mode)));
            assert!(!should_stop(&Wait::LateBindings, idle(mode)));

            let mut busy = idle(mode);
            busy.is_idle = false;
            assert!(!should_stop(&Wait::NodeReady, busy));
        }
    }

    #[test]
    fn status_stops_at_a_write_that_a_dry_run_simulates() {
        let wait = Wait::Call("cordon its Node");
        assert!(should_stop(&wait, idle(RunMode::Status)));
        assert!(!should_stop(&wait, idle(RunMode::DryRun)));
    }

    #[test]
    fn a_failed_read_is_retried_briefly_for_a_person_and_to_the_end_for_a_hook() {
        let wait = Wait::ReadFailed(Source::Kubernetes, Error::call("list nodes", "refused"));
        assert!(!should_stop(&wait, idle(RunMode::Apply)));

        let mut manual = idle(RunMode::Apply);
        manual.is_manual = true;
        assert!(should_stop(&wait, manual));

        let mut just_started = manual;
        just_started.elapsed = Duration::ZERO;
        assert!(!should_stop(&wait, just_started));

        let mut in_election = idle(RunMode::DryRun);
        in_election.may_be_election = true;
        assert!(!should_stop(&wait, in_election));
    }
}
