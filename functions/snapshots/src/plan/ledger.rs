//! Decides which verdicts on the source folder's copies to believe, and which the ledger has to hold
//! for the next run.

use std::collections::HashSet;

use crate::model::{
    Deletion, Inventory, Ledger, NULL_VERSION_ID, Purpose, Removal, Snapshot, SnapshotCopy,
    Verification, Version,
};

/// Whether the verdict in a source copy's tag stands, where the ledger has none. A node can write
/// those tags, so nothing is archived or deleted by one. But an earlier release put its verdicts
/// there, so a bad one is still shown until a run has verified that copy.
pub fn believes_source_tag(tagged: &Verification, purpose: Purpose) -> bool {
    let is_bad = matches!(
        tagged,
        Verification::Corrupt(_) | Verification::Unverifiable(_)
    );
    is_bad && purpose != Purpose::Prune
}

/// The verdicts on the source folder's copies that outlast `removals`. One is left out while the
/// archive has a good copy of that snapshot, so a run that has archived everything needs no ledger.
pub fn plan_ledger(inventory: &Inventory, removals: &[Removal]) -> Ledger {
    let deletions = removals.iter().flat_map(|removal| &removal.copies);
    let gone: HashSet<&Version> = deletions
        .filter(|deletion| is_permanent(deletion))
        .map(Deletion::version)
        .collect();

    let mut ledger = Ledger::default();
    for snapshot in inventory.snapshots.values() {
        let copies = snapshot.copies.iter();
        let remaining = copies.filter(|copy| !gone.contains(&copy.version));
        let stays_archived = remaining
            .clone()
            .any(|copy| copy.is_in_archive() && copy.is_good());

        for copy in remaining.filter(|copy| !copy.is_in_archive()) {
            let verdict = verdict_on(copy, snapshot);
            if !stays_archived || verdict.contents().is_none() {
                ledger.insert(&copy.version, verdict);
            }
        }
    }
    ledger
}

fn is_permanent(deletion: &Deletion) -> bool {
    deletion.is_purge() || deletion.version().id == NULL_VERSION_ID
}

/// A copy that has no verdict of its own takes that of an archived copy with the same bytes.
fn verdict_on<'a>(copy: &'a SnapshotCopy, snapshot: &'a Snapshot) -> &'a Verification {
    match snapshot.good_copy() {
        Some(good) if copy.is_unverified() && good.version.etag == copy.version.etag => {
            &good.verification
        }
        _ => &copy.verification,
    }
}
