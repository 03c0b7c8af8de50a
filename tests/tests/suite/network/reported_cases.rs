//! Cases that people have asked about in public forums.

use std::io::Write;

use base64::prelude::*;
use drover_tests::Sandbox;
use drover_tests::aws::vpc::{Nodes, RANGE, Vpc, WORLD};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{
    NONE, agents, assert_finds, assert_finds_and_fixes, audit, public_alb, public_nlb,
    sandbox_with_vpc,
};

#[tokio::test]
async fn private_nodes_reach_their_public_alb_on_80_but_not_on_443() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let alb_rules = [
        ("tcp/80", WORLD),
        ("tcp/443", RANGE),
        ("tcp/443", &vpc.cluster_group),
    ];
    let alb_group = vpc.security_group("alb", &alb_rules).await;
    let agent_group = vpc
        .security_group("agents", &[("tcp/80", &alb_group)])
        .await;
    let hosts = vpc.add_nodes(agents(&[&agent_group])).await;
    let alb = vpc.add_front(public_alb("rancher", &alb_group)).await;
    for port in [80, 443] {
        // The node is registered by hand, as in Rancher's guide.
        vpc.forward(&alb, port, 80, None).await;
        let target_group = format!("rancher-{port}");
        sandbox
            .balancing()
            .register(&target_group, &hosts[0].id, None);
    }

    let expected = ["error nodes-cannot-reach-lb rancher/tcp/443"];
    let found = assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected).await;

    let message = found.message("nodes-cannot-reach-lb");
    assert!(message.contains("They can on tcp/80"), "{message}");
    assert!(
        message.contains(&format!("in from {}.", vpc.nat_address)),
        "{message}"
    );
}

#[tokio::test]
async fn nodes_that_admit_only_an_nlbs_addresses_are_healthy_but_block_its_clients() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let agent_group = vpc.security_group("agents", &[]).await;
    vpc.add_nodes(agents(&[&agent_group])).await;
    let nlb = vpc.add_front(public_nlb("app")).await;
    let target_group = vpc.forward(&nlb, 443, 443, Some("agents")).await;

    vpc.preserve_clients(&target_group, false).await;
    let expected = ["error lb-cannot-reach-nodes app/app-443"];
    let found = assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected).await;
    assert_eq!(found.fix("lb-cannot-reach-nodes").matches("/32").count(), 2);

    vpc.preserve_clients(&target_group, true).await;
    let expected = [
        "error lb-cannot-reach-nodes app/app-443",
        "warning nodes-cannot-reach-lb app/tcp/443",
    ];
    let found = assert_finds(&sandbox, &sandbox.network(), &expected).await;
    let message = found.message("lb-cannot-reach-nodes");
    assert!(message.contains("admit none of those clients"));

    let fix = found.fix("lb-cannot-reach-nodes");
    sandbox.shell(&fix, &[]).await;
    assert_finds(&sandbox, &sandbox.network(), &NONE).await;
}

#[tokio::test]
async fn rancher_connects_to_public_addresses_and_the_rule_admits_the_vpc_or_an_earlier_rancher() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let rancher_group = vpc.security_group("rancher", &[]).await;
    let rancher = vpc
        .run_instance("", &vpc.public[0], &[&rancher_group], true)
        .await;
    let describe = format!("DescribeInstances InstanceId.1={}", rancher.id);
    let public_address = vpc.ec2(&describe, "ipAddress").await;

    for traffic in ["tcp/22", "tcp/6443"] {
        vpc.rule("Authorize", &vpc.cluster_group, traffic, RANGE)
            .await;
    }
    let earlier_rancher = [("tcp/22", "203.0.113.99/32")];
    let agent_group = vpc.security_group("agents", &earlier_rancher).await;
    let groups = [agent_group.as_str()];
    let public_agents = Nodes {
        subnets: &vpc.public,
        is_public: true,
        ..agents(&groups)
    };
    vpc.add_nodes(public_agents).await;

    let expected = ["error manager-cannot-reach-nodes agents/tcp/22"];
    for address in [&public_address, &rancher.ip] {
        let by_address = sandbox.network().set("DROVER_MANAGER", address);
        assert_finds(&sandbox, &by_address, &expected).await;
    }
    let by_id = sandbox.network().set("DROVER_MANAGER", &rancher.id);
    let found = assert_finds_and_fixes(&sandbox, &by_id, &expected).await;

    let message = found.message("manager-cannot-reach-nodes");
    assert!(message.contains(&format!("in from {public_address}.")));
    let fix = found.fix("manager-cannot-reach-nodes");
    assert!(fix.contains("use-private-address"));
}

