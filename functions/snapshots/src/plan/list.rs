//! Describes histories and snapshots for a report's `details`.

use std::collections::BTreeMap;

use drover::settings::S3Object;
use drover::shell_quote;
use drover::snapshot_name::DOWNLOAD_FOLDER;
use drover::time::Timestamp;
use serde_json::{Value, json};

use crate::model::{
    Decision, Evaluated, History, Inventory, Location, SkipReason, SnapshotCopy, Verification,
};
use crate::settings::Settings;

/// How many snapshots each history keeps, and the time that they cover. `evaluated` must be sorted
/// newest first.
pub fn describe_histories(evaluated: &[Evaluated]) -> Vec<Value> {
    let mut kept_times: BTreeMap<History, Vec<Timestamp>> = BTreeMap::new();
    for entry in evaluated {
        if entry.is_kept()
            && let Some(history) = entry.history
        {
            let times = kept_times.entry(history).or_default();
            times.push(entry.snapshot.time);
        }
    }

    let mut descriptions = Vec::new();
    for (history, times) in kept_times {
        descriptions.push(json!({
            "base": history.base.as_str(),
            "cluster_id": history.cluster_id,
            "cluster_uid": history.cluster_uid,
            "kept": times.len(),
            "newest": times.first(),
            "oldest": times.last(),
        }));
    }
    descriptions
}

/// Why a snapshot is kept and how to restore it, or `None` if it is deleted or is not managed.
pub fn describe_snapshot(
    entry: &Evaluated,
    inventory: &Inventory,
    settings: &Settings,
) -> Option<Value> {
    let fate = match entry.decision {
        Decision::AlreadyDeleted | Decision::Skip(SkipReason::UnlistedBase) => return None,
        Decision::Keep(_) => "keep",
        Decision::Expire | Decision::ExpireOnceVerified => "expire",
        Decision::Skip(_) => "stay",
    };
    let kept_by = match &entry.decision {
        Decision::Keep(rule_names) => rule_names.as_slice(),
        _ => &[],
    };

    let copies = &entry.snapshot.copies;
    let best_copy = copies.iter().max_by_key(|copy| restore_rank(copy))?;
    let metadata = best_copy.metadata.clone().unwrap_or_default();
    let contents = best_copy.verification.contents();
    let token_hash = metadata.token_hash.as_deref();
    let token = token_hash
        .filter(|hash| inventory.has_token(hash))
        .map(|hash| settings.archived_token(hash));

    Some(json!({
        "name": entry.name,
        "time": entry.snapshot.time,
        "size": best_copy.version.size,
        "fate": fate,
        "kept_by": kept_by,
        "condition": best_copy.verification.as_str(),
        "revision": contents.map(|contents| contents.revision),
        "keys": contents.map(|contents| contents.keys),
        "cluster_uid": contents.and_then(|contents| contents.cluster_uid.as_ref()),
        "cluster_id": metadata.cluster_id,
        "token_hash": token_hash,
        "token_location": token.as_ref().map(ToString::to_string),
        "location": settings.url(&best_copy.version),
        "version_id": best_copy.version.id_for_request(),
        "is_current": best_copy.version.is_current(),
        "commands": restore_commands(best_copy, token.as_ref(), settings),
    }))
}

/// The greatest rank is the best copy to restore from. The fields are in order of importance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RestoreRank {
    is_not_corrupt: bool,
    is_readable: bool,
    is_good: bool,
    /// The archive ranks above the source folder, where a node can have replaced the file.
    location: Location,
    is_current: bool,
}

fn restore_rank(copy: &SnapshotCopy) -> RestoreRank {
    RestoreRank {
        is_not_corrupt: !copy.is_corrupt(),
        is_readable: !copy.version.is_cold,
        is_good: copy.is_good() || copy.verification == Verification::ChecksumOnly,
        is_current: copy.version.is_current(),
        location: copy.version.location,
    }
}

/// The commands to run on the server that is to be restored.
fn restore_commands(
    copy: &SnapshotCopy,
    token: Option<&S3Object>,
    settings: &Settings,
) -> Vec<String> {
    let object = settings.cli_arguments(&copy.version);
    let download_path = format!("{DOWNLOAD_FOLDER}/{}", copy.version.name);
    let mut commands = Vec::new();

    if copy.version.is_cold {
        commands.push(format!(
            "aws s3api restore-object {object} --restore-request Days=2"
        ));
    }
    commands.push(format!(
        "aws s3api get-object {object} {}",
        shell_quote(&download_path)
    ));

    // The snapshot is unzipped first, because every release of RKE2 accepts an unzipped one.
    let restore_path = download_path.strip_suffix(".zip").unwrap_or(&download_path);
    if restore_path != download_path {
        commands.push(format!(
            "unzip -p {} > {}",
            shell_quote(&download_path),
            shell_quote(restore_path)
        ));
    }

    if let Some(token) = token {
        commands.push(format!(
            "aws s3api get-object --bucket={} --key={} {DOWNLOAD_FOLDER}/rke2-token",
            shell_quote(&token.bucket),
            shell_quote(&token.key)
        ));
    }

    if !copy.is_corrupt() {
        commands.push(format!(
            "rke2 server --cluster-reset --etcd-s3=false --cluster-reset-restore-path={}",
            shell_quote(restore_path)
        ));
    }
    commands
}
