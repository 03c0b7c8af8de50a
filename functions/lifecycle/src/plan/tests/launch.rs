use std::sync::Arc;

use crate::errand::Purpose;
use crate::observe::Sight;
use crate::observe::groups::{Group, Phase};
use crate::observe::machines::Machine;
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
        assert_eq!(launching(phase).play(900).codes().contains(&"launch-timeout"), is_gated, "{phase:?}");
    }
}

#[test]
fn times_a_launch_from_its_event_or_from_a_later_boot_however_old_the_instance() {
    for (booted_at, timeout) in [(-3600, 900), (600, 1500)] {
        let mut scene = launching(Phase::InService);
        scene.seen.machines =
            Sight::Seen(Arc::new([(id(1), Machine { booted_at: at(booted_at), ..machine(1) })].into()));
        assert_eq!(scene.play(timeout - 1).last.waiting, Some(Wait::NodeReady));
        assert_eq!(scene.play(timeout).changes, ["cancel-refresh agents".into(), format!("continue {}", id(1))]);
    }
}

#[test]
fn a_node_that_is_ready_when_first_seen_has_not_timed_out() {
    let mut scene = launching(Phase::InService);
    (scene.node().health, scene.now) = (Health::Ready, at(1000));
    let played = scene.play(1000);
    assert!(played.did("continue") && !played.did("cancel-refresh") && played.findings.is_empty());
}

#[test]
fn waits_for_a_server_that_has_not_been_given_its_etcd_role_yet() {
    let mut scene = launching(Phase::InService);
    (scene.node().health, scene.node().is_control_plane, scene.node().runs_etcd) = (Health::Ready, true, Some(true));
    assert_eq!(scene.play(5).last.waiting, Some(Wait::Vote));
}
