//! When a terminating server is held, because the cluster cannot do without it yet.

use drover_tests::{CLUSTER, SERVERS, Sandbox, samples};
use futures::future::join_all;
use serde_json::json;

use super::{assert_members, has_marked, join_without_etcd, launch_replacement, servers};
use crate::lifecycle::{
    assert_retired, is_refresh_cancelled, seen_down, set_desired, start_refresh,
};

#[tokio::test]
async fn holds_a_server_while_another_is_unhealthy_and_cancels_the_refresh() {
    let (sandbox, servers) = servers(3).await;
    let leaving = &servers[0];
    let unhealthy = &servers[1];
    sandbox.set_member_up(unhealthy, false).await;
    sandbox.run_slow_pod("db-1", leaving).await;
    start_refresh(&sandbox, SERVERS);
    let event = sandbox.terminate(leaving);

    // The hold is reported while the drain is still running.
    let held = sandbox
        .lifecycle()
        .invoke_until_it_finds("quorum-at-risk", event.clone())
        .await;
    let cause = format!("would have 1 ({} is unhealthy)", unhealthy.name);
    assert!(held.message("quorum-at-risk").contains(&cause));
    assert!(is_refresh_cancelled(&sandbox, SERVERS));
    assert!(!has_marked(&sandbox));
    assert!(sandbox.completion(leaving).is_none());

    sandbox.let_stop("db-1").await;
    sandbox.set_member_up(unhealthy, true).await;
    sandbox.lifecycle().invoke(event).await;
    assert_retired(&sandbox, leaving).await;
}

#[tokio::test]
async fn keeps_two_members_until_a_replacement_votes() {
    let (sandbox, servers) = servers(3).await;
    let lifecycle = sandbox.lifecycle();
    let invocations = [
        lifecycle.start(sandbox.terminate(&servers[0])),
        lifecycle.start(sandbox.terminate(&servers[1])),
    ];

    lifecycle
        .waits_for("etcd would be left with one member")
        .await;
    assert_eq!(sandbox.etcd().names().len(), 2);

    let new = launch_replacement(&sandbox).await;
    join_all(invocations).await;
    assert_members(&sandbox, &[&servers[2], &new]);
}

#[tokio::test]
async fn goes_down_to_one_member_when_the_group_wants_one() {
    let (sandbox, servers) = servers(2).await;
    set_desired(&sandbox, SERVERS, 1);

    sandbox
        .lifecycle()
        .invoke(sandbox.terminate(&servers[0]))
        .await;

    assert_eq!(sandbox.etcd().names(), [&*servers[1].name]);
}

#[tokio::test]
async fn works_on_releases_that_have_no_voter_condition() {
    let sandbox = Sandbox::start().await;
    sandbox.etcd().is_old = true;
    let servers = sandbox.servers(3).await;
    let leaving = &servers[0];
    let other = &servers[1];
    let event = sandbox.terminate(leaving);

    sandbox
        .set_condition(other, "Ready", "False", "KubeletNotReady", 0)
        .await;
    let held = sandbox
        .lifecycle()
        .invoke_until_it_finds("quorum-at-risk", event.clone())
        .await;
    assert!(held.message("quorum-at-risk").contains(&other.name));

    sandbox
        .set_condition(other, "Ready", "True", "KubeletReady", 0)
        .await;
    sandbox.lifecycle().invoke(event).await;
    assert_retired(&sandbox, leaving).await;

    let new = launch_replacement(&sandbox).await;
    assert_eq!(sandbox.state(&new), "InService");
}

#[tokio::test]
async fn with_split_roles_keeps_an_api_server_and_marks_only_members() {
    let (sandbox, members) = servers(3).await;
    let etcd_only =
        json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": null}}});
    for member in &members {
        sandbox.edit_node(member, etcd_only.clone()).await;
    }
    sandbox.add_group("prod-api", CLUSTER, "server").await;
    let old = sandbox.instance("prod-api").await;
    join_without_etcd(&sandbox, &old).await;
    let lifecycle = sandbox.lifecycle();

    let invocation = lifecycle.start(sandbox.terminate(&old));
    lifecycle.waits_for("no other API server is healthy").await;

    let (new, launch) = sandbox.launch("prod-api").await;
    join_without_etcd(&sandbox, &new).await;
    tokio::join!(lifecycle.invoke(launch), invocation);
    assert_retired(&sandbox, &old).await;
    assert_eq!(sandbox.state(&new), "InService");
    assert!(!has_marked(&sandbox));

    lifecycle.invoke(sandbox.terminate(&members[0])).await;
    assert_eq!(sandbox.etcd().removed, [&*members[0].name]);
}

#[tokio::test]
async fn holds_every_other_server_and_keeps_the_finalizer_while_a_member_cannot_be_removed() {
    let (sandbox, servers) = servers(5).await;
    let leaving = &servers[0];
    let dead = &servers[1];
    sandbox.etcd().is_controller_away = true;
    sandbox.kill(dead).await;
    seen_down(&sandbox, dead).await;
    let lifecycle = sandbox.lifecycle();
    sandbox.queue.send(sandbox.terminate(leaving)).await;
    sandbox.queue.feed(&lifecycle);

    let invoked = lifecycle.invoke(samples::about("state-change", dead)).await;

    assert!(invoked.message("member-stuck").contains(&dead.name));
    assert!(!has_marked(&sandbox));
    assert!(sandbox.completion(leaving).is_none());

    // Run by mistake, the fix does not let the member's Node go either.
    sandbox.run_fix(&invoked.fix("member-stuck")).await;
    let node = sandbox.node(dead).await.unwrap();
    assert_eq!(node["metadata"]["finalizers"].as_array().unwrap().len(), 1);
}
