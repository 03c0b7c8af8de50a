//! The scheduled run. It verifies and archives every kept snapshot, and only then deletes the rest.

use drover::time::{self, Timestamp};
use drover::{Invocation, Mode, Report, Result, Severity};

use super::action::Runner;
use super::batch::Progress;
use super::inventory::read_inventory;
use super::remove::remove_all;
use super::token::archive_token;
use crate::apply;
use crate::context::Context;
use crate::model::{Inventory, Purpose, Removal};
use crate::plan::held::pruning_held;
use crate::plan::ledger::plan_ledger;
use crate::plan::list::describe_histories;
use crate::plan::{CountAsGood, findings, pace, plan};

pub async fn prune(
    context: &Context,
    invocation: &Invocation,
    mode: Mode,
    report: &mut Report,
) -> Result<()> {
    let settings = &context.settings;
    let deadline = invocation.stop_at;
    let started_at = Timestamp::now();
    let runner = Runner {
        context,
        mode,
        deadline: pace::actions_deadline(started_at, deadline),
        reply_at: invocation.reply_at,
    };

    let inventory_deadline = pace::inventory_deadline(started_at, deadline);
    let mut inventory = read_inventory(context, Purpose::Prune, inventory_deadline, report).await?;
    archive_token(context, &mut inventory, runner.deadline, mode, report).await;

    // Verifying a snapshot may show that it is corrupt or another cluster's. That changes which are
    // kept, so planning is repeated.
    let mut progress = Progress::default();
    let plan = loop {
        let plan = plan(&inventory, settings, Timestamp::now());
        match plan.next_batch(&progress.attempted) {
            Some(batch) if Timestamp::now() < runner.deadline => {
                drop(plan);
                progress.run(batch, &runner, &mut inventory, report).await;
            }
            _ => break plan,
        }
    };

    report.add_details("histories", describe_histories(&plan.evaluated));
    if plan.has_pending_work() {
        report.add_finding(pruning_held(&plan.actions, &progress.too_slow, settings));
    }
    if plan.has_pending_work() || !plan.backlog.is_empty() {
        report.mark_unfinished();
    }
    let stale_finding = plan.stale_finding(CountAsGood::OnlyVerified, settings, Timestamp::now());
    report.extend(plan.findings);
    report.extend(stale_finding);

    if settings.archive.is_some() && !mode.is_dry_run() {
        save_ledger(context, &inventory, &plan.removals, deadline, report).await;
    }
    remove_all(context, &plan.removals, deadline, mode, report).await;
    Ok(())
}

/// A failure is only a warning, since the next run verifies those snapshots again.
async fn save_ledger(
    context: &Context,
    inventory: &Inventory,
    removals: &[Removal],
    deadline: Timestamp,
    report: &mut Report,
) {
    let ledger = plan_ledger(inventory, removals);
    let stored = &inventory.stored_ledger;
    if ledger == stored.ledger {
        return;
    }

    let result = time::before(deadline, apply::write_ledger(context, &ledger, stored)).await;
    if let Some(Err(error)) = result {
        let mut finding = findings::call_failed(context.settings.ledger(), &error);
        finding.severity = Severity::Warning;
        report.add_finding(finding);
    }
}
