//! Decides which snapshots to keep, verify, archive, delete and purge. Nothing here does I/O or
//! reads a clock.

mod actions;
mod batch;
pub mod check;
mod classify;
mod evaluate;
pub mod findings;
#[cfg(test)]
pub mod fixtures;
mod freshness;
pub mod held;
mod key_drops;
mod late;
pub mod ledger;
pub mod list;
pub mod pace;
mod removal;
mod retention;
#[cfg(test)]
mod tests;
mod tokens;

use drover::Finding;
use drover::time::Timestamp;

pub use self::batch::Batch;
pub use self::freshness::CountAsGood;
use crate::model::{Action, Decision, Evaluated, Inventory, Removal, SkipReason};
use crate::settings::Settings;

#[derive(Debug)]
pub struct Plan<'a> {
    /// Every snapshot, newest first.
    pub evaluated: Vec<Evaluated<'a>>,
    /// What the kept snapshots still need. An action's outcome can change which snapshots are kept,
    /// so plan again afterwards.
    pub actions: Vec<Action>,
    /// Verifies the snapshots that no rule keeps, newest first. None of them is deleted before that.
    pub backlog: Vec<Action>,
    /// This is empty while there is an action, an uninspected copy, or no fresh snapshot.
    pub removals: Vec<Removal>,
    /// Whether the metadata of every copy has been read.
    pub is_fully_inspected: bool,
    /// Every finding about the snapshots, except for [`Plan::stale_finding`].
    pub findings: Vec<Finding>,
}

pub fn plan<'a>(inventory: &'a Inventory, settings: &'a Settings, now: Timestamp) -> Plan<'a> {
    let evaluated = evaluate::evaluate_all(inventory, settings, now);
    let mut actions = Vec::new();
    let mut backlog = Vec::new();
    for entry in &evaluated {
        match entry.decision {
            Decision::Keep(_) => actions.extend(actions::actions_for(entry.snapshot, settings)),
            // A late snapshot may turn out to be another cluster's, and to displace nothing.
            Decision::ExpireOnceVerified | Decision::Skip(SkipReason::Late) => {
                let copy = entry.snapshot.copy_to_verify();
                backlog.extend(copy.map(|copy| Action::Verify(copy.version.clone())));
            }
            // One of its copies may turn out to be corrupt, which settles the dispute.
            Decision::Skip(SkipReason::ConflictingClusterIds) => {
                let copy = entry.snapshot.unverified_copy();
                backlog.extend(copy.map(|copy| Action::Verify(copy.version.clone())));
            }
            _ => {}
        }
    }

    let mut findings = findings::for_snapshots(&evaluated, settings, now);
    findings.extend(tokens::missing_tokens(&evaluated, inventory, settings));

    let mut plan = Plan {
        findings,
        evaluated,
        actions,
        backlog,
        removals: Vec::new(),
        is_fully_inspected: inventory.copies().all(|copy| copy.metadata.is_some()),
    };
    if plan.is_safe_to_delete(settings, now) {
        plan.removals = removal::plan_removals(&plan.evaluated, settings, now);
    }
    plan
}

impl Plan<'_> {
    /// Whether an action or an inspection is still to be done before anything may be deleted.
    pub fn has_pending_work(&self) -> bool {
        !self.actions.is_empty() || !self.is_fully_inspected
    }

    /// The finding `snapshot-stale`, unless a kept snapshot is both good and fresh.
    pub fn stale_finding(
        &self,
        count_as_good: CountAsGood,
        settings: &Settings,
        now: Timestamp,
    ) -> Option<Finding> {
        freshness::stale_finding(&self.evaluated, count_as_good, settings, now)
    }

    fn is_safe_to_delete(&self, settings: &Settings, now: Timestamp) -> bool {
        if self.has_pending_work() {
            return false;
        }
        self.stale_finding(CountAsGood::OnlyVerified, settings, now)
            .is_none()
    }
}
