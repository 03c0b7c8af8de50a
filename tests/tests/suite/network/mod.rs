//! `drover-network`, through its built binary. Fixes are run as printed, by a shell and the real
//! AWS CLI.

mod control_plane;
mod correct_layouts;
mod listeners;
mod load_balancers;
mod nodes;
mod reported_cases;
mod rules;
mod unknown;
mod zones;

use drover_tests::aws::vpc::{Front, Nodes, Vpc};
use drover_tests::{Invoked, Lambda, Sandbox};
use serde_json::json;

/// An empty list to compare with.
const NONE: [&str; 0] = [];

/// A sandbox with a VPC whose control plane is set up correctly.
async fn sandbox_with_vpc() -> (Sandbox, Vpc) {
    let sandbox = Sandbox::without_cluster().await;
    let vpc = sandbox.add_vpc().await;
    vpc.add_control_plane().await;
    (sandbox, vpc)
}

/// The Auto Scaling group `agents` in the private subnets, with these security groups besides the
/// cluster's.
fn agents<'a>(groups: &'a [&'a str]) -> Nodes<'a> {
    Nodes {
        name: "agents",
        groups,
        ..Nodes::default()
    }
}

/// An internet-facing NLB with no security group.
fn public_nlb(name: &str) -> Front<'_> {
    Front {
        name,
        ..Front::default()
    }
}

/// An internal NLB with no security group.
fn internal_nlb(name: &str) -> Front<'_> {
    Front {
        is_internal: true,
        ..public_nlb(name)
    }
}

/// An internet-facing ALB with this security group.
fn public_alb<'a>(name: &'a str, security_group: &'a str) -> Front<'a> {
    Front {
        name,
        is_alb: true,
        group: Some(security_group),
        ..Front::default()
    }
}

/// Runs an audit, and asserts that it writes nothing.
async fn audit(sandbox: &Sandbox, lambda: &Lambda) -> Invoked {
    sandbox.wire.forget_calls();
    let invoked = lambda.invoke(json!({})).await;
    assert_eq!(sandbox.wire.writes(), NONE);
    invoked
}

/// Asserts that an audit gives exactly these findings, and returns it.
async fn assert_finds(sandbox: &Sandbox, lambda: &Lambda, expected: &[&str]) -> Invoked {
    let found = audit(sandbox, lambda).await;
    assert_eq!(found.verdicts(), expected);
    found
}

/// Asserts that an audit gives exactly these findings, and none once their fixes have been run.
/// Returns the first audit.
async fn assert_finds_and_fixes(sandbox: &Sandbox, lambda: &Lambda, expected: &[&str]) -> Invoked {
    let found = assert_finds(sandbox, lambda, expected).await;
    sandbox.shell(&fix_script(&found), &[]).await;
    assert_finds(sandbox, lambda, &NONE).await;
    found
}

/// The fixes of all the findings. A line that several of them share is kept only once.
fn fix_script(found: &Invoked) -> String {
    let mut lines: Vec<String> = Vec::new();
    for code in found.codes() {
        for line in found.fix(code).lines() {
            if !lines.iter().any(|kept| kept == line) {
                lines.push(line.into());
            }
        }
    }
    lines.join("\n")
}
