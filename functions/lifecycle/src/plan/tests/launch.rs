use std::sync::Arc;

use crate::errand::Purpose;
use crate::observe::groups::{Group, Phase};
use crate::observe::node::Health;
use crate::plan::Wait;
use crate::plan::fixtures::*;

/// Instance 1, which started an hour before the event, is launching beside a server in `phase`.
fn launching(phase: Phase) -> Scene {
    let mut scene = Scene::new(Purpose::Launch(hook("drover-launch")), Phase::LaunchWait);
    let servers =
        Group { name: "servers".into(), is_servers: true, instances: [(id(9), phase)].into(), ..Group::default() };
    Arc::make_mut(scene.seen.groups.seen_mut().unwrap()).0.push(servers);
    scene.node().health = Health::NotReady;
    scene
}

#[test]
fn is_gated_only_while_a_server_is_in_service_or_held() {
    let cases =
        [(Phase::InService, true), (Phase::TerminateWait, true), (Phase::LaunchWait, false), (Phase::Released, false)];
    for (phase, is_gated) in cases {
        assert_eq!(launching(phase).play(0).codes().contains(&"launch-timeout"), is_gated, "{phase:?}");
    }
}

#[test]
fn times_an_instance_from_a_warm_pool_from_its_event() {
    let mut scene = launching(Phase::InService);
    scene.group().has_warm_pool = true;
    assert_eq!(scene.play(899).last.waiting, Some(Wait::NodeReady));
    assert_eq!(scene.play(900).changes, ["cancel-refresh agents".into(), format!("continue {}", id(1))]);
}

#[test]
fn a_node_that_is_ready_when_first_seen_has_not_timed_out() {
    let mut scene = launching(Phase::InService);
    scene.node().health = Health::Ready;
    let played = scene.play(0);
    assert!(played.did("continue") && !played.did("cancel-refresh") && played.findings.is_empty());
}

#[test]
fn waits_for_a_server_that_has_not_been_given_its_etcd_role_yet() {
    let mut scene = launching(Phase::InService);
    scene.group().has_warm_pool = true;
    (scene.node().health, scene.node().is_control_plane, scene.node().runs_etcd) = (Health::Ready, true, Some(true));
    assert_eq!(scene.play(5).last.waiting, Some(Wait::Vote));
}
