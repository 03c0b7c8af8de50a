//! `drover-lifecycle`, through its built binary.

mod credential;
mod draining;
mod events;
mod finding_nodes;
mod manual;
mod recovery;
mod timeouts;

use drover_tests::{Host, Sandbox};
use serde_json::{Value, json};

/// An empty list, for comparing.
const NONE: [&str; 0] = [];

/// A sandbox with one agent that runs the pod `web-1`.
async fn one_agent() -> (Sandbox, Host) {
    let sandbox = Sandbox::start().await;
    let host = sandbox.agent().await;
    sandbox.run_pod("web-1", &host, json!({})).await;
    (sandbox, host)
}

/// The same, with a budget that never lets the pod go.
async fn blocked_agent() -> (Sandbox, Host) {
    let (sandbox, host) = one_agent().await;
    sandbox.budget("web", json!({"minAvailable": 1})).await;
    (sandbox, host)
}

fn ask(action: &str, host: &Host) -> Value {
    json!({"action": action, "instance_id": host.id})
}

/// The hook was continued with nothing left on the Node, and the Node is gone.
async fn assert_retired(sandbox: &Sandbox, host: &Host) {
    let completion = sandbox.completion(host).expect("the hook is completed");
    assert_eq!((&*completion.result, completion.pods_left), ("CONTINUE", vec![]));
    assert_eq!(sandbox.node(host).await, None);
}
