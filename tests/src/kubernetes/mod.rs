//! Kubernetes: a real control plane, and simulations of what would run on the nodes.

mod api;
pub(crate) mod availability;
mod cleanup;
mod clock;
pub(crate) mod control_plane;
pub mod election;
pub(crate) mod kubelet;
pub mod members;
pub(crate) mod node_leases;
mod nodes;
pub mod pki;
pub(crate) mod pool;
pub(crate) mod proxy;
mod tls;
mod webhooks;
mod workloads;

pub use self::api::{NAMESPACE, NODES, PODS, merged};
pub use self::webhooks::Webhook;
