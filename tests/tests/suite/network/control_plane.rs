//! Findings about the control plane's load balancer, each with its fix.

use drover_tests::aws::vpc::{Front, Nodes, RANGE, Vpc};
use drover_tests::{Host, Sandbox};

use super::{
    agents, assert_finds, assert_finds_and_fixes, audit, internal_nlb, public_nlb, sandbox_with_vpc,
};

/// A sandbox with servers that admit the whole VPC, and no load balancer.
async fn servers_without_load_balancer() -> (Sandbox, Vpc, Vec<Host>) {
    let sandbox = Sandbox::without_cluster().await;
    let vpc = sandbox.add_vpc().await;
    vpc.rule("Authorize", &vpc.cluster_group, "all", RANGE)
        .await;
    let servers = Nodes {
        name: "servers",
        is_servers: true,
        ..Nodes::default()
    };
    let servers = vpc.add_nodes(servers).await;
    (sandbox, vpc, servers)
}

/// `Authorize`s or `Revoke`s an egress rule of the cluster's security group.
async fn change_egress(vpc: &Vpc, verb: &str, traffic: &str, range: &str) {
    let mut call = format!("{verb}SecurityGroupEgress GroupId={}", vpc.cluster_group);
    for field in traffic.split(' ') {
        call += &format!(" IpPermissions.1.{field}");
    }
    call += &format!(" IpPermissions.1.IpRanges.1.CidrIp={range}");
    vpc.ec2(&call, "").await;
}

#[tokio::test]
async fn nodes_whose_egress_rules_block_their_public_control_plane() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let nat = format!("{}/32", vpc.nat_address);
    let nlb_group = vpc.security_group("nlb", &[("tcp/9345", &nat)]).await;
    vpc.rule("Authorize", &vpc.cluster_group, "tcp/9345", &nlb_group)
        .await;
    let with_group = Front {
        group: Some(&nlb_group),
        ..public_nlb("join")
    };
    let nlb = vpc.add_front(with_group).await;
    vpc.forward(&nlb, 9345, 9345, Some("servers")).await;
    vpc.add_nodes(agents(&[])).await;

    let https = "IpProtocol=tcp FromPort=443 ToPort=443";
    change_egress(&vpc, "Revoke", "IpProtocol=-1", "0.0.0.0/0").await;
    change_egress(&vpc, "Authorize", "IpProtocol=-1", "10.0.0.0/16").await;
    change_egress(&vpc, "Authorize", https, "0.0.0.0/0").await;

    let expected = ["error nodes-cannot-reach-lb join/tcp/9345"];
    assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected).await;
}

#[tokio::test]
async fn servers_that_are_not_behind_both_ports() {
    let (sandbox, vpc, _) = servers_without_load_balancer().await;

    // No command is offered while the only load balancer may be another cluster's.
    let other = vpc.add_front(internal_nlb("another-rke2-cp")).await;
    vpc.forward(&other, 9345, 9345, None).await;
    let found = audit(&sandbox, &sandbox.network()).await;
    assert_eq!(found.codes(), ["control-plane-detached"; 2]);
    assert!(!found.fix("control-plane-detached").contains("aws "));

    let nlb = vpc.add_front(internal_nlb("cp")).await;
    for (port, attached_to) in [(6443, Some("servers")), (9345, None)] {
        let target_group = vpc.forward(&nlb, port, port, attached_to).await;
        vpc.preserve_clients(&target_group, false).await;
    }
    let expected = ["error control-plane-detached servers/9345"];
    assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected).await;
}

#[tokio::test]
async fn servers_that_were_registered_by_hand_or_have_no_listener() {
    let (sandbox, vpc, servers) = servers_without_load_balancer().await;
    let nlb = vpc.add_front(internal_nlb("cp")).await;
    let unattached = vpc.forward(&nlb, 6443, 6443, None).await;
    vpc.preserve_clients(&unattached, false).await;
    for server in &servers {
        sandbox.balancing().register("cp-6443", &server.id, None);
    }

    let params = [("Protocol", "TCP"), ("VpcId", &vpc.id)];
    let without_listener = sandbox
        .add_target_group_with("cp-9345", 9345, &params)
        .await;
    vpc.preserve_clients(&without_listener, false).await;
    sandbox.attach("servers", &without_listener).await;

    let expected = [
        "error control-plane-detached servers/9345",
        "warning control-plane-detached servers/6443",
    ];
    let found = assert_finds(&sandbox, &sandbox.network(), &expected).await;

    // The fix takes two rounds. Until the group is attached on one port, nothing says which load
    // balancer the other port belongs on.
    let fix = found.fix("control-plane-detached");
    sandbox.shell(&fix, &[]).await;
    assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected[..1]).await;
}
