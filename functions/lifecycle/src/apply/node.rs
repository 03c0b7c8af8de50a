//! Writes to a Node, each refused by the API server if the Node is no longer as it was seen.

use drover::Result;
use drover::cluster::Cluster;
use drover::time::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::conditional;
use crate::errand::InstanceId;
use crate::observe::node::{EXCLUDED, Node, RECORD, Record, STAMP, UNCORDONED};
use crate::plan::Outcome;

pub async fn cordon(cluster: &Cluster, node: &Node, instance: &InstanceId, record: &Record) -> Result<Outcome> {
    let annotations = json!({STAMP: instance, RECORD: json!(record).to_string()});
    let labels = if record.labelled { json!({EXCLUDED: "true"}) } else { json!({}) };
    patch(cluster, "cordon", node, annotations, labels, json!({"unschedulable": true})).await
}

pub async fn uncordon(
    cluster: &Cluster,
    node: &Node,
    at: Timestamp,
    unschedulable: bool,
    excluded: bool,
) -> Result<Outcome> {
    let annotations = json!({RECORD: null, UNCORDONED: at});
    let labels = if excluded { json!({}) } else { json!({EXCLUDED: null}) };
    patch(cluster, "uncordon", node, annotations, labels, json!({"unschedulable": unschedulable})).await
}

async fn patch(
    cluster: &Cluster,
    verb: &str,
    node: &Node,
    annotations: Value,
    labels: Value,
    spec: Value,
) -> Result<Outcome> {
    // Versions are unique across objects, so this also rules out a new Node of the same name.
    let metadata = json!({"resourceVersion": node.version, "annotations": annotations, "labels": labels});
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
    let params = PatchParams { field_manager: Some("drover".into()), ..PatchParams::default() };
    let call = async |client| Api::<core::Node>::all(client).patch(&node.name, &params, &patch).await;
    conditional(cluster.call(format!("{verb} {}", node.name), call).await)
}

pub async fn remove(cluster: &Cluster, node: &Node) -> Result<Outcome> {
    let as_seen = Preconditions { uid: Some(node.uid.clone()), resource_version: Some(node.version.clone()) };
    let params = DeleteParams::default().preconditions(as_seen);
    let call = async |client| Api::<core::Node>::all(client).delete(&node.name, &params).await;
    conditional(cluster.call(format!("remove the Node {}", node.name), call).await)
}
