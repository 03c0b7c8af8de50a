//! The retention policy is compared with the real restic, on seeded random timelines and policies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use drover_tests::backups::{self, Bucket};
use drover_tests::process::tool;
use drover_tests::{Invoked, Sandbox};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::UNVERSIONED;

/// restic takes half a second for each command, so all the timelines share this many snapshots.
/// A snapshot's tags say which timelines it is in.
const SNAPSHOTS: usize = 32;
const TIMELINES: usize = 8;
const POLICIES_PER_TIMELINE: usize = 5;

/// The gaps between snapshots. They are round, so that a snapshot often lands on the edge of a
/// window.
const GAPS_IN_MINUTES: [i64; 9] = [20, 60, 720, 1440, 1440, 4320, 10_080, 28_800, 100_800];

struct Random(TestRng);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.next_u32() as usize % choices.len()]
    }

    /// A policy in the form of restic's flags, which Drover accepts too.
    fn policy(&mut self) -> String {
        let periods = ["hourly", "daily", "weekly", "monthly", "yearly"];
        let mut rules = BTreeMap::new();
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            let count = self.pick(&["1", "2", "3", "5", "9", "30", "unlimited"]);
            let window = self.pick(&["1h", "36h", "7d", "20d", "1m", "3m", "1m3d12h", "1y"]);
            match self.pick(&[0, 1, 1, 1, 1, 2, 3]) {
                0 => rules.insert("last".into(), count),
                1 => rules.insert(self.pick(&periods).into(), count),
                2 => rules.insert("within".into(), window),
                _ => rules.insert(format!("within-{}", self.pick(&periods)), window),
            };
        }

        let mut flags = Vec::new();
        for (name, value) in rules {
            flags.push(format!("--keep-{name} {value}"));
        }
        flags.join(" ")
    }

    /// The timelines that the `nth` snapshot is in. One is fixed, so that no timeline is empty.
    fn timelines_of(&mut self, nth: usize) -> Vec<String> {
        let mut timelines = Vec::new();
        for timeline in 0..TIMELINES {
            if timeline == nth % TIMELINES || self.pick(&[true, false]) {
                timelines.push(format!("t{timeline}"));
            }
        }
        timelines
    }
}

/// Runs restic on the repository in `folder`, and returns what it printed.
async fn restic(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let output = tokio::process::Command::new(tool("conda/bin/restic"))
        .env_clear()
        .envs([("TZ", "UTC"), ("RESTIC_PASSWORD", "x")])
        .current_dir(folder)
        .kill_on_drop(true)
        .args(["--repo", "repo", "--no-cache"])
        .args(arguments)
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// Gives restic and the bucket the same snapshots. In the bucket, each timeline is a folder.
async fn create_timelines(folder: &Path, bucket: &Bucket, random: &mut Random) {
    std::fs::write(folder.join("db"), "x").unwrap();
    restic(folder, &["init"]).await;

    // The times go back from the end of a long month, and cross a New Year.
    let mut time: Timestamp = "2025-03-31T12:00Z".parse().unwrap();
    for nth in 0..SNAPSHOTS {
        let timelines = random.timelines_of(nth);
        let at = time.strftime("%F %T").to_string();
        let tags = timelines.join(",");
        let backup = [
            "backup", "db", "--host", "one", "--time", &at, "--tag", &tags,
        ];
        restic(folder, &backup).await;

        let name = backups::name(&format!("node-{nth}"), time);
        for timeline in timelines {
            let key = format!("{timeline}/{name}");
            bucket.upload(&key, b"unread", &[]).await;
        }
        time -= SignedDuration::from_mins(random.pick(&GAPS_IN_MINUTES));
    }
}

fn time_of(snapshot: &Value) -> Timestamp {
    snapshot["time"].as_str().unwrap().parse().unwrap()
}

async fn kept_by_restic(folder: &Path, timeline: &str, policy: &str) -> BTreeSet<Timestamp> {
    let mut forget = vec![
        "forget",
        "--dry-run",
        "--no-lock",
        "--json",
        "--tag",
        timeline,
    ];
    forget.extend(policy.split(' '));
    let groups: Value = serde_json::from_slice(&restic(folder, &forget).await).unwrap();
    let kept = groups[0]["keep"].as_array().unwrap();
    kept.iter().map(time_of).collect()
}

fn kept_by_drover(listed: &Invoked) -> BTreeSet<Timestamp> {
    let mut kept = BTreeSet::new();
    for snapshot in listed.report["details"]["snapshots"].as_array().unwrap() {
        if snapshot["fate"] == "keep" {
            kept.insert(time_of(snapshot));
        }
    }
    kept
}

#[tokio::test]
async fn keeps_exactly_what_restic_keeps() {
    let sandbox = Sandbox::without_cluster().await;
    let folder = tempfile::tempdir().unwrap();
    let bucket = sandbox.add_bucket("rke2", UNVERSIONED).await;
    let mut random = Random(TestRng::from_seed(RngAlgorithm::ChaCha, &[4; 32]));
    create_timelines(folder.path(), &bucket, &mut random).await;

    for n in 0..TIMELINES * POLICIES_PER_TIMELINE {
        let timeline = format!("t{}", n % TIMELINES);
        let policy = random.policy();
        let function = sandbox
            .snapshots(&bucket.url(&timeline))
            .set("DROVER_KEEP", &policy)
            .on_log(|_| {});

        let listing = function.start(json!({"action": "list"}));
        let expected = kept_by_restic(folder.path(), &timeline, &policy).await;

        assert_eq!(
            kept_by_drover(&listing.await),
            expected,
            "{timeline} with {policy}"
        );
    }
}
