//! What a request asks of AWS while it waits, and that an old read never leads to an action.

use std::time::Duration;

use drover::Error;
use drover::time::Shift;

use super::cluster::NEVER;
use super::scenario::Scenario;
use crate::model::fixtures::*;
use crate::model::{
    Action, Health, InstanceState, LifecycleState, LiveRead, Outcome, PollIntervals,
    ReconcileReason, Source, TargetState, Wait,
};
use crate::plan::{self, polling};

fn intervals(scenario: &mut Scenario) -> PollIntervals {
    let plan = scenario.plan();
    let now = scenario.cluster.now;
    polling::intervals(
        &scenario.request,
        &plan,
        &scenario.observed,
        Duration::ZERO,
        now,
    )
}

fn polled_pools(scenario: &mut Scenario) -> Vec<(String, u64)> {
    let pools = intervals(scenario).pools.into_iter();
    pools
        .map(|(name, interval)| (name.text, interval.as_secs()))
        .collect()
}

fn with_two_pools(mut scenario: Scenario) -> Scenario {
    scenario.cluster.delays.target_draining = NEVER;
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    scenario.cluster.add_tagged_pool(target_group("api", &[1]));
    scenario
}

/// One of three servers is terminating, and is held because another's instance is stopped.
fn held_server() -> Scenario {
    let mut scenario = Scenario::terminating().with_servers(3);
    set_instance_state(&mut scenario, 2, InstanceState::Stopped);
    scenario
}

fn throttled() -> Outcome {
    Outcome::Failed(Error::Call {
        operation: "call".into(),
        code: Some("Throttling".into()),
        cause: "Rate exceeded".into(),
    })
}

fn set_instance_state(scenario: &mut Scenario, n: u8, state: InstanceState) {
    scenario.cluster.instances.get_mut(&id(n)).unwrap().state = state;
}

#[test]
fn no_pool_is_read_again_while_a_pod_holds_the_instance() {
    let mut scenario = with_two_pools(Scenario::terminating().with_blocked_pod());
    scenario.run_until(5);
    assert_eq!(polled_pools(&mut scenario), []);
}

#[test]
fn only_one_draining_pool_is_read_again_and_less_often_as_the_wait_grows() {
    let mut scenario = with_two_pools(Scenario::terminating());
    scenario.run_until(1);
    assert_eq!(polled_pools(&mut scenario), [("web".into(), 2)]);

    scenario.run_until(200);
    assert_eq!(polled_pools(&mut scenario), [("web".into(), 10)]);

    scenario.cluster.pools[0].1.targets.clear();
    assert_eq!(polled_pools(&mut scenario), [("api".into(), 10)]);
}

#[test]
fn a_pool_that_has_been_read_does_not_wait_for_one_that_has_not_but_the_pods_do() {
    let mut scenario = with_two_pools(Scenario::spot_interruption().with_pods([pod("web-1")]));
    let (unread, _) = scenario.cluster.pools.remove(1);
    scenario.observed.unread_pools.push(unread);

    let result = scenario.run_until(5);
    assert_eq!(result.actions(), ["deregister", "cordon"]);
    assert_eq!(result.waiting, Some(Wait::Reading(Source::Aws)));
}

#[test]
fn a_pool_is_read_often_again_when_its_deregistration_delay_ends() {
    let mut scenario = with_two_pools(Scenario::terminating());
    // The targets are slow to go, as if their deregistration had been throttled.
    scenario.run_until(1);
    scenario.cluster.delays.target_draining = Duration::from_secs(300);

    assert_eq!(
        scenario
            .run_until(11)
            .count_calls("read-deregistration-delay"),
        1
    );
    assert_eq!(polled_pools(&mut scenario), [("web".into(), 10)]);

    scenario.run_until(300);
    assert_eq!(scenario.cluster.now, at(300));
    assert_eq!(polled_pools(&mut scenario), [("web".into(), 2)]);

    scenario.run_until(330);
    assert_eq!(polled_pools(&mut scenario), [("web".into(), 10)]);
}

