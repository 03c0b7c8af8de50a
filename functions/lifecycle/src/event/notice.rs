//! What the message inside the envelopes says.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use serde::Deserialize;
use serde_json::Value;

use super::envelope::typed;
use crate::errand::{HOOK_PREFIX, Hook, InstanceId, Purpose};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Errand(InstanceId, Purpose),
    /// Readable, and none of Drover's business.
    Ignored {
        subject: String,
        why: String,
    },
}

impl Notice {
    pub(super) fn ignored(subject: impl ToString, why: impl Into<String>) -> Self {
        Self::Ignored { subject: subject.to_string(), why: why.into() }
    }
}

pub fn from_eventbridge(event: EventBridgeEvent) -> Result<Vec<Notice>, String> {
    let notice = match (event.source.as_str(), event.detail_type.as_str()) {
        ("aws.autoscaling", kind) if kind.ends_with("Lifecycle Action") => lifecycle_action(event.detail)?,
        (source, kind) => Notice::ignored(source, format!("Drover has no use for {kind:?}")),
    };
    Ok(vec![notice])
}

/// A message that a group sends to a queue or topic itself.
pub fn from_auto_scaling(message: Value) -> Result<Notice, String> {
    // A new hook's test message and a group's ordinary notifications have an `Event`, and no action to complete.
    match message.get("Event").and_then(Value::as_str) {
        Some(event) => Ok(Notice::ignored(event, "a notification, not a lifecycle action")),
        None => lifecycle_action(message),
    }
}

fn lifecycle_action(detail: Value) -> Result<Notice, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Action {
        auto_scaling_group_name: String,
        lifecycle_hook_name: String,
        lifecycle_transition: String,
        #[serde(rename = "EC2InstanceId")]
        instance: InstanceId,
    }

    let action: Action = typed("a lifecycle action", detail)?;
    let hook = Hook { group: action.auto_scaling_group_name, name: action.lifecycle_hook_name };
    if !hook.name.starts_with(HOOK_PREFIX) {
        return Ok(Notice::ignored(action.instance, format!("hook {} is not Drover's", hook.name)));
    }
    Ok(match action.lifecycle_transition.as_str() {
        "autoscaling:EC2_INSTANCE_TERMINATING" => Notice::Errand(action.instance, Purpose::Terminate(hook)),
        other => Notice::ignored(action.instance, format!("Drover has no use for {other}")),
    })
}
