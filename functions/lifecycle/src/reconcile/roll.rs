//! `{"action": "roll"}` and `{"action": "stop-roll"}`, and the sweep's work on a roll.

use drover::time;
use drover::{Error, Finding, Result, Severity};

use super::controller::Controller;
use crate::model::{Outcome, RollObservation, RollRequest};
use crate::observe;
use crate::plan::roll::{self, RollInput, RollPlan};

/// Each write of the record is followed by a new read. A group's turn takes three, and the rest are
/// for writes that lose a race. What is left over is the next sweep's.
const MAX_ROUNDS: usize = 6;

pub async fn start_roll(controller: &Controller<'_>, request: &RollRequest) -> Result<()> {
    if write_record(controller, |input| roll::start(input, request))
        .await?
        .is_some()
    {
        continue_roll(controller).await?;
    }
    Ok(())
}

pub async fn stop_roll(controller: &Controller<'_>) -> Result<()> {
    if let Some(plan) = write_record(controller, roll::stop).await? {
        controller.apply_each(Vec::from_iter(plan.cancel)).await;
        controller.apply_each(plan.taints).await;
    }
    Ok(())
}

/// Plans until the plan's record is stored, and reports that plan. Returns it if there is more to do:
/// there is not if it has no record, or in a dry run.
async fn write_record(
    controller: &Controller<'_>,
    make_plan: impl Fn(RollInput) -> RollPlan,
) -> Result<Option<RollPlan>> {
    for _ in 0..MAX_ROUNDS {
        let observed = read(controller).await?;
        let mut plan = plan_with(controller, &observed, None, &make_plan);
        let outcome = match &plan.record {
            Some(record) => controller.apply(record).await,
            None => Outcome::Done,
        };
        match outcome {
            Outcome::Done => report(controller, &mut plan),
            Outcome::Failed(error) => return Err(error),
            _ => continue,
        }

        if plan.record.is_some() && !controller.is_dry_run() {
            return Ok(Some(plan));
        }
        controller
            .apply_in_order([Vec::from_iter(plan.cancel), plan.starts, plan.taints])
            .await;
        return Ok(None);
    }
    Err(Error::call("store the roll", "the Lease kept changing"))
}

pub async fn continue_roll(controller: &Controller<'_>) -> Result<()> {
    let mut start_result = None;
    for _ in 0..MAX_ROUNDS {
        let observed = read(controller).await?;
        let mut plan = plan_with(
            controller,
            &observed,
            start_result.as_ref(),
            roll::plan_next,
        );
        drop(observed);

        if let Some(record) = &plan.record {
            match controller.apply(record).await {
                Outcome::Done => {}
                Outcome::Failed(error) => return Err(error),
                _ => continue,
            }
        }
        report(controller, &mut plan);

        controller.apply_each(Vec::from_iter(plan.cancel)).await;
        // A taint only saves a pod a second move, so one that fails does not hold the roll up.
        controller.apply_each(plan.taints).await;

        let Some(start) = plan.starts.first() else {
            return Ok(());
        };
        // One try is enough: a refresh that is not listed yet is the next sweep's to find.
        if let Some(result) = start_result {
            return result;
        }
        match controller.apply(start).await {
            Outcome::Failed(error) => start_result = Some(Err(error)),
            Outcome::Done if !controller.is_dry_run() => start_result = Some(Ok(())),
            _ => return Ok(()),
        }
    }
    Ok(())
}

async fn read(controller: &Controller<'_>) -> Result<RollObservation> {
    let read = Box::pin(observe::roll::read(controller.context()));
    time::read_by(controller.stop_at(), read).await
}

pub(super) fn plan_with<T>(
    controller: &Controller<'_>,
    observed: &RollObservation,
    start_result: Option<&Result<()>>,
    make_plan: impl Fn(RollInput) -> T,
) -> T {
    let is_ignored = |finding: &Finding| controller.report().severity_of(finding) == Severity::Info;
    make_plan(RollInput {
        observed,
        settings: &controller.context().settings,
        is_ignored: &is_ignored,
        start_result,
    })
}

fn report(controller: &Controller<'_>, plan: &mut RollPlan) {
    let mut report = controller.report();
    report.extend(plan.findings.drain(..));
    report.set_detail("roll", plan.details.take());
}
