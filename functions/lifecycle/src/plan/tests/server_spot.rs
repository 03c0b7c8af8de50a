//! The order of the steps by which a server leaves after a spot warning.
//!
//! EC2 takes the instance at 120 seconds whatever Drover does, so it waits for less than in
//! `server_terminate`.

use std::time::Duration;

use super::cluster::NEVER;
use super::scenario::{Scenario, assert_no_changes, assert_waits_for_pods};
use crate::model::fixtures::*;
use crate::model::{Health, HoldReason, Wait};

fn one_of_three_servers() -> Scenario {
    Scenario::spot_interruption().with_servers(3)
}

/// The drain cannot finish, because a pod is still stopping when EC2 takes the instance.
fn one_of_three_servers_with_a_slow_pod() -> Scenario {
    one_of_three_servers().with_pods([terminating_pod("job-1", at(600))])
}

#[test]
fn marks_as_soon_as_the_drain_is_over() {
    let mut scenario = one_of_three_servers().with_pods([pod("web-1")]);
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);
    assert_eq!(scenario.run_until(19).actions(), ["cordon", "evict"]);

    let result = scenario.run_until(20);
    assert_eq!(result.actions(), ["remove-member"]);
    assert_eq!(result.waiting, None);
}

#[test]
fn stops_waiting_for_the_drain_twenty_seconds_before_the_end() {
    let mut scenario = one_of_three_servers_with_a_slow_pod();

    let result = scenario.run_until(99);
    assert_eq!(result.actions(), ["cordon"]);
    assert_waits_for_pods(&result);
    assert_eq!(scenario.cluster.lease.holder, None);

    let result = scenario.run_until(100);
    assert_eq!(result.actions(), ["remove-member"]);
    assert_eq!(result.waiting, None);
}

#[test]
fn deletes_a_blocked_pod_in_time_for_it_to_stop_before_the_mark() {
    let mut scenario = one_of_three_servers().with_blocked_pod();
    scenario.cluster.delays.pod_shutdown = NEVER;

    assert_eq!(scenario.run_until(64).actions(), ["cordon"]);
    assert_eq!(scenario.run_until(65).actions(), ["delete-pod"]);
    assert_no_changes(&scenario.run_until(94));
    assert_eq!(scenario.run_until(95).actions(), ["remove-member"]);
}

#[test]
fn marks_without_waiting_for_its_targets_to_drain() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.delays.target_draining = NEVER;

    let result = scenario.run_until(1);
    assert_eq!(result.actions(), ["deregister", "cordon", "remove-member"]);
    assert_eq!(result.waiting, None);
}

#[test]
fn marks_while_deregistration_fails_and_goes_on_trying_it() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.failing_actions = vec!["deregister"];

    let result = scenario.run_until(1);
    assert_eq!(result.actions(), ["cordon", "remove-member"]);
    assert_eq!(
        result.waiting,
        Some(Wait::Call("deregister it from a load balancer"))
    );

    scenario.cluster.failing_actions.clear();
    let result = scenario.run_until(10);
    assert_eq!(result.actions(), ["deregister"]);
    assert_eq!(result.waiting, None);
}

#[test]
fn goes_down_to_one_member() {
    let result = Scenario::spot_interruption().with_servers(2).run_until(1);

    assert_eq!(result.actions(), ["cordon", "remove-member"]);
    assert!(result.findings.is_empty());
}

#[test]
fn reports_the_risk_and_cancels_the_refresh_when_it_is_held() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.node_mut(2).health = Health::NotReady;

    let result = scenario.run_until(119);
    assert_eq!(result.changes, ["cordon node-1", "cancel-refresh agents"]);
    assert_eq!(result.codes(), ["quorum-at-risk"]);
    assert_eq!(result.findings[0].subject, "node-1");

    let result = scenario.run_until(120);
    assert_no_changes(&result);
    assert_eq!(result.waiting, None);
}

#[test]
fn reports_the_risk_while_it_is_still_waiting_for_the_drain() {
    let mut scenario = one_of_three_servers_with_a_slow_pod();
    scenario.cluster.node_mut(2).health = Health::NotReady;

    let result = scenario.run_until(1);
    assert_eq!(result.actions(), ["cordon", "cancel-refresh"]);
    assert_eq!(result.codes(), ["quorum-at-risk"]);
    assert_waits_for_pods(&result);
}