#[tokio::test]
async fn nodes_in_a_public_subnet_with_no_public_address_have_no_egress() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    let name = "-agents; $(touch x) 'q'";
    let nodes = Nodes {
        name,
        subnets: &vpc.public,
        ..Nodes::default()
    };
    let hosts = vpc.add_nodes(nodes).await;

    let expected = format!("error no-egress {name}");
    let found = assert_finds(&sandbox, &sandbox.network(), &[&expected]).await;
    assert!(found.message("no-egress").contains("has no public address"));

    // A fix that did not quote the group's name would create the file `x`.
    let output = sandbox.shell(&(found.fix("no-egress") + "ls"), &[]).await;
    assert!(!output.contains('x'));

    let found = audit(&sandbox, &sandbox.network()).await;
    assert!(found.fix("no-egress").starts_with("# Then replace"));
    for host in &hosts {
        let terminate = format!("TerminateInstances InstanceId.1={}", host.id);
        vpc.ec2(&terminate, "").await;
    }
    assert_finds(&sandbox, &sandbox.network(), &NONE).await;
}

const CLOUD_CONFIG: &str = "#cloud-config\nwrite_files:\n  - {path: /token, content: s3cret}\n";

/// Adds four groups, each named for the form of its user data. cloud-init can read only `gzipped`
/// and `multipart`.
async fn add_groups_with_user_data(vpc: &Vpc) {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(CLOUD_CONFIG.as_bytes()).unwrap();
    let multipart = format!(
        "Content-Type: multipart/mixed; boundary=B\r\n\r\n--B\r\n\r\n{CLOUD_CONFIG}--B--\r\n"
    );
    let groups = [
        ("folded", CLOUD_CONFIG.replace('\n', " ").into_bytes()),
        ("gzipped", gzip.finish().unwrap()),
        ("multipart", multipart.into_bytes()),
        ("twice", BASE64_STANDARD.encode(CLOUD_CONFIG).into_bytes()),
    ];
    for (name, user_data) in &groups {
        let nodes = Nodes {
            name,
            user_data,
            ..Nodes::default()
        };
        vpc.add_nodes(nodes).await;
    }
}

#[tokio::test]
async fn user_data_that_was_encoded_twice_or_folded_is_found_and_never_shown() {
    let (sandbox, vpc) = sandbox_with_vpc().await;
    add_groups_with_user_data(&vpc).await;
    let follow_default_version = "export AWS_DEFAULT_REGION=eu-west-1
        id=$(aws autoscaling describe-auto-scaling-groups --auto-scaling-group-names twice --output text \
            --query 'AutoScalingGroups[0].LaunchTemplate.LaunchTemplateId')
        aws autoscaling update-auto-scaling-group --auto-scaling-group-name twice \
            --launch-template LaunchTemplateId=$id,'Version=$Default'";
    sandbox.shell(follow_default_version, &[]).await;
    let lambda = sandbox.network();

    let found = audit(&sandbox, &lambda).await;

    // A subject is the group's name, then a slash and the launch template's id.
    let mut without_ids = Vec::new();
    for finding in found.verdicts() {
        without_ids.push(finding.split('/').next().unwrap().to_string());
    }
    assert_eq!(
        without_ids,
        [
            "error user-data-unreadable folded",
            "error user-data-unreadable twice"
        ]
    );
    let fix = found.fix("user-data-unreadable");
    assert_eq!(fix.matches("modify-launch-template").count(), 1);
    assert!(!format!("{:?}", lambda.logs()).contains("s3cret"));

    sandbox
        .shell(&fix, &[("user-data.txt", CLOUD_CONFIG)])
        .await;
    assert_finds(&sandbox, &lambda, &NONE).await;
    for finding in lambda.findings("user-data-unreadable") {
        let subject = finding["subject"].as_str().unwrap();
        let template = subject.split('/').nth(1).unwrap();
        let describe = format!(
            "DescribeLaunchTemplateVersions LaunchTemplateId={template} LaunchTemplateVersion.1=2"
        );
        let user_data = vpc.ec2(&describe, "userData").await;
        assert_eq!(user_data, BASE64_STANDARD.encode(CLOUD_CONFIG));
    }
}

#[tokio::test]
async fn a_stock_layout_gives_hairpin_and_nothing_false() {
    let sandbox = Sandbox::without_cluster().await;
    let vpc = sandbox.add_vpc().await;
    vpc.add_stock_control_plane().await;
    let agent_group = vpc.security_group("pool", &[]).await;
    vpc.add_nodes(agents(&[&agent_group])).await;

    let expected = ["warning hairpin edge-rke2-cp"];
    assert_finds_and_fixes(&sandbox, &sandbox.network(), &expected).await;
}
