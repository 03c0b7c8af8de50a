//! A voter counts only once its kubelet has shown that it is alive, whatever its Node's conditions
//! say.

use drover::Severity;
use proptest::prelude::*;

use super::scenario::Scenario;
use crate::model::Wait;
use crate::model::fixtures::*;

fn servers(count: u8) -> Scenario {
    Scenario::terminating()
        .with_servers(count)
        .with_kubelet_leases()
}

fn die_in_silence(scenario: &mut Scenario, n: u8, seconds: i64) {
    scenario
        .cluster
        .kubelets_alive_until
        .insert(format!("node-{n}"), at(seconds));
}

#[test]
fn marks_only_after_the_staying_voters_have_renewed_their_leases() {
    let mut scenario = servers(3);
    let result = scenario.run_until(9);
    assert_eq!(
        result.waiting,
        Some(Wait::KubeletRenewal(vec!["node-2".into(), "node-3".into()]))
    );
    assert!(result.findings.is_empty());

    assert!(scenario.run_until(11).did("remove-member"));
}

#[test]
fn holds_and_names_a_server_that_died_just_after_its_last_renewal() {
    let mut scenario = servers(3);
    die_in_silence(&mut scenario, 2, 0);

    let result = scenario.run_until(300);
    assert_eq!(result.actions(), ["cordon", "cancel-refresh"]);
    assert!(
        result.findings[0]
            .message
            .contains("node-2 has stopped renewing"),
        "{result:?}"
    );

    die_in_silence(&mut scenario, 2, 9000);
    assert!(scenario.run_until(345).did("remove-member"));
}

#[test]
fn a_renewal_from_before_a_long_wait_does_not_count() {
    let mut scenario = servers(3);
    scenario.run_until(5);
    die_in_silence(&mut scenario, 2, 50);
    scenario.cluster.advance_to(at(60));
    scenario.restart_invocation();

    assert!(!scenario.run_until(300).did("remove-member"));
}

#[test]
fn does_not_wait_for_a_voter_that_the_quorum_can_do_without() {
    let mut scenario = servers(5);
    die_in_silence(&mut scenario, 2, 0);
    assert!(scenario.run_until(13).did("remove-member"));
}

#[test]
fn a_spot_warning_leaves_no_time_to_wait() {
    let mut scenario = Scenario::spot_interruption()
        .with_servers(3)
        .with_kubelet_leases();
    assert!(scenario.run_until(1).did("remove-member"));
}

#[test]
fn without_the_right_to_read_the_leases_goes_by_ready_and_warns() {
    let mut scenario = servers(3);
    scenario.cluster.are_kubelet_leases_forbidden = true;

    let result = scenario.run_until(1);
    assert!(result.did("remove-member"));
    assert_eq!(result.codes(), ["rights-missing"]);
    assert_eq!(result.findings[0].severity, Severity::Warning);
}

#[test]
fn says_when_it_is_the_conditions_that_are_stale_and_not_the_servers_that_are_down() {
    let mut scenario = servers(3);
    for n in 1..=3 {
        scenario.cluster.etcd_mut(n).vote_checked_at = Some(at(-1200));
    }

    let finding = &scenario.run_until(5).findings[0];
    assert!(
        finding
            .message
            .contains("node-2 has a stale EtcdIsVoter condition"),
        "{finding:?}"
    );
    assert!(finding.fix.contains("restart rke2-server"), "{finding:?}");
}

proptest! {
    /// The invocations are killed, and the next starts after any delay.
    #[test]
    fn never_marks_more_than_a_few_seconds_after_a_needed_server_has_died(
        died_at in -30..90i64,
        invocations in prop::collection::vec((0..15i64, 0..40i64), 1..6),
    ) {
        let mut scenario = servers(3);
        die_in_silence(&mut scenario, 2, died_at);

        let mut now = 0;
        for (duration, delay) in invocations {
            scenario.run_until(now + duration);
            now += duration + delay;
            scenario.cluster.advance_to(at(now));
            scenario.restart_invocation();
        }

        let node = scenario.cluster.nodes.iter().find(|node| node.name == "node-1");
        let has_left = node.is_none_or(|node| node.is_marked());
        // Its first renewal after the event is at ten seconds.
        prop_assert!(!has_left || died_at >= 10);
        if has_left {
            // A renewal is trusted for 20 seconds, on a read that is at most 6 seconds old.
            prop_assert!(scenario.cluster.lease.acquired_at <= at(died_at + 26));
        }
    }
}
