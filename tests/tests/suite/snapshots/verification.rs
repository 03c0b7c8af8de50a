//! Corrupt snapshots, and good ones that must not be taken for corrupt.

use drover_tests::backups::{self, zipped};
use reqwest::Method;

use super::{Buckets, NONE, UNVERSIONED, downloads, run};

fn with_flipped_bit(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 4;
    bytes
}

#[tokio::test]
async fn detects_truncated_empty_and_altered_snapshots_zipped_or_not_and_keeps_good_ones_instead() {
    let buckets = Buckets::with_cluster_and_hourly(0, UNVERSIONED).await;
    let plain = backups::save(&buckets.sandbox.plane.etcd_url).await;
    let zip = zipped("db", [&*plain]);
    // The nine newest are corrupt, and the three oldest are good.
    let uploads = [
        ("", plain[..plain.len() - 32].to_vec()),
        ("", plain[..4096 + 32].to_vec()),
        ("", Vec::new()),
        ("", with_flipped_bit(&plain)),
        (".zip", zip[..zip.len() / 2].to_vec()),
        (".zip", zip[..zip.len() - 9].to_vec()),
        (".zip", Vec::new()),
        (".zip", with_flipped_bit(&zip)),
        (".zip", zipped("db", [&*with_flipped_bit(&plain)])),
        (".zip", zip),
        ("", plain.clone()),
        ("", plain.clone()),
    ];
    for (age, (suffix, bytes)) in (0..).zip(&uploads) {
        let key = buckets.key(age) + suffix;
        buckets.rke2.upload(&key, bytes, &[]).await;
    }

    let invoked = run(&buckets.function_with_archive("last=2")).await;

    assert_eq!(invoked.codes(), ["snapshot-corrupt"; 9]);
    assert_eq!(buckets.remaining().await, Vec::from_iter(0..=10));
    assert_eq!(buckets.archived().await, [9, 10]);
    let restored = backups::restore_and_read(&with_flipped_bit(&plain), "a").await;
    assert_eq!(restored, None, "etcd refuses it too");

    buckets.sandbox.wire.forget_calls();
    let repeated = run(&buckets.function_with_archive("last=2")).await;
    assert_eq!(repeated.codes(), ["snapshot-corrupt"; 9]);
    assert_eq!(downloads(&buckets.sandbox), 0, "each result is remembered");
}

#[tokio::test]
async fn a_corrupt_snapshot_does_not_count_as_fresh() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    buckets.rke2.upload(&buckets.key(0), b"", &[]).await;
    buckets.upload(20, &[]).await;
    buckets.upload(21, &[]).await;

    let invoked = run(&buckets.function("last=1")).await;

    assert_eq!(invoked.codes(), ["snapshot-corrupt", "snapshot-stale"]);
    assert_eq!(buckets.remaining().await, [0, 20, 21]);

    buckets
        .sandbox
        .run_fix(&invoked.fix("snapshot-corrupt"))
        .await;
    assert_eq!(buckets.remaining().await, [20, 21]);
}

#[tokio::test]
async fn keeps_other_tags_and_trusts_none_that_is_about_other_bytes() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    let copied_tag = [("x-amz-tagging", "drover%3Averified=1%20good%20abc")];
    buckets
        .rke2
        .upload(&buckets.key(0), b"junk", &copied_tag)
        .await;
    buckets
        .upload(1, &[("x-amz-tagging", "owner=platform")])
        .await;

    let invoked = run(&buckets.function("last=1")).await;

    assert_eq!(invoked.codes(), ["snapshot-corrupt"]);
    let response = buckets
        .rke2
        .send(Method::GET, &buckets.key(1), "?tagging", &[], vec![])
        .await;
    let tags = response.text().await.unwrap();
    assert!(tags.contains("platform"), "{tags}");
    assert!(tags.contains("1 good "), "{tags}");
}

#[tokio::test]
async fn an_interrupted_download_is_not_taken_for_corruption() {
    let buckets = Buckets::with_hourly(2, UNVERSIONED).await;
    buckets.sandbox.storage().breaks_off = true;

    let invoked = run(&buckets.function("last=1")).await;

    assert_eq!(
        invoked.codes(),
        [
            "call-failed",
            "call-failed",
            "snapshot-stale",
            "pruning-held"
        ]
    );
    assert_eq!(buckets.sandbox.wire.writes(), NONE);
}

#[tokio::test]
async fn a_snapshot_in_cold_storage_is_not_called_corrupt_and_displaces_no_good_one() {
    let buckets = Buckets::with_hourly(4, UNVERSIONED).await;
    buckets
        .upload(1, &[("x-amz-storage-class", "DEEP_ARCHIVE")])
        .await;
    buckets
        .upload(2, &[("x-amz-storage-class", "GLACIER_IR")])
        .await;

    let invoked = run(&buckets.function_with_archive("last=2")).await;

    assert_eq!(invoked.codes(), ["snapshot-unverified"]);
    assert_eq!(buckets.remaining().await, [0, 1, 2]);
    assert_eq!(buckets.archived().await, [0, 2]);
}

#[tokio::test]
async fn refuses_a_zip_that_expands_past_the_limit() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    let mebibyte = vec![0; 1 << 20];
    let zip = zipped("db", vec![&*mebibyte; 300]);
    buckets
        .rke2
        .upload(&(buckets.key(0) + ".zip"), &zip, &[])
        .await;
    buckets.upload(1, &[]).await;

    let invoked = run(&buckets.function_with_archive("last=1")).await;

    let message = invoked.message("snapshot-unverified");
    assert!(message.contains("expands past the limit of 256 MiB"));
    assert_eq!(buckets.remaining().await, [0, 1]);
    assert_eq!(buckets.archived().await, [1]);
}
