//! `{"action": "check"}`: tries every read that a run makes, and writes nothing.

use drover::time::{self, Timestamp};
use drover::{Finding, Report, Result};

use super::inventory::read_inventory;
use super::token::read_token;
use crate::context::Context;
use crate::model::{Evaluated, Inventory, Location, Purpose, s3_error};
use crate::observe;
use crate::plan::check::{archive_missing, newest_unmanaged, snapshots_elsewhere, version_to_read};
use crate::plan::{CountAsGood, findings, plan};

pub async fn check(context: &Context, deadline: Timestamp, report: &mut Report) {
    let result = time::before(deadline, try_reads(context, deadline, report)).await;

    // The reads stop at the deadline by themselves, so a result that arrives then is incomplete.
    let is_in_time = Timestamp::now() < deadline;
    match result {
        Some(Ok(())) if is_in_time => {}
        Some(Err(error)) if is_in_time => {
            let finding = Finding::call_failed(&context.settings.source, error);
            report.add_finding(finding.fix("Check the setting and the function's role."));
        }
        _ => report.mark_timed_out(),
    }
}

async fn try_reads(context: &Context, deadline: Timestamp, report: &mut Report) -> Result<()> {
    let settings = &context.settings;
    let mut inventory = read_inventory(context, Purpose::Check, deadline, report).await?;
    // The next run archives the token that is in use, so that one is not missing.
    if let Some(token) = read_token(context, deadline, report).await {
        inventory.record_token(token.hash);
    }

    let plan = plan(&inventory, settings, Timestamp::now());
    let stale_finding = plan.stale_finding(CountAsGood::AnyKept, settings, Timestamp::now());
    let is_source_empty = inventory.versions_in(Location::Source).next().is_none();
    let may_be_elsewhere = stale_finding.is_some() || is_source_empty;
    report.extend(stale_finding);
    report.extend(plan.findings);

    try_downloads(context, &inventory, report).await;
    report.extend(archive_missing(settings));

    if may_be_elsewhere {
        report.extend(look_elsewhere(context, &plan.evaluated).await?);
    }
    Ok(())
}

/// Looks for newer snapshots with another base or in another folder. The search of a bucket is
/// limited, so the source folder has one of its own.
async fn look_elsewhere(context: &Context, evaluated: &[Evaluated<'_>]) -> Result<Option<Finding>> {
    let settings = &context.settings;
    let mut prefixes = vec![settings.source.prefix.as_str(), ""];
    prefixes.dedup();

    for prefix in prefixes {
        let found = observe::search_bucket(context, prefix).await?;
        if let Some(key) = newest_unmanaged(&found, evaluated, settings) {
            let node = observe::read_node_name(context, key).await;
            return Ok(snapshots_elsewhere(key, node.as_deref(), &found, settings));
        }
    }
    Ok(None)
}

/// Tries to download the first byte of one snapshot in each location.
async fn try_downloads(context: &Context, inventory: &Inventory, report: &mut Report) {
    let settings = &context.settings;
    for &location in settings.locations() {
        let Some(version) = version_to_read(inventory, location) else {
            continue;
        };
        if let Err(error) = observe::read_first_byte(context, version).await
            && !s3_error::is_deleted_or_replaced(&error)
        {
            report.add_finding(findings::object_call_failed(version, &error, settings));
        }
    }
}
