//! Listeners whose port is not the one that the rest of the set-up expects.

use drover_tests::Sandbox;
use drover_tests::aws::vpc::{Front, Nodes, RANGE, Vpc};

use super::{
    agents, assert_finds, assert_finds_and_fixes, internal_nlb, public_nlb, sandbox_with_vpc,
};

#[tokio::test]
async fn a_listener_that_admits_no_one_is_a_warning_and_one_that_admits_some_is_not() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let office = "198.51.100.0/24";
    let front = vpc.security_group("app", &[("tcp/31443", office)]).await;
    let nodes = vpc.security_group("agents", &[("tcp/31443", &front)]).await;
    vpc.add_nodes(agents(&[&nodes])).await;
    let nlb = vpc
        .add_front(Front {
            group: Some(&front),
            ..public_nlb("app")
        })
        .await;
    vpc.forward(&nlb, 8443, 31443, Some("agents")).await;
    let lambda = sandbox.network();

    let found = assert_finds(
        &sandbox,
        &lambda,
        &["warning nodes-cannot-reach-lb app/tcp/8443"],
    )
    .await;
    assert!(
        found
            .message("nodes-cannot-reach-lb")
            .contains("admit no one")
    );

    let fix = found.fix("nodes-cannot-reach-lb");
    sandbox
        .shell(fix.lines().find(|line| line.contains(office)).unwrap(), &[])
        .await;
    assert_finds_and_fixes(
        &sandbox,
        &lambda,
        &["info nodes-cannot-reach-lb app/tcp/8443"],
    )
    .await;
}

/// Servers behind an NLB with no security group, whose listeners forward as given.
async fn control_plane(forwards: &[(u16, u16, bool)]) -> (Sandbox, Vpc) {
    let sandbox = Sandbox::without_cluster().await;
    let vpc = sandbox.add_vpc().await;
    let open = vpc
        .security_group("servers", &[("tcp/6443-9346", RANGE)])
        .await;
    vpc.add_nodes(Nodes {
        name: "servers",
        is_servers: true,
        groups: &[&open],
        ..Nodes::default()
    })
    .await;
    let nlb = vpc.add_front(internal_nlb("edge-rke2-cp")).await;
    for &(port, target_port, is_attached) in forwards {
        let targets = vpc
            .forward(&nlb, port, target_port, is_attached.then_some("servers"))
            .await;
        vpc.preserve_clients(&targets, false).await;
    }
    (sandbox, vpc)
}

#[tokio::test]
async fn a_control_plane_port_is_judged_from_its_listener_to_its_target() {
    let supervisor = "error control-plane-detached servers/9345";
    let cases: [(&[_], &[_]); 3] = [
        (&[(6443, 6443, true), (9346, 9345, true)], &[supervisor]),
        (&[(6443, 6443, true), (9346, 9345, false)], &[supervisor]),
        (
            &[(6443, 9345, true), (9345, 6443, true)],
            &["error control-plane-detached servers/6443", supervisor],
        ),
    ];
    for (forwards, expected) in cases {
        let (sandbox, _vpc) = control_plane(forwards).await;
        assert_finds_and_fixes(&sandbox, &sandbox.network(), expected).await;
    }

    let (sandbox, _vpc) = control_plane(&[(6443, 6443, true), (9345, 9346, true)]).await;
    let found = assert_finds(&sandbox, &sandbox.network(), &[supervisor]).await;
    assert!(
        found
            .fix("control-plane-detached")
            .contains("point the listener at it")
    );
}
