//! `drover-snapshots` reads the verdicts that a release stored, and knows the copies that it
//! archived. The first release checked only checksums, so its good snapshots are opened once more.

use drover_tests::backups::{self, Bucket};
use drover_tests::{Lambda, Sandbox};
use jiff::SignedDuration;
use reqwest::Method;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::NONE;
use super::release::{Release, aged, fill, items, pairs, releases, text};

/// Both buckets as the release left them, and today's function with the same settings.
struct Loaded {
    sandbox: Sandbox,
    archive: Bucket,
    snapshots: Lambda,
    fixture: Value,
}

async fn load(release: &Release) -> Loaded {
    let sandbox = Sandbox::without_cluster().await;
    let rke2 = sandbox.add_bucket("rke2", false).await;
    let archive = sandbox.add_bucket("archive", false).await;

    let recorded = aged(
        &release.json("stored/snapshots.json"),
        SignedDuration::from_hours(1),
    );
    let fixture = fill(&recorded, "account", &sandbox.aws.id);
    for object in items(&fixture["rke2"]) {
        put_object(&rke2, object).await;
    }
    for object in items(&fixture["archive"]) {
        put_object(&archive, object).await;
    }

    let mut snapshots = sandbox.snapshots("");
    for (name, value) in pairs(&fixture["variables"]) {
        snapshots = snapshots.set(name, value);
    }
    Loaded {
        sandbox,
        archive,
        snapshots,
        fixture,
    }
}

/// Every object gets the bytes of a sound snapshot, so a bad verdict can only have come from its
/// tag.
async fn put_object(bucket: &Bucket, object: &Value) {
    let mut bytes = backups::small().await.to_vec();
    if text(&object["key"]).ends_with(".zip") {
        bytes = backups::zipped("db", [&*bytes]);
    }
    put_bytes(bucket, object, bytes).await;
}

async fn put_bytes(bucket: &Bucket, object: &Value, bytes: Vec<u8>) {
    let key = text(&object["key"]);
    let stored = bucket
        .send(Method::PUT, key, "", &pairs(&object["headers"]), bytes)
        .await;
    let etag = stored.headers()["etag"].to_str().unwrap().trim_matches('"');

    let mut tags = String::new();
    for (name, value) in pairs(&fill(&object["tags"], "etag", etag)) {
        tags += &format!("<Tag><Key>{name}</Key><Value>{value}</Value></Tag>");
    }
    if !tags.is_empty() {
        let tagging = format!("<Tagging><TagSet>{tags}</TagSet></Tagging>");
        bucket
            .send(Method::PUT, key, "?tagging", &[], tagging.into())
            .await;
    }
}

#[tokio::test]
async fn reads_a_releases_verdicts_with_no_download() {
    for release in releases() {
        let Loaded {
            sandbox,
            snapshots,
            fixture,
            ..
        } = load(&release).await;

        let list = snapshots.invoke(json!({"action": "list"})).await;

        assert_eq!(sandbox.wire.writes(), NONE);
        assert!(sandbox.wire.calls_to("GetObject").is_empty());
        assert_eq!(json!(list.verdicts()), fixture["findings"]);

        let listed = items(&list.report["details"]["snapshots"]);
        assert_eq!(listed.len(), items(&fixture["listed"]).len());
        for (entry, recorded) in listed.iter().zip(items(&fixture["listed"])) {
            for (field, value) in pairs(recorded) {
                assert_eq!(entry[field], value, "{entry}");
            }
        }

        // A bad verdict's tag ends with its reason, which the finding has to repeat.
        for object in items(&fixture["rke2"]) {
            let verdict = object["tags"]["drover:verified"]
                .as_str()
                .unwrap_or_default();
            if let Some((_, reason)) = verdict.split_once("<etag> ") {
                assert!(
                    list.report["findings"].to_string().contains(reason),
                    "{reason}"
                );
            }
        }
    }
}

#[tokio::test]
async fn opens_a_releases_archive_once_more_and_copies_none_of_it_again() {
    for release in releases() {
        let Loaded {
            sandbox,
            archive,
            snapshots,
            fixture,
        } = load(&release).await;
        let archived = archive.keys().await;
        // RKE2 has trimmed the two whose bad verdicts the fixture's bytes would not bear out.
        let rke2 = sandbox.existing_bucket("rke2");
        for key in rke2.keys().await {
            if !archived.contains(&key) {
                rke2.delete(&key).await;
            }
        }

        assert_eq!(snapshots.invoke(json!({})).await.codes(), NONE);

        assert_eq!(sandbox.wire.writes(), ["PutObjectTagging"; 3]);
        let list = snapshots.invoke(json!({"action": "list"})).await;
        for entry in items(&list.report["details"]["snapshots"]) {
            assert_eq!(entry["keys"], 1, "{entry}");
        }

        sandbox.wire.forget_calls();
        let mut listed = items(&fixture["listed"]).iter();
        let newest = listed.find(|entry| entry["condition"] == "good").unwrap();
        let mut expected = archived;
        expected.retain(|key| key.contains(text(&newest["name"])));
        let pruning = snapshots.set("DROVER_KEEP", "last=1");
        pruning.invoke(json!({})).await;

        assert_eq!(archive.keys().await, expected);
        assert!(sandbox.wire.calls_to("GetObject").is_empty());
    }
}

#[tokio::test]
async fn a_forgery_that_a_release_found_good_displaces_nothing() {
    for release in releases() {
        let Loaded {
            sandbox,
            archive,
            snapshots,
            fixture,
        } = load(&release).await;
        sandbox.existing_bucket("rke2").destroy().await;
        sandbox.add_bucket("rke2", false).await;
        let objects = items(&fixture["archive"]);
        let [.., older, newest] = objects else {
            panic!("the archive has too few snapshots");
        };
        let zeros = [0; 4096];
        let forgery = backups::zipped("db", [&zeros, digest(&SHA256, &zeros).as_ref()]);
        put_bytes(&archive, newest, forgery).await;

        let pruning = snapshots.set("DROVER_KEEP", "last=1");
        let run = pruning.invoke(json!({})).await;

        assert_eq!(run.codes(), ["snapshot-corrupt"]);
        assert!(archive.keys().await.contains(&text(&older["key"]).into()));
    }
}
