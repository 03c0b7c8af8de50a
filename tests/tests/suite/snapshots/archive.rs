//! The archive, and the old object versions that are copied to it.

use drover_tests::backups::{self, TOKEN_HASH, unzip, zipped};
use drover_tests::{Fault, Sandbox};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Buckets, NONE, UNVERSIONED, VERSIONED, run, taken_at};

#[tokio::test]
async fn a_snapshot_that_rke2_deleted_is_archived_from_its_old_version_and_can_be_restored() {
    let buckets = Buckets::with_cluster_and_hourly(4, VERSIONED).await;
    let order = json!({"metadata": {"generateName": "order-"}, "data": {"item": "one saddle"}});
    let config_maps = "/api/v1/namespaces/shop/configmaps";
    let order = buckets.sandbox.create(config_maps, order).await;
    let plain = backups::save(&buckets.sandbox.plane.etcd_url).await;
    let key = buckets.key(72) + ".zip";
    let sidecar = buckets.sidecar(72) + ".zip";
    buckets
        .rke2
        .upload(&key, &zipped("db", [&*plain]), &[])
        .await;
    buckets.rke2.upload(&sidecar, b"{}", &[]).await;
    buckets.rke2.delete(&key).await;
    buckets.rke2.delete(&sidecar).await;
    let function = buckets
        .function_with_archive("last=1 daily=9")
        .set("DROVER_PURGE_AFTER", "0s");

    assert_eq!(run(&function).await.codes(), NONE);

    // The newest stays. So may the oldest, and yesterday's last if the four hours span midnight.
    let day_of = |hours_ago| {
        let name = buckets.name(hours_ago);
        let unix_time: u64 = name.rsplit('-').next().unwrap().parse().unwrap();
        unix_time / 86_400
    };
    let most = if day_of(0) == day_of(3) { 2 } else { 3 };
    let remaining = buckets.remaining().await;
    assert!(remaining.len() <= most, "{remaining:?}");
    assert!(remaining.contains(&0), "{remaining:?}");
    for version in buckets.rke2.versions().await {
        assert!(!version.contains(&buckets.name(72)));
    }
    assert_eq!(
        buckets.archive.get(&sidecar).await.text().await.unwrap(),
        "{}"
    );
    let copy = buckets.archive.get(&key).await;
    assert_eq!(copy.headers()["x-amz-meta-rke2-token-hash"], TOKEN_HASH);

    let snapshot = unzip(&copy.bytes().await.unwrap());
    let order_name = order["metadata"]["name"].as_str().unwrap();
    let etcd_key = format!("/registry/configmaps/shop/{order_name}");
    let restored = backups::restore_and_read(&snapshot, &etcd_key).await;
    assert!(restored.unwrap().contains("one saddle"));
}

#[tokio::test]
async fn copies_the_version_that_is_good_not_the_one_written_over_it() {
    let buckets = Buckets::with_hourly(1, VERSIONED).await;
    buckets.rke2.put(&buckets.key(0), b"junk", &[]).await;

    let invoked = run(&buckets.function_with_archive("last=1")).await;

    assert!(
        invoked
            .message("snapshot-corrupt")
            .contains("Another copy of it is good")
    );
    let copy = buckets.archive.get(&buckets.key(0)).await;
    assert_eq!(copy.bytes().await.unwrap(), backups::small().await);
}

#[tokio::test]
async fn deletes_from_both_buckets_and_purges_only_after_the_delay() {
    let buckets = Buckets::with_hourly(3, VERSIONED).await;
    run(&buckets.function_with_archive("last=3")).await;

    run(&buckets.function_with_archive("last=1")).await;
    run(&buckets.function_with_archive("last=1")).await;
    assert_eq!(buckets.remaining().await, [0]);
    assert_eq!(buckets.archived().await, [0]);
    assert_eq!(
        buckets.ages(buckets.archive.versions().await),
        [0, 1, 1, 2, 2]
    );

    run(&buckets
        .function_with_archive("last=1")
        .set("DROVER_PURGE_AFTER", "0s"))
    .await;
    for bucket in [&buckets.rke2, &buckets.archive] {
        assert_eq!(
            bucket.versions().await,
            [buckets.sidecar(0), buckets.key(0)]
        );
    }
}

