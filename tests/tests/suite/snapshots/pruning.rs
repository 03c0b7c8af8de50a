//! Which objects are deleted, and which are never touched.

use drover_tests::aws::bulk::Bulk;
use drover_tests::aws::elements;
use drover_tests::{Fault, Sandbox, backups, samples};
use jiff::{SignedDuration, Timestamp};

use super::{Buckets, NONE, UNVERSIONED, VERSIONED, downloads, run};

/// The file name of a snapshot from the node `ip-1` that was so many hours old at `now`.
fn snapshot_name(base: &str, now: Timestamp, age: i64) -> String {
    let taken_at = now - SignedDuration::from_hours(age);
    format!("{base}-ip-1-{}", taken_at.as_second())
}

#[tokio::test]
async fn deletes_the_expired_with_their_sidecars_and_no_other_key_in_any_folder() {
    let sandbox = Sandbox::without_cluster().await;
    let now = Timestamp::now();
    let old = snapshot_name("etcd-snapshot", now, 9);
    let new = snapshot_name("etcd-snapshot", now, 0);
    let expired = [old.clone(), format!(".metadata/{old}")];
    let kept = [
        "token".into(),
        "rke2.yaml".into(),
        "etcd-snapshot-notes-2024".into(),
        snapshot_name("on-demand", now, 50),
        format!("{old}.part"),
        format!("deeper/{old}"),
        format!(".metadata/{}", snapshot_name("etcd-snapshot", now, 99)),
        snapshot_name("etcd-snapshot-weekly", now, 60),
        format!(".metadata/{new}"),
        new,
    ];
    let snapshot = backups::small().await;
    let headers = [("x-amz-meta-rke2-node-name", "ip-1")];

    let folders = [("", ""), ("a/", "a"), ("a b+%/c/", "a b+%/c/")];
    for (n, (prefix, as_typed)) in folders.into_iter().enumerate() {
        let bucket = sandbox.add_bucket(&format!("folder-{n}"), VERSIONED).await;
        for name in kept.iter().chain(&expired) {
            let key = format!("{prefix}{name}");
            bucket.upload(&key, snapshot, &headers).await;
        }
        let function = sandbox
            .snapshots(&bucket.url(as_typed))
            .set("DROVER_KEEP", "last=1")
            .set("DROVER_PURGE_AFTER", "0s");

        assert_eq!(run(&function).await.codes(), NONE);
        run(&function).await;

        let mut expected = kept.each_ref().map(|name| format!("{prefix}{name}"));
        expected.sort();
        assert_eq!(bucket.versions().await, expected, "in {as_typed:?}");
    }
}

#[tokio::test]
async fn a_dry_run_reports_what_a_run_does_and_a_second_run_does_nothing() {
    let buckets = Buckets::with_hourly(4, VERSIONED).await;
    let wire = &buckets.sandbox.wire;
    let function = buckets.function_with_archive("last=2");

    let dry_run = function.invoke(samples::read("snapshots", "dry-run")).await;
    assert_eq!(wire.writes(), NONE);

    let real_run = function
        .invoke(samples::read("snapshots", "schedule"))
        .await;
    assert_eq!(dry_run.changes(), real_run.changes());
    assert_eq!(real_run.changes().len(), 10);
    assert_eq!(real_run.report["details"]["histories"][0]["kept"], 2);

    wire.forget_calls();
    for sample in samples::names("snapshots") {
        let repeated = function.invoke(samples::read("snapshots", &sample)).await;
        assert!(repeated.is_finished(), "{sample}");
        assert_eq!(repeated.changes(), NONE, "{sample}");
        assert_eq!(repeated.codes(), NONE, "{sample}");
    }
    assert_eq!(wire.writes(), NONE);
    assert!(
        downloads(&buckets.sandbox) <= 2,
        "only `check` reads again, one byte in each bucket"
    );
}

