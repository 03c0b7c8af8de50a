//! How an action is put in a sentence.

use super::action::{Action, NodeEdit};
use super::live_read::LiveRead;

impl Action {
    /// This completes "the call to …" and "could not …". "It" is the instance or group that the
    /// sentence is about.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Read(read) => read.operation(),
            Self::EditNode(_, edit) => edit.operation(),
            Self::Heartbeat(..) => "send its hook a heartbeat",
            Self::CompleteHook(..) => "complete its hook",
            Self::PutHook { .. } => "add a lifecycle hook",
            Self::DeleteHook(_) => "delete a lifecycle hook",
            Self::StartRefresh { .. } => "start an instance refresh",
            Self::CancelRefresh { .. } => "cancel the instance refresh",
            Self::EditGroup(..) => "pause or resume the group",
            Self::Replace { .. } => "replace it",
            Self::Register { .. } => "register it with a load balancer",
            Self::Deregister { .. } => "deregister it from a load balancer",
            Self::RecordRoll(..) => "record the roll's progress",
            Self::RecordRepairs(_) => "record the repairs",
            Self::SetLeaseHolder(_) => "record whose turn it is to leave etcd",
            Self::RecordServers { .. } => "record which instances may be etcd members",
            Self::Evict { .. } => "evict a pod",
            Self::DeletePod { .. } => "delete a pod",
        }
    }
}

impl LiveRead {
    fn operation(&self) -> &'static str {
        match self {
            Self::NodePods { .. } => "list its pods",
            Self::ControlPlane => "read the state of the servers",
            Self::Lease => "read the roll's progress",
            Self::Hooks { .. } => "list lifecycle hooks",
            Self::InstanceRefresh { .. } => "list instance refreshes",
            Self::ScheduledChanges => "list EC2's scheduled events",
            Self::Instances { .. } => "describe instances",
            Self::Activities { .. } => "list scaling activities",
            Self::DeregistrationDelay { .. } => "read a deregistration delay",
        }
    }
}

impl NodeEdit {
    fn operation(&self) -> &'static str {
        match self {
            Self::Stamp(_) => "label its Node with its instance id",
            Self::Cordon(..) => "cordon its Node",
            Self::Progress(_) => "record the drain's progress",
            Self::Uncordon { .. } => "uncordon its Node",
            Self::Claim(_) => "make it the only server that is leaving etcd",
            Self::Mark(_) => "mark it for removal from etcd",
            Self::Delete => "delete its Node",
            Self::Taint(_) => "taint its Node",
            Self::Untaint(_) => "lift its Node's taint",
        }
    }
}