#[tokio::test]
async fn with_no_archive_an_old_version_that_the_policy_keeps_is_never_purged() {
    let buckets = Buckets::with_hourly(3, VERSIONED).await;
    buckets.rke2.delete(&buckets.key(1)).await;
    buckets.rke2.delete(&buckets.key(2)).await;

    run(&buckets.function("last=2").set("DROVER_PURGE_AFTER", "0s")).await;

    assert_eq!(buckets.ages(buckets.rke2.versions().await), [0, 1, 1]);
}

/// Asserts that the byte ranges cover an object of this size with no gap and no overlap.
fn assert_covers(mut ranges: Vec<(u64, u64)>, size: u64) {
    ranges.sort();
    let mut next = 0;
    for (first, last) in ranges {
        assert_eq!(first, next);
        next = last + 1;
    }
    assert_eq!(next, size);
}

#[tokio::test]
async fn copies_more_than_five_gigabytes_in_parts_and_aborts_an_upload_that_fails() {
    let buckets = Buckets::with_hourly(2, VERSIONED).await;
    let wire = &buckets.sandbox.wire;
    let size = (6 << 30) + 32;
    buckets.sandbox.storage().huge = Some((buckets.name(0), size));

    wire.inject(Fault::DENY, |call| {
        call.is("UploadPartCopy") && call.mentions("partNumber=1&")
    });
    let failed = run(&buckets.function_with_archive("last=1")).await;
    assert_eq!(failed.codes(), ["call-failed", "pruning-held"]);
    assert_eq!(wire.calls_to("AbortMultipartUpload").len(), 1);
    assert_eq!(buckets.remaining().await, [0, 1]);

    wire.heal();
    buckets.sandbox.storage().ranges.clear();
    assert_eq!(
        run(&buckets.function_with_archive("last=1")).await.codes(),
        NONE
    );

    assert_covers(buckets.sandbox.storage().ranges.clone(), size);
    let copy = buckets.archive.get(&buckets.key(0)).await;
    assert_eq!(copy.headers()["x-amz-meta-rke2-token-hash"], TOKEN_HASH);
    assert_eq!(copy.bytes().await.unwrap(), backups::small().await);
    assert_eq!(buckets.remaining().await, [0]);
}

/// The planner's own test runs after every round of snapshots. Here the runs are a month apart, so
/// RKE2 has deleted most snapshots by then, and only their old versions are left.
#[tokio::test]
async fn old_versions_preserve_a_years_history_between_monthly_runs() {
    let sandbox = Sandbox::without_cluster().await;
    let rke2 = sandbox.add_bucket("rke2", VERSIONED).await;
    let archive = sandbox.add_bucket("archive", UNVERSIONED).await;
    let function = sandbox
        .snapshots(&rke2.url("etcd"))
        .set("DROVER_SNAPSHOT_ARCHIVE", &archive.url(""))
        .set("DROVER_SNAPSHOT_MAX_AGE", "10y")
        .set("DROVER_PURGE_AFTER", "0s")
        .timeout(300)
        .on_log(|_| {});
    let new_year: Timestamp = "2025-01-01T00:00Z".parse().unwrap();
    let days: Vec<_> = (0..365)
        .map(|day| new_year + SignedDuration::from_hours(day * 24))
        .collect();

    let snapshot = backups::small().await;
    let mut current_keys = Vec::new();
    for month in days.chunks(30) {
        rke2.play_rke2(month.iter().copied(), snapshot, &mut current_keys)
            .await;
        assert_eq!(run(&function).await.codes(), NONE);
    }

    let mut archived_days = Vec::new();
    let mut keys = archive.keys().await;
    keys.retain(|key| key.starts_with("etcd-snapshot-"));
    for key in keys {
        archived_days.push(taken_at(&key).strftime("%m-%d").to_string());
    }
    archived_days.sort();
    let expected = "07-31 08-31 09-30 10-31 11-30 12-14 12-21 12-25 12-26 12-27 12-28 12-29 12-30 12-30 12-30 12-31 12-31 12-31";
    assert_eq!(archived_days.join(" "), expected);
    assert_eq!(rke2.versions().await, rke2.keys().await);
}