#[tokio::test]
async fn prunes_across_nodes_but_each_base_name_and_cluster_on_its_own() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    // Each snapshot is an hour older than the one before it.
    let snapshots = [
        ("etcd-snapshot-a", "empty"),
        ("etcd-snapshot-b", "empty"),
        ("etcd-snapshot-c", "real"),
        ("etcd-snapshot-d", "real"),
        ("on-demand-a", "real"),
        ("on-demand-b", "real"),
    ];
    let mut keys = Vec::new();
    for (age, (base_and_node, cluster)) in (0..).zip(snapshots) {
        let key = format!(
            "etcd/{base_and_node}-{}",
            buckets.now.as_second() - age * 3600
        );
        let headers = [("x-amz-meta-rke2-cluster-id", cluster)];
        buckets
            .rke2
            .upload(&key, backups::small().await, &headers)
            .await;
        keys.push(key);
    }
    let function = buckets
        .function("last=1")
        .set("DROVER_SNAPSHOT_NAMES", "etcd-snapshot,\r\n on-demand");

    let invoked = run(&function).await;

    assert_eq!(buckets.rke2.keys().await, [&*keys[0], &keys[2], &keys[4]]);
    assert!(invoked.message("several-clusters").contains("empty, real"));
}

#[tokio::test]
async fn deletes_nothing_once_uploads_have_stopped_and_a_future_date_does_not_hide_that() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    let empty = run(&buckets.function("last=1")).await;
    assert!(
        empty
            .message("snapshot-stale")
            .contains("There is no good snapshot")
    );

    for age in [-500, 14, 15] {
        buckets.upload(age, &[]).await;
    }
    let stale = run(&buckets.function_with_archive("last=1")).await;
    assert_eq!(stale.codes(), ["snapshot-stale", "snapshot-misdated"]);
    assert_eq!(buckets.remaining().await, [-500, 14, 15]);
    assert_eq!(buckets.archived().await, [14]);

    let function = buckets.function_with_archive("last=1");
    run(&function.set("DROVER_SNAPSHOT_MAX_AGE", "1d")).await;
    assert_eq!(buckets.remaining().await, [-500, 14]);
}

#[tokio::test]
async fn reads_every_page_and_deletes_a_thousand_at_a_time() {
    let sandbox = Sandbox::without_cluster().await;
    *sandbox.bulk() = Bulk::hourly(2103);
    let function = sandbox
        .snapshots("s3://bulk")
        .set("DROVER_KEEP", "last=3")
        .timeout(300)
        .on_log(|_| {});

    assert!(run(&function).await.is_finished());

    let mut batch_sizes = Vec::new();
    for call in sandbox.wire.calls_to("DeleteObjects") {
        batch_sizes.push(elements(&call.body, "ETag").len());
    }
    assert_eq!(batch_sizes, [1000, 1000, 100]);
}

#[tokio::test]
async fn works_off_a_backlog_over_several_runs_and_opens_each_snapshot_once() {
    for archive in ["", "s3://bulk/archive"] {
        let sandbox = Sandbox::without_cluster().await;
        *sandbox.bulk() = Bulk::backlog(120);
        let before = sandbox.bulk().keys();
        let function = sandbox
            .snapshots("s3://bulk")
            .set("DROVER_SNAPSHOT_ARCHIVE", archive)
            .set("DROVER_KEEP", "last=3")
            .on_log(|_| {});

        // The older half cannot be read in the first run's time.
        let unread = before[..60].to_vec();
        sandbox.wire.inject(Fault::Hang, move |call| {
            call.is("GetObject") && unread.iter().any(|key| call.mentions(key))
        });
        assert!(!run(&function.timeout(12)).await.is_finished());
        let left = sandbox.bulk().keys();
        assert!(before[..61].iter().all(|key| left.contains(key)));
        assert!(!left.contains(&before[100]));

        sandbox.wire.heal();
        sandbox.wire.forget_calls();
        assert!(run(&function).await.is_finished());
        assert_eq!(downloads(&sandbox), 60);
        let mut left = sandbox.bulk().keys();
        left.retain(|key| !key.starts_with("archive/"));
        assert_eq!(left, before[117..]);
    }
}