#[test]
fn the_groups_are_read_soon_only_while_their_listing_is_awaited() {
    let mut scenario = Scenario::terminating().with_blocked_pod();
    scenario.run_until(1);
    assert_eq!(intervals(&mut scenario).groups, Duration::from_secs(15));

    scenario
        .cluster
        .set_lifecycle_state(1, LifecycleState::Terminating);
    assert_eq!(intervals(&mut scenario).groups, Duration::from_secs(2));
}

#[test]
fn ec2_is_asked_again_once_the_node_is_not_ready() {
    let mut scenario = Scenario::terminating().with_blocked_pod();
    scenario.run_until(1);
    assert_eq!(intervals(&mut scenario).instances, Duration::from_secs(60));

    scenario.cluster.node_mut(1).health = Health::NotReady;
    assert_eq!(intervals(&mut scenario).instances, Duration::from_secs(10));
}

#[test]
fn a_hook_gets_three_heartbeats_within_its_timeout_and_at_least_one_a_minute() {
    for (timeout, heartbeats) in [(30, 31), (90, 11), (300, 6), (7200, 6)] {
        let mut scenario = Scenario::terminating().with_blocked_pod();
        scenario.cluster.hooks = vec![terminate_hook_spec(Duration::from_secs(timeout))];

        let result = scenario.run_until(300);
        assert_eq!(result.count_calls("heartbeat"), heartbeats, "{timeout}");
        assert_eq!(result.count_calls("list-hooks"), 1);
    }
}

#[test]
fn a_hook_whose_timeout_cannot_be_read_gets_a_heartbeat_every_ten_seconds() {
    let mut scenario = Scenario::terminating().with_blocked_pod();
    scenario.cluster.failing_actions.push("list-hooks");

    let result = scenario.run_until(60);
    assert_eq!(result.count_calls("heartbeat"), 7);
    assert_eq!(result.count_calls("list-hooks"), 1);
}

#[test]
fn a_held_server_reads_the_control_plane_twice_a_minute() {
    let mut scenario = held_server();
    scenario.run_until(60);
    assert_eq!(scenario.run_until(120).count_calls("read-servers"), 2);
}

#[test]
fn a_held_server_leaves_at_once_when_the_node_that_it_waits_for_recovers() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.node_mut(2).health = Health::NotReady;
    assert!(!scenario.run_until(45).did("remove-member"));

    scenario.cluster.advance_to(at(45));
    scenario.cluster.node_mut(2).health = Health::Ready;
    assert!(scenario.run_until(45).did("remove-member"));
}

#[test]
fn a_held_server_notices_a_change_that_only_aws_shows_within_thirty_seconds() {
    let mut scenario = held_server();
    scenario.run_until(31);
    set_instance_state(&mut scenario, 2, InstanceState::Running);
    assert!(scenario.run_until(61).did("remove-member"));
}

#[test]
fn a_server_whose_drain_ends_does_not_leave_on_a_read_from_before_a_failure() {
    for seconds_since_read in 7..20 {
        let mut scenario = Scenario::terminating().with_servers(3).with_blocked_pod();
        scenario.run_until(40);
        let read_at = scenario
            .observed
            .live
            .control_plane
            .as_ref()
            .unwrap()
            .read_at;

        set_instance_state(&mut scenario, 2, InstanceState::Stopped);
        let now = read_at.plus(Duration::from_secs(seconds_since_read));
        scenario.cluster.advance_to(now.max(scenario.cluster.now));
        scenario.cluster.pods.clear();

        let result = scenario.run_until(120);
        assert!(!result.did("remove-member"), "{result:?}");
        assert!(matches!(result.waiting, Some(Wait::Quorum(_))));
    }
}

