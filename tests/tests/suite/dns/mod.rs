//! `drover-dns`, through its built binary. The sandbox fails any of these tests if the function
//! deletes a record that someone else wrote.

mod failures;
mod ignored_findings;
mod ownership;
mod publishing;
mod removal_limit;
mod tag_events;
mod tags;
mod uninstall;

use drover_tests::aws::balancing::Balancer;
use drover_tests::{CLUSTER, Invoked, Lambda, Sandbox};
use serde_json::json;

/// An empty list to compare with.
const NONE: [&str; 0] = [];
const ZONE: &str = "ZPUBLIC";
const APP: &str = "app.example.com";

/// A sandbox with the public zone `example.com` and the internet-facing NLB `nlb`.
async fn sandbox_with_nlb() -> (Sandbox, Balancer) {
    let sandbox = Sandbox::without_cluster().await;
    sandbox.zones().add(ZONE, "example.com");
    let nlb = sandbox
        .add_balancer("nlb", "network", "internet-facing")
        .await;
    (sandbox, nlb)
}

/// The function with this `DROVER_RECORDS`. It removes a name in the run after the one that notes
/// the name as unwanted.
fn dns_with_records(sandbox: &Sandbox, records: &str) -> Lambda {
    sandbox
        .dns(ZONE)
        .set("DROVER_RECORDS", records)
        .set("DROVER_DNS_REMOVE_AFTER", "0s")
}

/// Invokes the function as its schedule would.
async fn run(lambda: &Lambda) -> Invoked {
    lambda.invoke(json!({})).await
}

/// Adds an NLB whose tags ask for these DNS names for the cluster.
async fn add_tagged_nlb(sandbox: &Sandbox, name: &str, names: &str) -> Balancer {
    let balancer = sandbox
        .add_balancer(name, "network", "internet-facing")
        .await;
    sandbox
        .tag_balancer(&balancer, "drover:cluster", CLUSTER)
        .await;
    sandbox.tag_balancer(&balancer, "drover:dns", names).await;
    balancer
}

/// Adds an internet-facing ALB that has IPv6 addresses too.
async fn add_dual_stack_alb(sandbox: &Sandbox, name: &str) -> Balancer {
    let alb = sandbox
        .add_balancer(name, "application", "internet-facing")
        .await;
    sandbox.balancing().dual_stack.push(name.into());
    alb
}

/// What the name's A record in the public zone holds, or an empty string if there is none.
fn a_record(sandbox: &Sandbox, name: &str) -> String {
    record(sandbox, name, "A").unwrap_or_default()
}

/// What a record in the public zone holds.
fn record(sandbox: &Sandbox, name: &str, record_type: &str) -> Option<String> {
    sandbox.zones().get(ZONE, name, record_type)
}

/// Writes a record to the public zone, as someone other than Drover.
fn write_foreign(sandbox: &Sandbox, name: &str, record_type: &str, value: &str) {
    sandbox.zones().write(ZONE, name, record_type, value);
}
