//! What is done, and what is held back, while the API server does not answer.

use drover::Error;
use drover::time::Timestamp;

use super::scenario::Scenario;
use crate::model::fixtures::*;
use crate::model::{Action, LiveRead, Outcome, Wait};
use crate::plan::waiting::{outage_confirmed_at, unanswered_since};

fn confirmed_at(scenario: &mut Scenario) -> Option<Timestamp> {
    let plan = scenario.plan();
    outage_confirmed_at(&plan, &scenario.observed, scenario.cluster.now)
}

fn error_with_code(code: &str) -> Error {
    Error::Call {
        operation: "list nodes".into(),
        code: Some(code.into()),
        cause: "refused".into(),
    }
}

#[test]
fn a_failing_call_becomes_an_outage_twenty_seconds_after_its_first_attempt() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.failing_actions = vec!["read-servers"];
    scenario.run_until(19);
    assert_eq!(confirmed_at(&mut scenario), Some(at(20)));

    scenario.cluster.advance_to(at(20));
    assert_eq!(confirmed_at(&mut scenario), None);
}

#[test]
fn a_failing_watch_does_too() {
    let mut scenario = Scenario::terminating();
    scenario.cluster.node_watch_error = Some(error_with_code("InternalError"));
    scenario.run_until(10);
    assert_eq!(confirmed_at(&mut scenario), Some(at(20)));
}

#[test]
fn a_denied_call_and_a_failure_of_aws_are_no_election() {
    let mut denied = Scenario::terminating().with_servers(3);
    denied.cluster.etcd_mut(2).is_removal_requested = true;
    denied.run_until(1);
    denied.record_attempt(
        &Action::Read(LiveRead::ControlPlane),
        Outcome::Failed(error_with_code("Forbidden")),
    );
    assert_eq!(confirmed_at(&mut denied), None);

    let mut aws = Scenario::terminating();
    aws.cluster.failing_actions = vec!["continue"];
    aws.run_until(5);
    assert_eq!(confirmed_at(&mut aws), None);
}

#[test]
fn a_server_is_put_back_behind_the_load_balancer_in_an_outage_but_not_in_an_election() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario
        .cluster
        .add_attached_pool(control_plane_target_group(&[2, 3]));
    scenario.cluster.failing_actions = vec!["read-servers"];

    assert!(!scenario.run_until(14).did("register"));
    assert!(scenario.run_until(15).did("register"));
}

#[test]
fn a_wait_for_a_call_counts_as_unanswered_only_from_the_attempt_that_is_in_flight() {
    let mut scenario = Scenario::terminating();
    let read = Action::Read(LiveRead::ControlPlane);
    let wait = Wait::Call(read.operation());

    scenario.record_attempt(&read, Outcome::Conflict);
    assert_eq!(unanswered_since(&wait, &scenario.observed, at(-9)), None);

    scenario.observed.attempts.start(read, at(1));
    assert_eq!(
        unanswered_since(&wait, &scenario.observed, at(-9)),
        Some(at(1))
    );
}
