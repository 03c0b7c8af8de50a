//! The order of the steps by which a terminating server leaves.
//!
//! `server_spot` covers the same steps after a spot warning, where the order differs.

use std::time::Duration;

use super::cluster::NEVER;
use super::scenario::{Scenario, assert_no_changes, assert_waits_for_pods};
use crate::model::fixtures::*;
use crate::model::{Health, HoldReason, Wait};

fn one_of_three_servers() -> Scenario {
    Scenario::terminating().with_servers(3)
}

/// Instance 1 is the only healthy target of the control plane's load balancer.
fn last_server_behind_the_load_balancer() -> Scenario {
    let mut scenario = one_of_three_servers();
    let pool = control_plane_target_group(&[1]);
    scenario.cluster.add_attached_pool(pool);
    scenario
}

fn held_for_the_load_balancer() -> Option<Wait> {
    Some(Wait::Quorum(HoldReason::LastHealthyTarget("cp".into())))
}

/// Makes instance 2 a healthy target of the first load balancer, which is the control plane's.
fn register_second_server(scenario: &mut Scenario) {
    let (_, pool) = &mut scenario.cluster.pools[0];
    pool.targets.push(healthy_target(id(2).as_str(), 6443));
}

#[test]
fn marks_only_after_the_drain() {
    let mut scenario = one_of_three_servers().with_blocked_pod();

    let result = scenario.run_until(899);
    assert_eq!(result.actions(), ["cordon"]);
    assert_waits_for_pods(&result);
    assert_eq!(scenario.cluster.lease.holder, None);

    assert_eq!(
        scenario.run_until(900).actions(),
        ["delete-pod", "remove-member", "continue", "remove-node"]
    );
}

#[test]
fn marks_only_after_its_targets_have_drained() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.delays.target_draining = Duration::from_secs(60);

    let result = scenario.run_until(59);
    assert_eq!(result.actions(), ["cordon", "deregister"]);
    assert_eq!(result.waiting, Some(Wait::ConnectionDraining("web".into())));

    assert!(scenario.run_until(60).did("remove-member"));
}

#[test]
fn does_not_mark_while_deregistration_fails_until_the_drain_timeout() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.failing_actions = vec!["deregister"];

    let result = scenario.run_until(899);
    assert_eq!(result.actions(), ["cordon"]);
    assert_eq!(
        result.waiting,
        Some(Wait::Call("deregister it from a load balancer"))
    );

    assert!(scenario.run_until(900).did("remove-member"));
}

#[test]
fn holds_the_last_api_server_though_it_has_no_etcd() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.node_mut(1).etcd = None;
    scenario.cluster.node_mut(2).is_control_plane = false;
    scenario.cluster.node_mut(3).is_control_plane = false;

    let result = scenario.run_until(60);
    assert_eq!(result.actions(), ["cordon", "cancel-refresh"]);
    assert_eq!(result.codes(), ["quorum-at-risk"]);
    assert_eq!(
        result.waiting,
        Some(Wait::Quorum(HoldReason::LastApiServer))
    );

    scenario.cluster.node_mut(2).is_control_plane = true;
    assert_eq!(
        scenario.run_until(65).actions(),
        ["continue", "remove-node"]
    );
}

#[test]
fn drains_a_node_of_a_server_group_that_has_no_server_role_and_lets_it_go() {
    let mut scenario = one_of_three_servers().with_pods([pod("web-1")]);
    scenario.cluster.node_mut(1).etcd = None;
    scenario.cluster.node_mut(1).is_control_plane = false;
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);

    assert_eq!(scenario.run_until(19).actions(), ["cordon", "evict"]);
    assert_eq!(
        scenario.run_until(20).actions(),
        ["continue", "remove-node"]
    );
}

#[test]
fn removes_a_member_whose_group_is_not_tagged_as_servers() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.group_mut().is_server_group = false;

    assert_eq!(
        scenario.run_until(5).actions(),
        ["cordon", "remove-member", "continue", "remove-node"]
    );
}

