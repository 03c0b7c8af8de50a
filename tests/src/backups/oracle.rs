//! Compares what `drover-snapshots` reads from snapshots with what etcd itself does.

use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::snapshot::revision_of;
use super::{name, restore, save, zipped};
use crate::Sandbox;
use crate::etcd::{self, Build, EtcdServer};

/// Asserts that `list` gives etcd's revision and keys for each snapshot, zipped and not.
pub async fn assert_agrees_with_etcd(build: Build, snapshots: &[Vec<u8>]) {
    let sandbox = Sandbox::without_cluster().await;
    let bucket = sandbox.add_bucket("rke2", false).await;
    let now = Timestamp::now();

    let mut expected = Vec::new();
    for (age, snapshot) in (0..).zip(snapshots) {
        let key = name("a", now - SignedDuration::from_mins(age));
        bucket.upload(&key, snapshot, &[]).await;
        bucket
            .upload(&(key + ".zip"), &zipped("db", [&**snapshot]), &[])
            .await;
        expected.extend(vec![ask_etcd(build, snapshot).await; 2]);
    }
    let function = sandbox
        .snapshots(&bucket.url(""))
        .set("DROVER_KEEP", "last=unlimited");
    function.invoke(json!({})).await;

    let listed = function.invoke(json!({"action": "list"})).await;
    let entries = listed.report["details"]["snapshots"].as_array().unwrap();
    let found = entries.iter().map(|it| json!([it["revision"], it["keys"]]));
    assert_eq!(Vec::from_iter(found), expected);
}

async fn call(etcd: &EtcdServer, method: &str, request: Value) -> Value {
    etcd::call(&etcd.url, method, &request).await.unwrap()
}

async fn put(etcd: &EtcdServer, key: &str, length: usize) -> Value {
    let value = BASE64_STANDARD.encode(vec![b'x'; length]);
    let request = json!({"key": BASE64_STANDARD.encode(key), "value": value});
    call(etcd, "kv/put", request).await["header"]["revision"].clone()
}

/// The revision and the number of keys that etcd gives for a snapshot.
pub async fn ask_etcd(build: Build, snapshot: &[u8]) -> Value {
    let restored = restore(build, snapshot, &[])
        .await
        .expect("etcd restores it");
    let every_key = json!({"key": "AA==", "range_end": "AA==", "count_only": true});
    let range = call(&restored.etcd, "kv/range", every_key).await;
    let keys: u64 = range["count"].as_str().map_or(0, |it| it.parse().unwrap());
    json!([revision_of(build, snapshot).await, keys])
}

/// Snapshots of an empty etcd, and of one that has been written, deleted from, compacted and
/// defragmented.
pub async fn snapshots_through_a_life(build: Build) -> Vec<Vec<u8>> {
    let etcd = EtcdServer::start_ready(build, "data").await;
    let mut snapshots = vec![save(&etcd.url).await];

    for number in 0..450 {
        put(&etcd, &format!("/{}", number % 300), number * number % 9000).await;
    }
    put(&etcd, "/large", 1 << 20).await;
    snapshots.push(save(&etcd.url).await);

    let range =
        json!({"key": BASE64_STANDARD.encode("/1"), "range_end": BASE64_STANDARD.encode("/3")});
    call(&etcd, "kv/deleterange", range).await;
    let revision = put(&etcd, "/100", 5).await;
    snapshots.push(save(&etcd.url).await);

    call(
        &etcd,
        "kv/compaction",
        json!({"revision": revision, "physical": true}),
    )
    .await;
    snapshots.push(save(&etcd.url).await);

    call(&etcd, "maintenance/defragment", json!({})).await;
    snapshots.push(save(&etcd.url).await);
    snapshots
}
