//! Lifecycle actions.

use drover::Result;
use drover::aws::{Aws, During};

use crate::errand::{Hook, InstanceId};
use crate::plan::Outcome;

pub async fn heartbeat(aws: &Aws, hook: &Hook, instance: &InstanceId) -> Result<Outcome> {
    let request = aws.autoscaling().record_lifecycle_action_heartbeat().instance_id(instance.as_str());
    let request = request.auto_scaling_group_name(&hook.group).lifecycle_hook_name(&hook.name);
    answer(request.send().await.during(format!("keep hook {} open for {instance}", hook.name)))
}

pub async fn complete(aws: &Aws, hook: &Hook, instance: &InstanceId, result: &str) -> Result<Outcome> {
    let request = aws.autoscaling().complete_lifecycle_action().instance_id(instance.as_str());
    let request = request.auto_scaling_group_name(&hook.group).lifecycle_hook_name(&hook.name);
    let sent = request.lifecycle_action_result(result).send().await;
    answer(sent.during(format!("complete hook {} for {instance}", hook.name)))
}

/// Auto Scaling has no code of its own for "No active Lifecycle Action found". The requests are otherwise valid,
/// so any `ValidationError` means that the action, its hook or its group is not there.
fn answer<T>(result: Result<T>) -> Result<Outcome> {
    match result {
        Err(error) if error.is("ValidationError") => Ok(Outcome::HookClosed),
        result => result.map(|_| Outcome::Done),
    }
}
