//! Decides which of a plan's actions to run before planning again, and how many in parallel.

use std::collections::HashSet;

use super::{Plan, pace};
use crate::model::Action;

/// Small snapshots take more waiting than hashing, so this many of a backlog are verified in
/// parallel.
const BACKLOG_CONCURRENCY: usize = 8;
const MAX_SMALL_SIZE: u64 = 1 << 20;

pub struct Batch {
    pub actions: Vec<Action>,
    pub is_backlog: bool,
    /// The plan has other actions for kept snapshots that have not been tried.
    pub are_others_waiting: bool,
}

impl Plan<'_> {
    /// Kept snapshots come before the backlog, and newer ones before older.
    pub fn next_batch(&self, attempted: &HashSet<Action>) -> Option<Batch> {
        let size = pace::actions_per_plan(self.evaluated.len());
        let is_new = |action: &&Action| !attempted.contains(action);

        let for_kept = self.actions.iter().filter(is_new).count();
        let is_backlog = for_kept == 0;
        let planned = if is_backlog {
            &self.backlog
        } else {
            &self.actions
        };
        let actions: Vec<Action> = planned.iter().filter(is_new).take(size).cloned().collect();

        (!actions.is_empty()).then_some(Batch {
            actions,
            is_backlog,
            are_others_waiting: for_kept > 1,
        })
    }
}

impl Batch {
    pub fn concurrency(&self) -> usize {
        if self.is_backlog && self.actions.iter().all(is_small) {
            BACKLOG_CONCURRENCY
        } else {
            1
        }
    }
}

/// A zip may expand to any size.
fn is_small(action: &Action) -> bool {
    let version = action.version();
    version.size <= MAX_SMALL_SIZE && !version.name.ends_with(".zip")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Version;
    use crate::plan::fixtures::{at, uploaded};

    fn version(node: &str) -> Version {
        uploaded(node, at(0)).version
    }

    fn verify(node: &str) -> Action {
        Action::Verify(version(node))
    }

    #[test]
    fn tries_each_action_once_and_the_backlog_last() {
        let plan = Plan {
            evaluated: Vec::new(),
            actions: vec![verify("newest"), verify("older")],
            backlog: vec![verify("expired")],
            removals: Vec::new(),
            is_fully_inspected: true,
            findings: Vec::new(),
        };

        let mut attempted = HashSet::new();
        let mut batches = Vec::new();
        while let Some(batch) = plan.next_batch(&attempted) {
            attempted.extend(batch.actions.clone());
            batches.push((batch.actions, batch.is_backlog, batch.are_others_waiting));
        }

        let expected = [
            (vec![verify("newest")], false, true),
            (vec![verify("older")], false, false),
            (vec![verify("expired")], true, false),
        ];
        assert_eq!(batches, expected);
    }

    #[test]
    fn only_a_backlog_of_small_unzipped_snapshots_is_verified_in_parallel() {
        let concurrency = |version, is_backlog| {
            let batch = Batch {
                actions: vec![verify("small"), Action::Verify(version)],
                is_backlog,
                are_others_waiting: false,
            };
            batch.concurrency()
        };
        let mut large = version("large");
        large.size = MAX_SMALL_SIZE + 1;
        let mut zipped = version("zipped");
        zipped.name.push_str(".zip");

        assert_eq!(concurrency(version("other"), true), 8);
        assert_eq!(concurrency(version("other"), false), 1);
        assert_eq!(concurrency(large, true), 1);
        assert_eq!(concurrency(zipped, true), 1);
    }
}