#[test]
fn a_server_does_not_leave_its_load_balancer_on_an_old_read_of_that() {
    let mut scenario = Scenario::terminating().with_servers(3);
    let mut pool = control_plane_target_group(&[1, 2]);
    pool.targets[1].state = TargetState::Registered;
    scenario.cluster.add_attached_pool(pool);
    assert!(!scenario.run_until(5).did("deregister"));

    // The other server was healthy there ten seconds ago, and every read since has been throttled.
    scenario.cluster.pools[0].1.targets[1].state = TargetState::Healthy;
    scenario.cluster.update(&mut scenario.observed);
    scenario
        .cluster
        .advance_to(scenario.cluster.now.plus(Duration::from_secs(10)));

    let mut wait = None;
    for _ in 0..10 {
        let Scenario {
            request,
            observed,
            settings,
            cluster,
        } = &scenario;
        let plan = plan::plan(request, observed, settings, cluster.now);
        for action in &plan.actions {
            assert!(!matches!(action, Action::Deregister { .. }));
            scenario.apply(action);
        }
        wait = plan.waiting;
    }
    assert_eq!(wait, Some(Wait::Reading(Source::Aws)));
}

#[test]
fn a_call_that_is_tried_only_once_is_tried_again_if_it_was_throttled() {
    let mut scenario = held_server();
    let cancel = Action::CancelRefresh {
        group: "agents".into(),
    };
    scenario.record_attempt(&cancel, throttled());

    let result = scenario.run_until(5);
    assert!(result.did("cancel-refresh"));
    assert_eq!(result.codes(), ["quorum-at-risk"]);
}

#[test]
fn a_dead_node_is_kept_while_the_deregistration_of_its_target_is_throttled() {
    let mut scenario = Scenario::new(ReconcileReason::GarbageCollect, LifecycleState::InService);
    scenario.observed.started_at = at(0);
    scenario.cluster.add_tagged_pool(target_group("web", &[1]));
    set_instance_state(&mut scenario, 1, InstanceState::Terminated);
    let node = scenario.cluster.node_mut(1);
    node.stamp = Some(id(1));
    node.health = Health::Unreachable;

    let deregister = scenario.plan().actions.remove(0);
    scenario.record_attempt(&deregister, throttled());

    let result = scenario.run_until(5);
    assert_eq!(result.actions(), ["deregister", "remove-node"]);
    assert!(result.findings.is_empty());
}

#[test]
fn a_server_is_not_marked_once_a_fresh_read_shows_its_group_paused() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.update(&mut scenario.observed);
    let cached_groups = scenario.observed.groups.clone();
    scenario.cluster.group_mut().is_paused = true;

    let mut wait = None;
    for _ in 0..20 {
        scenario
            .cluster
            .advance_to(scenario.cluster.now.plus(Duration::from_millis(500)));
        scenario.cluster.update(&mut scenario.observed);
        scenario.observed.groups = cached_groups.clone();
        let Scenario {
            request,
            observed,
            settings,
            cluster,
        } = &scenario;
        let plan = plan::plan(request, observed, settings, cluster.now);
        for action in &plan.actions {
            scenario.apply(action);
        }
        wait = plan.waiting;
    }
    assert!(!scenario.cluster.node(1).is_marked());
    assert_eq!(wait, Some(Wait::GroupChange));
}

#[test]
fn a_removal_that_rke2_acknowledges_is_seen_within_a_second() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.delays.member_removal = Duration::from_secs(4);

    assert_eq!(scenario.run_until(3).waiting, Some(Wait::MemberRemoval));
    assert!(scenario.run_until(5).did("continue"));
}

#[test]
fn a_removal_that_rke2_does_not_acknowledge_is_not_read_every_second() {
    let mut scenario = Scenario::terminating().with_servers(3);
    scenario.cluster.delays.member_removal = NEVER;
    scenario.run_until(1);

    let reads = scenario.run_until(61).count_calls("read-servers");
    assert!((1..=6).contains(&reads), "{reads}");
}

#[test]
fn a_failed_read_of_the_servers_backs_off_even_while_kubelets_are_awaited() {
    let read = Action::Read(LiveRead::ControlPlane);
    let mut scenario = Scenario::terminating()
        .with_servers(3)
        .with_kubelet_leases();
    let waiting = scenario.run_until(2).waiting;
    assert!(
        matches!(waiting, Some(Wait::KubeletRenewal(_))),
        "{waiting:?}"
    );

    for _ in 0..5 {
        scenario.record_attempt(&read, throttled());
    }
    scenario.cluster.advance_to(at(4));

    let plan = scenario.plan();
    assert_eq!(plan.waiting, waiting);
    assert!(!plan.actions.contains(&read));
}
