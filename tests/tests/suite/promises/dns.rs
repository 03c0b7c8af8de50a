//! `drover-dns` takes the records that a release wrote as its own.

use drover_tests::aws::REGION;
use drover_tests::{AGENTS, Lambda, Sandbox};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::NONE;
use super::release::{Release, aged, fill, items, pairs, releases, text};

/// These are on either side of the default `DROVER_DNS_REMOVE_AFTER`.
const BEFORE_REMOVAL: SignedDuration = SignedDuration::from_mins(50);
const AFTER_REMOVAL: SignedDuration = SignedDuration::from_mins(70);

/// A zone as the release left it, and today's function with the same settings.
struct Zone {
    id: String,
    dns: Lambda,
    /// The names that nothing asked for any more, and that the release had not removed yet.
    unwanted: Vec<String>,
}

async fn load(release: &Release, age: SignedDuration) -> (Sandbox, Vec<Zone>) {
    let sandbox = Sandbox::without_cluster().await;
    let recorded = aged(&release.json("stored/dns.json"), age);
    let mut fixture = fill(&recorded, "account", &sandbox.aws.id);

    for balancer in items(&recorded["load_balancers"]) {
        let name = text(&balancer["name"]);
        let host = sandbox
            .add_balancer(name, "network", "internet-facing")
            .await
            .host;
        if balancer["dual_stack"] == true {
            sandbox.balancing().dual_stack.push(name.into());
        }
        fixture = fill(&fixture, &format!("host of {name}"), &host);
    }
    for address in items(&recorded["group_addresses"]) {
        sandbox.put_in_service(sandbox.run_instance(AGENTS, Some(text(address))).await);
    }

    let mut zones = Vec::new();
    for zone in items(&fixture["zones"]) {
        zones.push(load_zone(&sandbox, zone).await);
    }
    sandbox.wire.forget_calls();
    (sandbox, zones)
}

async fn load_zone(sandbox: &Sandbox, zone: &Value) -> Zone {
    let id = text(&zone["id"]);
    sandbox.zones().add(id, text(&zone["name"]));
    create_records(sandbox, id, items(&zone["records"])).await;

    let mut dns = sandbox.dns(id);
    for (name, value) in pairs(&zone["variables"]) {
        dns = dns.set(name, value);
    }
    let unwanted = serde_json::from_value(zone["unwanted"].clone()).unwrap();
    Zone {
        id: id.into(),
        dns,
        unwanted,
    }
}

/// Writes through the sandbox's Route53 API, since it lets no function delete a record that came
/// another way.
async fn create_records(sandbox: &Sandbox, zone: &str, records: &[Value]) {
    let mut batch = String::new();
    for record in records {
        batch += &format!("<Change><Action>CREATE</Action>{}</Change>", to_xml(record));
    }

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = format!("{}/2013-04-01/hostedzone/{zone}/rrset", sandbox.aws_url);
    let signature =
        format!("AWS4-HMAC-SHA256 Credential=sandbox/20260101/{REGION}/route53/aws4_request");
    let response = client
        .post(url)
        .header("authorization", signature)
        .body(batch)
        .send()
        .await
        .unwrap();
    assert!(
        response.status().is_success(),
        "{:?}",
        response.text().await
    );
}

/// The fixture's keys are the names of Route53's elements.
fn to_xml(value: &Value) -> String {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| format!("<{name}>{}</{name}>", to_xml(field)))
            .collect(),
        Value::Array(values) => values
            .iter()
            .map(|value| to_xml(&json!({"ResourceRecord": {"Value": value}})))
            .collect(),
        _ => text(value).replace('"', "&quot;"),
    }
}

impl Zone {
    /// The names in `DROVER_RECORDS`.
    fn wanted(&self) -> Vec<&str> {
        let entries = self.dns.env["DROVER_RECORDS"].split(' ');
        entries
            .map(|entry| entry.split_once('=').unwrap().0)
            .collect()
    }

    fn target(&self, sandbox: &Sandbox, name: &str) -> Option<String> {
        let zones = sandbox.zones();
        zones
            .get(&self.id, name, "A")
            .or(zones.get(&self.id, name, "CNAME"))
    }
}

#[tokio::test]
async fn changes_nothing_in_a_releases_records_until_their_names_are_moved() {
    for release in releases() {
        let (sandbox, zones) = load(&release, BEFORE_REMOVAL).await;
        for zone in &zones {
            assert_eq!(zone.dns.invoke(json!({})).await.codes(), NONE);
            assert_eq!(sandbox.wire.writes(), NONE);
        }

        let next = sandbox
            .add_balancer("next", "network", "internet-facing")
            .await;
        for zone in &zones {
            let entries: Vec<_> = zone
                .wanted()
                .iter()
                .map(|name| format!("{name}=next"))
                .collect();
            let moved = zone
                .dns
                .set("DROVER_RECORDS", &entries.join(" "))
                .invoke(json!({}))
                .await;

            assert_eq!(moved.codes(), NONE);
            for name in zone.wanted() {
                assert_eq!(
                    zone.target(&sandbox, name).as_ref(),
                    Some(&next.host),
                    "{name}"
                );
            }
        }
    }
}

#[tokio::test]
async fn finishes_the_removals_that_a_release_began_and_can_remove_all_its_records() {
    for release in releases() {
        let (sandbox, zones) = load(&release, AFTER_REMOVAL).await;
        assert!(zones.iter().any(|zone| !zone.unwanted.is_empty()));
        for zone in &zones {
            assert_eq!(zone.dns.invoke(json!({})).await.codes(), NONE);
            for name in &zone.unwanted {
                assert_eq!(zone.target(&sandbox, name), None, "{name}");
            }
            for name in zone.wanted() {
                assert!(zone.target(&sandbox, name).is_some(), "{name}");
            }

            assert_eq!(
                zone.dns
                    .invoke(json!({"action": "uninstall"}))
                    .await
                    .codes(),
                NONE
            );
            assert_eq!(sandbox.zones().written(&zone.id), NONE);
        }
    }
}
