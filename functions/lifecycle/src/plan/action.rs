//! What a step can ask for. Each action holds all that applying it needs.

use std::sync::Arc;
use std::time::Duration;

use drover::time::{Timestamp, spoken};
use drover::{Change, Error};

use crate::errand::{Hook, InstanceId};
use crate::observe::census::Census;
use crate::observe::node::{Node, Record};
use crate::observe::pod::{Budget, Pod};

/// Every write to a Node is conditional on the version of it that the action holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Heartbeat(Hook, InstanceId),
    Continue(Hook, InstanceId),
    /// Stamps, cordons and labels in one write, so that no kill can leave a cordon without its record.
    Cordon {
        node: Arc<Node>,
        instance: InstanceId,
        record: Record,
    },
    Uncordon {
        node: Arc<Node>,
        at: Timestamp,
        unschedulable: bool,
        excluded: bool,
    },
    RemoveNode(Arc<Node>),
    Evict {
        pod: Arc<Pod>,
        budget: Option<Arc<Budget>>,
    },
    /// Past the pod's budget.
    DeletePod {
        pod: Arc<Pod>,
        grace: Duration,
    },
    TakeCensus(String),
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Done,
    /// The object had changed or gone. The next observation will tell.
    Overtaken,
    /// The API server will not allow the eviction now.
    Refused(Error),
    /// The instance is not waiting on this hook.
    HookClosed,
    Counted(Census),
    Failed(Error),
}

/// Actions with the same key are attempts at the same thing: its name in reports, and its object.
pub type Key = (&'static str, String);

impl Action {
    pub fn key(&self) -> Key {
        let version = |node: &Node| format!("{}@{}", node.uid, node.version);
        match self {
            Self::Heartbeat(hook, _) => ("heartbeat", hook.name.clone()),
            Self::Continue(hook, _) => ("continue", hook.name.clone()),
            Self::Cordon { node, .. } => ("cordon", version(node)),
            Self::Uncordon { node, .. } => ("uncordon", version(node)),
            Self::RemoveNode(node) => ("remove-node", version(node)),
            Self::Evict { pod, .. } => ("evict", pod.uid.clone()),
            Self::DeletePod { pod, .. } => ("delete-pod", pod.uid.clone()),
            Self::TakeCensus(node) => ("list-pods", node.clone()),
        }
    }

    pub fn subject(&self) -> String {
        match self {
            Self::Heartbeat(_, instance) | Self::Continue(_, instance) => instance.to_string(),
            Self::Cordon { node, .. } | Self::Uncordon { node, .. } | Self::RemoveNode(node) => node.name.clone(),
            Self::Evict { pod, .. } | Self::DeletePod { pod, .. } => pod.to_string(),
            Self::TakeCensus(node) => node.clone(),
        }
    }

    /// The report's entry for this action; reads and heartbeats have none.
    pub fn change(&self) -> Option<Change> {
        let detail = match self {
            Self::Heartbeat(..) | Self::TakeCensus(_) => return None,
            Self::Continue(hook, _) => format!("completed hook {} of {}", hook.name, hook.group),
            Self::Cordon { record, .. } => record.reason.to_string(),
            Self::Uncordon { .. } => "back in service".into(),
            Self::RemoveNode(_) => "its instance will not come back".into(),
            Self::Evict { budget: Some(budget), .. } => format!("within budget {budget}"),
            Self::Evict { budget: None, .. } => "no budget guards it".into(),
            Self::DeletePod { grace, .. } => format!("out of time to evict it; it has {} to stop", spoken(*grace)),
        };
        Some(Change { action: self.key().0, subject: self.subject(), detail })
    }

    /// The reason of the Kubernetes Event that tells of this action.
    pub fn event_reason(&self) -> Option<&'static str> {
        Some(match self {
            Self::Heartbeat(..) | Self::TakeCensus(_) => return None,
            Self::Continue(..) => "HookCompleted",
            Self::Cordon { .. } => "Cordoned",
            Self::Uncordon { .. } => "Uncordoned",
            Self::RemoveNode(_) => "NodeRemoved",
            Self::Evict { .. } => "Evicting",
            Self::DeletePod { .. } => "DeletingPods",
        })
    }

    /// Whether this changes nothing, and so is done in a dry run too.
    pub fn is_read(&self) -> bool {
        matches!(self, Self::TakeCensus(_))
    }
}
