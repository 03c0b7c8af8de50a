//! I/O with no decisions: each action is one call, and its answer one outcome.

pub mod announce;
mod hook;
mod node;
mod pod;

use drover::Result;

use crate::handler::Lifecycle;
use crate::observe::census;
use crate::plan::{Action, Outcome};

pub async fn apply(action: &Action, function: &Lifecycle) -> Outcome {
    let Lifecycle { aws, cluster, .. } = function;
    let outcome = match action {
        Action::Heartbeat(hook, instance) => hook::heartbeat(aws, hook, instance).await,
        Action::Continue(hook, instance) => hook::complete(aws, hook, instance, "CONTINUE").await,
        Action::Cordon { node, instance, record } => node::cordon(cluster, node, instance, record).await,
        Action::Uncordon { node, at, unschedulable, excluded } => {
            node::uncordon(cluster, node, *at, *unschedulable, *excluded).await
        }
        Action::RemoveNode(node) => node::remove(cluster, node).await,
        Action::Evict { pod, .. } => pod::evict(cluster, pod).await,
        Action::DeletePod { pod, grace } => pod::delete(cluster, pod, *grace).await,
        Action::TakeCensus(node) => census::take(cluster, node).await.map(Outcome::Counted),
    };
    outcome.unwrap_or_else(Outcome::Failed)
}

/// The outcome of a write that names the UID or the version of its object.
fn conditional<T>(result: Result<T>) -> Result<Outcome> {
    match result {
        Err(error) if error.is("NotFound") || error.is("Conflict") => Ok(Outcome::Overtaken),
        result => result.map(|_| Outcome::Done),
    }
}
