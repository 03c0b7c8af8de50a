//! Runs a plan's next actions, and records their outcomes in the report and the inventory.

use std::collections::HashSet;

use drover::time::Timestamp;
use drover::{Change, Report, Severity};
use futures::future::ready;
use futures::{StreamExt, stream};

use super::action::{Attempt, Runner};
use crate::model::{Action, Inventory, Outcome, s3_error};
use crate::plan::{Batch, findings};
use crate::settings::Settings;

/// What a run has tried. Each action is tried only once, so that one which keeps failing cannot use
/// up the run.
#[derive(Default)]
pub struct Progress {
    pub attempted: HashSet<Action>,
    pub too_slow: HashSet<Action>,
}

impl Progress {
    pub async fn run(
        &mut self,
        batch: Batch,
        runner: &Runner<'_>,
        inventory: &mut Inventory,
        report: &mut Report,
    ) {
        let settings = &runner.context.settings;

        let mut work = Vec::new();
        for action in &batch.actions {
            work.push((action, inventory.verification_of(action.version())));
        }
        let mut attempts = stream::iter(work)
            .take_while(|_| ready(Timestamp::now() < runner.deadline))
            .map(async |(action, known)| {
                (
                    action,
                    runner.run(action, known, batch.are_others_waiting).await,
                )
            })
            .buffer_unordered(batch.concurrency());

        while let Some((action, attempt)) = attempts.next().await {
            self.attempted.insert(action.clone());
            if let Attempt::Done { outcome, .. } = &attempt
                && !batch.is_backlog
                && let Some(change) = describe_change(action, outcome, settings)
            {
                report.add_change(change);
            }
            self.record(action, attempt, inventory, settings, report);
        }
    }

    fn record(
        &mut self,
        action: &Action,
        attempt: Attempt,
        inventory: &mut Inventory,
        settings: &Settings,
        report: &mut Report,
    ) {
        match attempt {
            Attempt::TooSlow => {
                self.too_slow.insert(action.clone());
            }
            Attempt::Failed(error) if s3_error::is_deleted_or_replaced(&error) => {
                inventory.remove_version(action.version());
            }
            Attempt::Failed(error) => {
                report.add_finding(findings::object_call_failed(
                    action.version(),
                    &error,
                    settings,
                ));
            }
            Attempt::Done {
                outcome,
                tagging_error,
            } => {
                if let Some(error) =
                    tagging_error.filter(|it| !s3_error::is_deleted_or_replaced(it))
                {
                    let mut finding =
                        findings::object_call_failed(&outcome.version, &error, settings);
                    finding.severity = Severity::Warning;
                    report.add_finding(finding);
                }
                inventory.record_outcome(action, outcome);
            }
        }
    }
}

/// A snapshot that fails its verification is not a change. The next plan gives a finding for it.
fn describe_change(action: &Action, outcome: &Outcome, settings: &Settings) -> Option<Change> {
    let subject = settings.url(&outcome.version);
    match action {
        Action::Verify(_) => {
            let contents = outcome.verification.contents()?;
            Some(Change {
                action: "verify",
                subject,
                detail: format!("revision {}, {} keys", contents.revision, contents.keys),
            })
        }
        Action::Archive(original) => Some(Change {
            action: "archive",
            subject,
            detail: format!("from {}", settings.url(original)),
        }),
    }
}
