//! What a request can be waiting for, and how logs and reports say it.

use std::fmt;

use drover::{Error, join_names};

use super::member::HoldReason;
use super::remaining_pods::RemainingPods;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The cache's first read has not been answered yet.
    Reading(Source),
    ReadFailed(Source, Error),
    /// The action with this [`operation`](super::Action::operation).
    Call(&'static str),
    /// The hook is open, and the group does not list the instance as waiting yet.
    GroupListing,
    /// A fresh read has shown the group paused or scaled to zero, and the cache does not yet.
    GroupChange,
    NodeToJoin,
    /// The API server is another cluster's.
    OwnCluster,
    /// The Nodes with these names all match the instance.
    AmbiguousNode(Vec<String>),
    Pods(RemainingPods),
    /// A scheduler may still bind a pod that it placed just before the cordon.
    LateBindings,
    VolumesToDetach(Vec<String>),
    /// The pool with this name cannot be read.
    UnreadablePool(String),
    /// The pool with this name is draining the instance's connections.
    ConnectionDraining(String),
    Quorum(HoldReason),
    /// The server with this name leaves etcd first.
    OtherRemoval(String),
    /// The new server with this name or instance id has not finished joining.
    JoiningServer(String),
    /// The kubelets of these voters have yet to show that they are alive.
    KubeletRenewal(Vec<String>),
    EtcdRole,
    /// RKE2 has yet to acknowledge that the member is removed.
    MemberRemoval,
    NodeReady,
    CloudController,
    /// The Node still has the startup taints with these keys.
    StartupTaints(Vec<String>),
    Vote,
    /// Another hook than Drover's holds the instance.
    OtherHooks,
    /// The instance is gone, and its Node is still Ready.
    NodeNotReady,
    /// A finalizer keeps the deleted Node.
    NodeDeletion,
}

impl Wait {
    pub fn is_for_cluster_read(&self) -> bool {
        matches!(
            self,
            Self::Reading(Source::Kubernetes) | Self::ReadFailed(Source::Kubernetes, _)
        )
    }

    /// Whether this ends by itself within moments, so that even a dry run waits for it.
    pub fn is_momentary(&self) -> bool {
        matches!(
            self,
            Self::Reading(_) | Self::Call(_) | Self::LateBindings | Self::KubeletRenewal(_)
        )
    }
}

/// Where a read goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Aws,
    Kubernetes,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::Kubernetes => "the cluster",
        })
    }
}

/// Each text completes "it is waiting for …".
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reading(source) => write!(f, "an answer from {source}"),
            Self::ReadFailed(source, error) => write!(f, "{source}: {error}"),
            Self::Call(operation) => write!(f, "the call to {operation}"),
            Self::GroupListing => write!(f, "its group to list it as waiting"),
            Self::GroupChange => write!(
                f,
                "a new read of its group, which has just been paused or emptied"
            ),
            Self::NodeToJoin => write!(f, "its Node to appear"),
            Self::OwnCluster => write!(f, "the API server of its own cluster"),
            Self::AmbiguousNode(names) => {
                write!(f, "just one Node to match it, but {} do", join_names(names))
            }
            Self::Pods(pods) => write!(f, "pods to leave: {pods}"),
            Self::LateBindings => write!(f, "pods that were being scheduled as it was cordoned"),
            Self::VolumesToDetach(names) => write!(f, "volumes to detach: {}", join_names(names)),
            Self::UnreadablePool(name) => write!(f, "{name} to be readable"),
            Self::ConnectionDraining(name) => write!(f, "its connections to drain from {name}"),
            Self::Quorum(reason) => write!(f, "the cluster to be able to do without it: {reason}"),
            Self::OtherRemoval(other) => write!(f, "{other} to leave etcd first"),
            Self::JoiningServer(other) => write!(f, "{other} to finish joining"),
            Self::KubeletRenewal(names) => write!(
                f,
                "the kubelets of {} to renew their Leases",
                join_names(names)
            ),
            Self::EtcdRole => write!(f, "RKE2 to label its Node as a member of etcd"),
            Self::MemberRemoval => write!(f, "RKE2 to remove its etcd member"),
            Self::NodeReady => write!(f, "its Node to be Ready"),
            Self::CloudController => {
                write!(
                    f,
                    "a cloud controller to lift the taint node.cloudprovider.kubernetes.io/uninitialized"
                )
            }
            Self::StartupTaints(keys) => {
                write!(f, "its Node to lose the taint {}", join_names(keys))
            }
            Self::Vote => write!(f, "its etcd member to have a vote"),
            Self::OtherHooks => write!(f, "its group to let it go"),
            Self::NodeNotReady => write!(f, "Kubernetes to see that its Node is down"),
            Self::NodeDeletion => write!(f, "its Node to go"),
        }
    }
}
