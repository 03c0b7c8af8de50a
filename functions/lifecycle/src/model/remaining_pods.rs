//! The pods that a drain is still waiting for, sorted by what holds each one up.

use std::fmt;
use std::sync::Arc;

use drover::join_names;

use super::pod::{Budget, Pod};
use super::policy::Annotation;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemainingPods {
    pub blocked: Vec<BlockedPods>,
    pub rejected: Vec<RejectedEviction>,
    pub protected: Vec<ProtectedPod>,
    /// How many are being evicted, with nothing in the way so far.
    pub evicting: usize,
    pub stopping: Vec<Arc<Pod>>,
    /// Some are being deleted, because there is no more time to evict them.
    pub is_overdue: bool,
}

/// Pods whose budget allows no disruption.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedPods {
    pub budget: Arc<Budget>,
    pub pods: Vec<Arc<Pod>>,
}

/// An eviction that failed for another reason than a budget with no room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RejectedEviction {
    pub pod: Arc<Pod>,
    pub error: String,
}

/// A pod that asks not to be disrupted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProtectedPod {
    pub pod: Arc<Pod>,
    pub annotation: Annotation,
}

impl RemainingPods {
    pub fn add_blocked(&mut self, pod: &Arc<Pod>, budget: &Arc<Budget>) {
        match self
            .blocked
            .iter_mut()
            .find(|blocked| blocked.budget.uid == budget.uid)
        {
            Some(blocked) => blocked.pods.push(pod.clone()),
            None => self.blocked.push(BlockedPods {
                budget: budget.clone(),
                pods: vec![pod.clone()],
            }),
        }
    }

    pub fn is_blocked(&self) -> bool {
        !self.blocked.is_empty() || !self.rejected.is_empty() || !self.protected.is_empty()
    }

    /// The command that shows more of the first obstacle.
    pub fn fix(&self) -> String {
        if let Some(BlockedPods { budget, .. }) = self.blocked.first() {
            return budget.describe_command();
        }
        let rejected = self.rejected.first().map(|rejected| &rejected.pod);
        let protected = self.protected.first().map(|protected| &protected.pod);
        match rejected.or(protected).or(self.stopping.first()) {
            Some(pod) => pod.describe_command(),
            None => String::new(),
        }
    }
}

impl fmt::Display for RemainingPods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for BlockedPods { budget, pods } in &self.blocked {
            parts.push(format!(
                "budget {budget} allows no disruption ({} of {} pods healthy), which blocks {}",
                budget.healthy_pods,
                budget.expected_pods,
                join_names(pods)
            ));
        }
        for rejected in &self.rejected {
            parts.push(rejected.error.clone());
        }
        for ProtectedPod { pod, annotation } in &self.protected {
            parts.push(format!("{pod} asks not to be disrupted ({annotation})"));
        }
        if !self.stopping.is_empty() {
            parts.push(format!("still stopping: {}", join_names(&self.stopping)));
        }
        if self.evicting > 0 {
            parts.push(format!("{} being evicted", self.evicting));
        }
        f.write_str(&parts.join("; "))
    }
}
