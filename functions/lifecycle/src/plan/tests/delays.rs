//! The terminate hook stays open until the cluster has finished what Drover asked of it.

use std::time::Duration;

use super::cluster::NEVER;
use super::scenario::{Scenario, assert_no_changes, assert_waits_for_pods};
use crate::model::Wait;
use crate::model::fixtures::*;

#[test]
fn keeps_the_hook_open_while_an_evicted_pod_is_stopping() {
    let mut scenario = Scenario::terminating().with_pods([pod("web-1")]);
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);

    let result = scenario.run_until(19);
    assert_eq!(result.actions(), ["cordon", "evict"]);
    assert_waits_for_pods(&result);

    assert_eq!(
        scenario.run_until(20).actions(),
        ["continue", "remove-node"]
    );
}

#[test]
fn a_new_invocation_waits_for_a_stopping_pod_and_does_not_evict_it_again() {
    let mut scenario = Scenario::terminating().with_pods([pod("web-1")]);
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);
    scenario.run_until(10);
    scenario.restart_invocation();

    assert_no_changes(&scenario.run_until(19));
    assert!(scenario.run_until(20).did("continue"));
}

#[test]
fn keeps_the_hook_open_while_a_pod_that_was_deleted_at_the_timeout_is_stopping() {
    let mut scenario = Scenario::terminating().with_blocked_pod();
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);

    assert_eq!(scenario.run_until(919).actions(), ["cordon", "delete-pod"]);
    assert!(scenario.run_until(920).did("continue"));
}

#[test]
fn keeps_a_critical_pod_running_while_an_evicted_pod_is_stopping() {
    let mut scenario = Scenario::terminating().with_pods([critical_pod("dns-1"), pod("web-1")]);
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);

    let result = scenario.run_until(19);
    assert_eq!(result.changes, ["cordon node-1", "evict shop/web-1"]);
    assert_eq!(scenario.run_until(39).changes, ["evict shop/dns-1"]);
    assert!(scenario.run_until(40).did("continue"));
}

#[test]
fn keeps_the_hook_open_while_a_target_is_draining() {
    let mut scenario = Scenario::terminating();
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.delays.target_draining = Duration::from_secs(300);

    let result = scenario.run_until(299);
    assert_eq!(result.actions(), ["cordon", "deregister"]);
    assert_eq!(result.waiting, Some(Wait::ConnectionDraining("web".into())));

    let result = scenario.run_until(300);
    assert_eq!(result.actions(), ["continue", "remove-node"]);
}

#[test]
fn drains_pods_and_targets_at_the_same_time_and_reports_the_pods_first() {
    let mut scenario = Scenario::terminating().with_pods([pod("web-1")]);
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.delays.pod_shutdown = Duration::from_secs(20);
    scenario.cluster.delays.target_draining = Duration::from_secs(30);

    let result = scenario.run_until(0);
    assert_eq!(result.actions(), ["cordon", "deregister", "evict"]);
    assert_waits_for_pods(&result);

    let result = scenario.run_until(29);
    assert_eq!(result.waiting, Some(Wait::ConnectionDraining("web".into())));
    assert!(scenario.run_until(30).did("continue"));
}

#[test]
fn keeps_the_hook_open_until_rke2_acknowledges_the_mark() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.delays.member_removal = Duration::from_secs(60);

    let result = scenario.run_until(60);
    assert_eq!(result.actions(), ["cordon", "remove-member"]);
    assert_eq!(result.waiting, Some(Wait::MemberRemoval));
    assert_eq!(scenario.cluster.lease.holder.as_deref(), Some("node-1"));

    // The mark came at half a second, and the servers are read within a second of the removal.
    let result = scenario.run_until(62);
    assert_eq!(result.actions(), ["continue", "remove-node"]);
    assert_eq!(scenario.cluster.lease.holder, None);
}

#[test]
fn reports_a_mark_that_is_never_acknowledged_and_still_keeps_the_hook_open() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.delays.member_removal = NEVER;

    let result = scenario.run_until(300);
    assert_eq!(result.actions(), ["cordon", "remove-member"]);
    assert!(result.findings.is_empty());
    assert_eq!(scenario.run_until(301).codes(), ["member-stuck"]);

    let result = scenario.run_until(3600);
    assert_no_changes(&result);
    assert_eq!(result.waiting, Some(Wait::MemberRemoval));
}