#[test]
fn waits_for_another_servers_removal_without_reporting_a_risk() {
    let mut scenario = Scenario::spot_interruption().with_servers(5);
    scenario.cluster.etcd_mut(2).is_removal_requested = true;

    let result = scenario.run_until(119);
    assert_eq!(result.actions(), ["cordon"]);
    assert_eq!(result.waiting, Some(Wait::OtherRemoval("node-2".into())));
    assert!(result.findings.is_empty());
}

#[test]
fn drains_a_server_without_etcd_to_the_end_and_never_reads_the_other_servers() {
    let mut scenario = one_of_three_servers_with_a_slow_pod();
    scenario.cluster.node_mut(1).etcd = None;
    scenario.cluster.node_mut(2).is_control_plane = false;
    scenario.cluster.node_mut(3).is_control_plane = false;

    let result = scenario.run_until(119);
    assert_eq!(result.actions(), ["cordon"]);
    assert!(result.findings.is_empty());
    assert_waits_for_pods(&result);
    assert!(scenario.observed.live.control_plane.is_none());
}

#[test]
fn does_not_wait_for_a_new_servers_etcd_label() {
    let mut scenario = one_of_three_servers();
    let node = scenario.cluster.node_mut(1);
    node.etcd = None;
    node.runs_etcd = Some(true);
    node.created_at = at(0);

    assert_eq!(scenario.run_until(1).waiting, None);
}

#[test]
fn does_not_drain_a_server_that_is_already_marked() {
    let mut scenario = one_of_three_servers().with_pods([pod("web-1")]);
    scenario.cluster.etcd_mut(1).is_removal_requested = true;

    let result = scenario.run_until(60);
    assert_eq!(result.actions(), ["cordon"]);
    assert_eq!(result.waiting, Some(Wait::MemberRemoval));
}

#[test]
fn leaves_the_control_planes_load_balancer_if_another_server_is_healthy_there() {
    let mut scenario = one_of_three_servers();
    let pool = control_plane_target_group(&[1, 2]);
    scenario.cluster.add_attached_pool(pool);
    scenario.cluster.delays.target_draining = NEVER;

    let result = scenario.run_until(1);
    assert_eq!(result.actions(), ["cordon", "deregister", "remove-member"]);
}

#[test]
fn does_not_hand_over_the_control_planes_load_balancer() {
    for registered_instances in [&[1][..], &[]] {
        let mut scenario = one_of_three_servers();
        let pool = control_plane_target_group(registered_instances);
        scenario.cluster.add_attached_pool(pool);

        let result = scenario.run_until(1);
        assert_eq!(result.actions(), ["cordon", "remove-member"]);
        assert_eq!(result.waiting, None);
    }
}

#[test]
fn reports_pods_then_the_quorum_then_the_mark_then_targets() {
    let mut scenario = one_of_three_servers_with_a_slow_pod();
    scenario.cluster.node_mut(2).health = Health::NotReady;
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.failing_actions = vec!["deregister"];
    scenario.cluster.delays.member_removal = Duration::from_secs(10);

    assert_waits_for_pods(&scenario.run_until(99));
    assert!(matches!(
        scenario.run_until(100).waiting,
        Some(Wait::Quorum(HoldReason::NoQuorum { .. }))
    ));

    scenario.cluster.node_mut(2).health = Health::Ready;
    assert_eq!(scenario.run_until(105).waiting, Some(Wait::MemberRemoval));

    let result = scenario.run_until(119);
    assert_eq!(
        result.waiting,
        Some(Wait::Call("deregister it from a load balancer"))
    );
}

#[test]
fn an_agent_reports_pods_then_targets_once_evictions_no_longer_wait_for_those() {
    let mut scenario = Scenario::spot_interruption().with_pods([pod("web-1")]);
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.failing_actions = vec!["deregister"];
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);

    assert_waits_for_pods(&scenario.run_until(49));
    let result = scenario.run_until(50);
    assert_eq!(
        result.waiting,
        Some(Wait::Call("deregister it from a load balancer"))
    );
}
