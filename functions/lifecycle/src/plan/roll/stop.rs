//! The event `stop-roll`.

use drover::{Code, Finding, shell_quote};

use super::view::View;
use super::{RollInput, RollPlan, actions, describe};
use crate::model::RefreshStatus;
use crate::plan::roll_record::record;

pub fn stop(input: RollInput) -> RollPlan {
    let view = match View::new(input) {
        Ok(view) => view,
        Err(finding) => return RollPlan::only(cannot_stop(input, &finding)),
    };
    let Some(stored) = &view.stored else {
        return RollPlan::default();
    };

    let roll = if stored.is_running() {
        stored.stopped(None, view.now)
    } else {
        stored.clone()
    };
    RollPlan {
        record: stored
            .is_running()
            .then(|| record(view.lease, stored, &roll)),
        cancel: actions::cancel_refresh(&view, &roll),
        taints: actions::taints(&view, Some(&roll)),
        starts: Vec::new(),
        findings: Vec::new(),
        details: describe::describe(&view, &roll, None),
    }
}

/// Without the record, no refresh is known to be the roll's, so the choice is left to the person.
fn cannot_stop(input: RollInput, cause: &Finding) -> Finding {
    let message = format!("The roll was not stopped: {}", cause.message);
    let mut commands = Vec::new();
    for (group, refreshes) in &input.observed.refreshes {
        if refreshes
            .iter()
            .flatten()
            .any(|it| it.status == RefreshStatus::InProgress)
        {
            commands.push(format!(
                "aws autoscaling cancel-instance-refresh --auto-scaling-group-name={}",
                shell_quote(group)
            ));
        }
    }
    let fix = if commands.is_empty() {
        "No instance refresh is in progress, and none starts until this is mended. Then stop the roll again.".into()
    } else {
        format!(
            "Cancelling its instance refresh also stops a roll: {}",
            commands.join("; ")
        )
    };
    Code::RequestRefused.error("roll", message).fix(fix)
}
