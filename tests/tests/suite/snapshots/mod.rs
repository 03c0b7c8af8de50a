//! `drover-snapshots`, through its built binary, with real snapshots.

mod archive;
mod contents;
mod disasters;
mod failures;
mod manual;
mod pruning;
mod restic;
mod untrusted_uploads;
mod verification;

use drover_tests::backups::{self, Bucket, Database};
use drover_tests::{Invoked, Lambda, Sandbox};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// An empty list to compare with.
const NONE: [&str; 0] = [];

/// The second argument of [`Buckets::with_hourly`] and `add_bucket`.
const VERSIONED: bool = true;
const UNVERSIONED: bool = false;

/// RKE2's bucket with its snapshots in `etcd/`, and an archive. A snapshot is identified by its age
/// in hours.
struct Buckets {
    sandbox: Sandbox,
    rke2: Bucket,
    archive: Bucket,
    now: Timestamp,
}

impl Buckets {
    /// Uploads a snapshot and its sidecar for each of the last `hours` hours.
    async fn with_hourly(hours: i64, is_versioned: bool) -> Self {
        Self::in_sandbox(Sandbox::without_cluster().await, hours, is_versioned).await
    }

    /// Like [`Self::with_hourly`], beside a cluster whose etcd a test can take a snapshot of.
    async fn with_cluster_and_hourly(hours: i64, is_versioned: bool) -> Self {
        Self::in_sandbox(Sandbox::start().await, hours, is_versioned).await
    }

    async fn in_sandbox(sandbox: Sandbox, hours: i64, is_versioned: bool) -> Self {
        let rke2 = sandbox.add_bucket("rke2", is_versioned).await;
        let archive = sandbox.add_bucket("archive", is_versioned).await;
        let buckets = Self {
            sandbox,
            rke2,
            archive,
            now: Timestamp::now(),
        };

        for age in 0..hours {
            buckets.upload(age, &[]).await;
            let sidecar = buckets.sidecar(age);
            buckets
                .rke2
                .upload(&sidecar, br#"{"spec": "x"}"#, &[])
                .await;
        }
        buckets
    }

    /// Uploads a good snapshot of this age to RKE2's bucket, with no sidecar.
    async fn upload(&self, age: i64, headers: &[(&str, &str)]) {
        let snapshot = backups::small().await;
        self.rke2.upload(&self.key(age), snapshot, headers).await;
    }

    /// Uploads a snapshot of this age, from the cluster with this UID and this many keys.
    async fn upload_database(&self, age: i64, cluster_uid: &str, keys: u64) {
        let snapshot = Database { cluster_uid, keys }.snapshot();
        self.rke2.upload(&self.key(age), &snapshot, &[]).await;
    }

    /// The file name of the snapshot that is so many hours old.
    fn name(&self, age: i64) -> String {
        backups::name("ip-10-0-1-7", self.now - SignedDuration::from_hours(age))
    }

    fn key(&self, age: i64) -> String {
        format!("etcd/{}", self.name(age))
    }

    /// The key of the metadata file that RKE2 stores beside a snapshot.
    fn sidecar(&self, age: i64) -> String {
        format!("etcd/.metadata/{}", self.name(age))
    }

    /// The function with this retention policy and no archive.
    fn function(&self, keep: &str) -> Lambda {
        self.sandbox
            .snapshots(&self.rke2.url("etcd"))
            .set("DROVER_KEEP", keep)
    }

    /// The function with this retention policy and the archive.
    fn function_with_archive(&self, keep: &str) -> Lambda {
        self.function(keep)
            .set("DROVER_SNAPSHOT_ARCHIVE", &self.archive.url("etcd/"))
    }

    /// The ages of the snapshots among `keys`, youngest first.
    fn ages(&self, keys: Vec<String>) -> Vec<i64> {
        let mut ages = Vec::new();
        for key in keys {
            if key.starts_with("etcd/etcd-snapshot-") {
                let seconds = self.now.as_second() - taken_at(&key).as_second();
                ages.push(seconds / 3600);
            }
        }
        ages.sort();
        ages
    }

    /// The ages of the snapshots that are left in RKE2's bucket.
    async fn remaining(&self) -> Vec<i64> {
        self.ages(self.rke2.keys().await)
    }

    /// The ages of the snapshots in the archive.
    async fn archived(&self) -> Vec<i64> {
        self.ages(self.archive.keys().await)
    }
}

/// The time at the end of a snapshot's key.
fn taken_at(key: &str) -> Timestamp {
    let seconds = key.trim_end_matches(".zip").rsplit('-').next().unwrap();
    Timestamp::from_second(seconds.parse().unwrap()).unwrap()
}

/// Invokes the function as its schedule would.
async fn run(lambda: &Lambda) -> Invoked {
    lambda.invoke(json!({})).await
}

/// The snapshots that `list` reports, newest first.
async fn list(function: &Lambda) -> Vec<Value> {
    let listed = function.invoke(json!({"action": "list"})).await;
    let snapshots = &listed.report["details"]["snapshots"];
    snapshots.as_array().unwrap().clone()
}

/// The downloads of snapshots and their sidecars since the wire last forgot its calls.
fn downloads(sandbox: &Sandbox) -> usize {
    let calls = sandbox.wire.calls_to("GetObject");
    calls
        .iter()
        .filter(|it| it.mentions("etcd-snapshot-"))
        .count()
}
