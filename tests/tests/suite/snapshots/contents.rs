//! What Drover reads from a snapshot, with etcd itself as the oracle.

use drover_tests::backups::oracle::{ask_etcd, assert_agrees_with_etcd, snapshots_through_a_life};
use drover_tests::backups::{self, Database};
use drover_tests::etcd::ETCD_3_4;
use serde_json::json;

use super::{Buckets, NONE, UNVERSIONED, list, run};

#[tokio::test]
async fn gives_the_revision_and_keys_that_etcd_3_4_gives() {
    let mut snapshots = snapshots_through_a_life(ETCD_3_4).await;
    // This also shows that the snapshots which other tests make up are real to etcd.
    snapshots.push(Database::of_size(2).snapshot());

    assert_agrees_with_etcd(ETCD_3_4, &snapshots).await;
}

#[tokio::test]
async fn gives_the_uid_of_kube_system_and_logs_no_secret() {
    let buckets = Buckets::with_cluster_and_hourly(0, UNVERSIONED).await;
    let sandbox = &buckets.sandbox;
    let secret =
        json!({"metadata": {"generateName": "db-"}, "stringData": {"password": "open-sesame"}});
    sandbox
        .create("/api/v1/namespaces/shop/secrets", secret)
        .await;
    let snapshot = backups::save(&sandbox.plane.etcd_url).await;
    assert!(String::from_utf8_lossy(&snapshot).contains("open-sesame"));
    buckets.rke2.upload(&buckets.key(0), &snapshot, &[]).await;
    let function = buckets.function_with_archive("last=1");

    assert_eq!(run(&function).await.codes(), NONE);

    let kube_system = sandbox.get("/api/v1/namespaces/kube-system").await.unwrap();
    let listed = list(&function).await.remove(0);
    assert_eq!(listed["cluster_uid"], kube_system["metadata"]["uid"]);
    assert_eq!(
        json!([listed["revision"], listed["keys"]]),
        ask_etcd(ETCD_3_4, &snapshot).await
    );
    assert!(!json!(function.logs()).to_string().contains("sesame"));
}

#[tokio::test]
async fn a_cluster_that_has_lost_its_contents_is_suspect_until_someone_accepts_that() {
    let buckets = Buckets::with_hourly(0, UNVERSIONED).await;
    for (age, keys) in (0..).zip([9, 9, 9, 20, 20]) {
        buckets.upload_database(age, "real", keys).await;
    }
    let function = buckets.function_with_archive("last=1");

    let invoked = run(&function).await;

    let suspect = format!("error snapshot-suspect {}", buckets.name(2));
    assert_eq!(invoked.verdicts(), [suspect]);
    assert_eq!(buckets.archived().await, [0, 2, 3]);

    let fix = invoked.fix("snapshot-suspect");
    let (_, command) = fix.split_once("meant to go: ").unwrap();
    buckets.sandbox.shell(command, &[]).await;
    assert_eq!(run(&function).await.codes(), NONE);
    assert_eq!(run(&function).await.codes(), NONE);
    assert_eq!(buckets.archived().await, [0, 2, 3]);
}
