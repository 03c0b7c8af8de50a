//! Reads the inventory, which is the first step of every job.

use drover::time::{self, Timestamp};
use drover::{Finding, Report, Result};
use futures::join;

use crate::context::Context;
use crate::model::{Inventory, Location, Purpose};
use crate::observe;
use crate::plan::findings;
use crate::plan::ledger::believes_source_tag;

/// Lists every version, and inspects as many copies as there is time for. A failed listing is an
/// error, but any other failed read is only a finding.
pub async fn read_inventory(
    context: &Context,
    purpose: Purpose,
    deadline: Timestamp,
    report: &mut Report,
) -> Result<Inventory> {
    let settings = &context.settings;
    let has_archive = settings.archive.is_some();

    let mut inventory = Inventory::default();
    let listing = observe::list_versions(context, Location::Source, &mut inventory);
    match time::read_by(deadline, listing).await {
        Err(error) if purpose == Purpose::List && has_archive => {
            let fix = "Only the archive is listed. That is enough for a restore.";
            report.add_finding(Finding::call_failed(&settings.source, error).fix(fix));
            inventory = Inventory::default();
        }
        result => result?,
    }
    if has_archive {
        let listing = observe::list_versions(context, Location::Archive, &mut inventory);
        time::read_by(deadline, listing).await?;
        read_ledger_and_tokens(context, &mut inventory, deadline, report).await;
    }

    observe::inspect_all(context, &mut inventory, deadline, |version, error| {
        report.add_finding(findings::object_call_failed(version, error, settings));
    })
    .await;

    if has_archive {
        inventory.apply_ledger(|tagged| believes_source_tag(tagged, purpose));
    }
    Ok(inventory)
}

async fn read_ledger_and_tokens(
    context: &Context,
    inventory: &mut Inventory,
    deadline: Timestamp,
    report: &mut Report,
) {
    let settings = &context.settings;
    let (ledger, token_hashes) = join!(
        time::read_by(deadline, observe::read_ledger(context)),
        time::read_by(deadline, observe::list_token_hashes(context)),
    );
    match ledger {
        Ok(ledger) => inventory.stored_ledger = ledger,
        Err(error) => report.add_finding(findings::call_failed(settings.ledger(), &error)),
    }
    match token_hashes {
        Ok(hashes) => inventory.token_hashes = Some(hashes),
        Err(error) => {
            report.add_finding(findings::call_failed(settings.archived_token(""), &error))
        }
    }
}
