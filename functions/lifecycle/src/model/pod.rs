//! Pods, the disruption budgets that cover them, and the volumes that they leave attached.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use drover::shell_quote;
use drover::time::Timestamp;
use kube::core::{Selector, SelectorExt};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// What it shares with the pod that would replace it: its owner's UID, or else its name.
    pub owner: String,
    pub created_at: Timestamp,
    /// It is a DaemonSet's pod or the mirror of a static pod, so it would come straight back if it
    /// were evicted.
    pub is_daemon_or_static: bool,
    /// Its priority class is `system-cluster-critical` or `system-node-critical`.
    pub is_critical: bool,
    pub tolerates_cordon: bool,
    pub is_ready: bool,
    /// Its containers have ended, though the object remains.
    pub has_stopped: bool,
    pub grace_period: Duration,
    /// Its `deletionTimestamp`: once it is being deleted, the end of its grace period.
    pub stops_at: Option<Timestamp>,
    pub finalizers: Vec<String>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
}

impl Pod {
    /// The command that shows it.
    pub fn describe_command(&self) -> String {
        format!(
            "kubectl -n {} describe pod {}",
            shell_quote(&self.namespace),
            shell_quote(&self.name)
        )
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A consistent list of one Node's pods. A watch can lag or hang, so no drain ends without this.
#[derive(Clone, Debug, Default)]
pub struct NodePods {
    /// When the read began. Every pod that was bound to the Node before this is in the list.
    pub read_at: Timestamp,
    pub pods: Vec<Arc<Pod>>,
    /// The PersistentVolumes that running pods hold, and that will therefore not be detached.
    pub volumes_in_use: BTreeSet<String>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// `None` selects no pod, while an empty selector selects them all.
    pub selector: Option<Selector>,
    pub allows_disruption: bool,
    pub healthy_pods: i32,
    pub expected_pods: i32,
    /// How many of them have to stay healthy. This is `None` while the status is out of date.
    pub needed_pods: Option<i32>,
    /// The labels that its selector requires exactly.
    pub match_labels: BTreeMap<String, String>,
    /// What shows which operator made it: the keys of its labels, and its owners' API versions.
    pub operator_hints: Vec<String>,
}

impl Budget {
    /// Whether one pod could be under both. Only the pods can show that one is.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let excludes_other = self.match_labels.iter().any(|(key, value)| {
            let others = other.match_labels.get(key);
            others.is_some_and(|others| others != value)
        });
        self.namespace == other.namespace && !excludes_other
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace
            && self
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// The command that shows it.
    pub fn describe_command(&self) -> String {
        format!(
            "kubectl -n {} describe pdb {}",
            shell_quote(&self.namespace),
            shell_quote(&self.name)
        )
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A VolumeAttachment.
#[derive(Clone, Debug)]
pub struct Attachment {
    pub name: String,
    pub node: String,
    /// The PersistentVolume. An inline volume has none.
    pub volume: Option<String>,
}