#[test]
fn hands_over_the_control_planes_load_balancer_before_it_marks() {
    // Auto Scaling has already deregistered instance 1, which has left the load balancer empty.
    let mut scenario = one_of_three_servers();
    let pool = control_plane_target_group(&[]);
    scenario.cluster.add_attached_pool(pool);
    scenario.cluster.delays.target_draining = Duration::from_secs(30);

    let result = scenario.run_until(60);
    assert_eq!(result.actions(), ["register", "cordon", "cancel-refresh"]);
    assert_eq!(result.codes(), ["quorum-at-risk"]);
    assert_eq!(result.waiting, held_for_the_load_balancer());

    scenario.cluster.advance_to(at(60));
    register_second_server(&mut scenario);
    let result = scenario.run_until(89);
    assert_eq!(result.actions(), ["deregister"]);
    assert_eq!(result.waiting, Some(Wait::ConnectionDraining("cp".into())));

    assert_eq!(
        scenario.run_until(90).actions(),
        ["remove-member", "continue", "remove-node"]
    );
}

#[test]
fn does_not_wait_for_the_hand_over_at_the_end_of_the_hold() {
    // With this heartbeat timeout, the server counts as doomed at 2100 seconds.
    let mut scenario = last_server_behind_the_load_balancer();
    scenario.cluster.hooks = vec![terminate_hook_spec(Duration::from_secs(30))];

    let result = scenario.run_until(2099);
    assert_eq!(result.waiting, held_for_the_load_balancer());
    assert!(scenario.run_until(2100).did("remove-member"));
}

#[test]
fn a_marked_server_waits_for_neither_its_pods_nor_the_hand_over() {
    let mut scenario = last_server_behind_the_load_balancer().with_pods([pod("web-1")]);
    scenario.cluster.etcd_mut(1).is_removal_requested = true;
    scenario.cluster.delays.target_draining = NEVER;

    let result = scenario.run_until(60);
    assert_eq!(result.actions(), ["deregister", "cordon"]);
    assert_eq!(result.waiting, Some(Wait::MemberRemoval));
}

#[test]
fn a_marked_server_still_waits_for_its_other_targets_to_drain() {
    let mut scenario = one_of_three_servers();
    scenario.cluster.etcd_mut(1).is_removal_requested = true;
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.delays.target_draining = Duration::from_secs(60);

    let result = scenario.run_until(59);
    assert_eq!(result.waiting, Some(Wait::ConnectionDraining("web".into())));
    assert_eq!(scenario.run_until(60).waiting, Some(Wait::MemberRemoval));
}

#[test]
fn drains_while_it_is_held() {
    let mut scenario = one_of_three_servers().with_pods([pod("web-1")]);
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.node_mut(2).health = Health::NotReady;

    assert_eq!(
        scenario.run_until(60).actions(),
        ["cordon", "deregister", "evict", "cancel-refresh"]
    );
}

#[test]
fn reports_the_quorum_then_the_hand_over_then_pods_then_targets_then_the_mark() {
    let mut scenario = last_server_behind_the_load_balancer().with_blocked_pod();
    scenario.cluster.node_mut(3).health = Health::NotReady;
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.failing_actions = vec!["deregister"];
    scenario.cluster.delays.member_removal = NEVER;
    assert!(matches!(
        scenario.run_until(10).waiting,
        Some(Wait::Quorum(HoldReason::NoQuorum { .. }))
    ));

    scenario.cluster.node_mut(3).health = Health::Ready;
    assert_eq!(scenario.run_until(20).waiting, held_for_the_load_balancer());

    let (_, control_plane) = &mut scenario.cluster.pools[0];
    *control_plane = control_plane_target_group(&[2]);
    assert_waits_for_pods(&scenario.run_until(70));

    scenario.cluster.pods.clear();
    let result = scenario.run_until(80);
    assert_no_changes(&result);
    assert_eq!(
        result.waiting,
        Some(Wait::Call("deregister it from a load balancer"))
    );

    scenario.cluster.failing_actions.clear();
    assert_eq!(scenario.run_until(90).waiting, Some(Wait::MemberRemoval));
}

#[test]
fn reports_another_servers_removal_before_its_own_pods() {
    let mut scenario = Scenario::terminating().with_servers(5).with_blocked_pod();
    scenario.cluster.etcd_mut(2).is_removal_requested = true;

    let result = scenario.run_until(60);
    assert_eq!(result.waiting, Some(Wait::OtherRemoval("node-2".into())));
    assert_eq!(result.actions(), ["cordon"]);
    assert!(result.findings.is_empty());
}
