//! `{"action": "list"}`: reports each snapshot, why it is kept, and how to restore it. It downloads
//! no snapshot and changes nothing.

use drover::time::Timestamp;
use drover::{Report, Result};

use super::inventory::read_inventory;
use crate::context::Context;
use crate::model::Purpose;
use crate::plan::list::{describe_histories, describe_snapshot};
use crate::plan::{CountAsGood, plan};

pub async fn list(context: &Context, deadline: Timestamp, report: &mut Report) -> Result<()> {
    let settings = &context.settings;
    let inventory = read_inventory(context, Purpose::List, deadline, report).await?;
    let now = Timestamp::now();
    let plan = plan(&inventory, settings, now);

    let snapshots = plan
        .evaluated
        .iter()
        .filter_map(|entry| describe_snapshot(entry, &inventory, settings));
    report.add_details("histories", describe_histories(&plan.evaluated));
    report.add_details("snapshots", snapshots);

    if !plan.is_fully_inspected {
        report.mark_unfinished();
    }
    report.extend(plan.stale_finding(CountAsGood::AnyKept, settings, now));
    report.extend(plan.findings);
    Ok(())
}
