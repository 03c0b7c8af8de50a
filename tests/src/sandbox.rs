//! Starts an AWS account and, for most tests, a cluster. They are set up as a user's would be, and
//! the functions are configured for them.

use std::ops::Deref;
use std::sync::Arc;

use reqwest::Method;
use serde_json::json;
use tokio::net::TcpListener;

use crate::access::LIFECYCLE_FILE;
use crate::admission::Admission;
use crate::aws::Account;
use crate::kubernetes::control_plane::ControlPlane;
use crate::kubernetes::{kubelet, members, node_leases, pool};
use crate::world::ProxyAddresses;
use crate::{Lambda, Queue, World, aws, kubernetes};

/// The name of the cluster.
pub const CLUSTER: &str = "prod";
/// The Auto Scaling group of the agents, which every sandbox has.
pub const AGENTS: &str = "prod-agents";
/// The Auto Scaling group of the servers, which [`World::servers`] creates.
pub const SERVERS: &str = "prod-servers";
pub const LOOPBACK: &str = "127.0.0.1";

/// A cached kubeconfig has this in place of the proxy's URL, which differs in each sandbox.
const API_URL_PLACEHOLDER: &str = "<proxy>";
/// Nothing listens here.
const NO_API_URL: &str = "https://127.0.0.1:1";

/// A running [`World`], with the two queues of `drover-lifecycle`.
///
/// Dropping it stops its background tasks. It also fails the test if any part saw something that
/// must never happen, such as a lost quorum or a call that the function's role does not allow.
pub struct Sandbox {
    world: Arc<World>,
    pub queue: Queue,
    pub dead_letters: Queue,
    _admission: Admission,
}

impl Sandbox {
    /// Starts a sandbox in which `drover-kubeconfig` has published the credential of
    /// `drover-lifecycle`.
    pub async fn start() -> Self {
        let sandbox = Self::open(LOOPBACK).await;

        let cached = sandbox.plane.lifecycle_kubeconfig.lock().unwrap().clone();
        let template = match cached {
            Some(template) => template,
            None => sandbox.create_lifecycle_kubeconfig().await,
        };

        let kubeconfig = template.replace(API_URL_PLACEHOLDER, &sandbox.api_url);
        sandbox.publish(LIFECYCLE_FILE, kubeconfig).await;
        *sandbox.plane.lifecycle_kubeconfig.lock().unwrap() = Some(template);
        sandbox
    }

    /// Starts a sandbox with nothing of Drover's in the cluster.
    pub async fn bare() -> Self {
        Self::bare_at(LOOPBACK).await
    }

    /// Like [`Self::bare`], with the proxies listening on `address`, such as the gateway of a
    /// Docker network.
    pub async fn bare_at(address: &str) -> Self {
        let sandbox = Self::open(address).await;
        sandbox.plane.lifecycle_kubeconfig.lock().unwrap().take();
        sandbox.remove_accounts().await;
        sandbox
    }

    async fn open(address: &str) -> Self {
        let admission = Admission::wait().await;
        let (plane, account) = tokio::join!(pool::acquire(), Account::open());

        let aws_listener = TcpListener::bind((address, 0)).await.unwrap();
        let kubernetes_listener = TcpListener::bind((address, 0)).await.unwrap();
        let proxies = ProxyAddresses {
            aws: aws_listener.local_addr().unwrap(),
            kubernetes: kubernetes_listener.local_addr().unwrap(),
        };

        let world = Arc::new(World::new(plane, account, proxies).await);
        tokio::join!(world.empty_cluster(), world.populate_account());

        world.spawn(aws::proxy::serve(world.clone(), aws_listener));
        world.spawn(kubernetes::proxy::serve(world.clone(), kubernetes_listener));
        world.spawn(kubelet::run(world.clone()));
        world.spawn(members::run(world.clone()));
        world.spawn(node_leases::run(world.clone()));
        Self::with_queues(world, admission).await
    }

    /// Starts only the AWS account, which is all that a test needs if nothing in it calls Kubernetes.
    pub async fn without_cluster() -> Self {
        Self::with_cluster_at(NO_API_URL).await
    }

    /// Starts only the AWS account, for a cluster that runs elsewhere, such as on real nodes.
    /// Functions reach it at `api_url`, so their calls to it are not on the wire.
    pub(crate) async fn with_cluster_at(api_url: &str) -> Self {
        let admission = Admission::wait().await;
        let plane = Arc::new(ControlPlane::elsewhere(api_url));

        let aws_listener = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
        let proxies = ProxyAddresses {
            aws: aws_listener.local_addr().unwrap(),
            kubernetes: api_url.trim_start_matches("https://").parse().unwrap(),
        };

        let world = Arc::new(World::new(plane, Account::open().await, proxies).await);
        world.populate_account().await;
        world.spawn(aws::proxy::serve(world.clone(), aws_listener));
        Self::with_queues(world, admission).await
    }

    async fn with_queues(world: Arc<World>, admission: Admission) -> Self {
        Self {
            queue: Queue::create(world.clone(), "lifecycle").await,
            dead_letters: Queue::create(world.clone(), "dead-letters").await,
            world,
            _admission: admission,
        }
    }

    /// Runs `drover-kubeconfig`, and returns the kubeconfig that it publishes for
    /// `drover-lifecycle`, with [`API_URL_PLACEHOLDER`] as its server.
    async fn create_lifecycle_kubeconfig(&self) -> String {
        self.remove_accounts().await;

        let function = self
            .kubeconfig()
            .set("DROVER_PROFILES", "none")
            .on_log(|_| {});
        let invoked = function.invoke(json!({})).await;
        assert!(invoked.is_finished(), "{invoked:?}");
        self.wire.forget_calls();

        let kubeconfig = self.published(LIFECYCLE_FILE).await.unwrap();
        kubeconfig.replace(&self.api_url, API_URL_PLACEHOLDER)
    }

    /// `drover-dns`, configured for the hosted zones with these ids.
    pub fn dns(&self, zones: &str) -> Lambda {
        Lambda::new(self.world.clone(), "dns")
            .set("DROVER_CLUSTER", CLUSTER)
            .set("DROVER_ZONES", zones)
    }

    /// `drover-kubeconfig`, with its default profile.
    pub fn kubeconfig(&self) -> Lambda {
        let source = format!("s3://{}/rke2.yaml", self.bucket());
        let destination = self.published_at("");

        Lambda::new(self.world.clone(), "kubeconfig")
            .set("DROVER_CLUSTER", CLUSTER)
            .set("DROVER_SOURCE_KUBECONFIG", &source)
            .set("DROVER_PUBLISH_TO", destination.trim_end_matches('/'))
    }

    /// `drover-network`, configured for the cluster that [`aws::vpc`] builds.
    pub fn network(&self) -> Lambda {
        Lambda::new(self.world.clone(), "network").set("DROVER_CLUSTER", aws::vpc::CLUSTER)
    }

    /// `drover-snapshots`, configured for an S3 folder and with no archive.
    pub fn snapshots(&self, folder: &str) -> Lambda {
        Lambda::new(self.world.clone(), "snapshots")
            .set("DROVER_CLUSTER", CLUSTER)
            .set("DROVER_SNAPSHOTS", folder)
    }

    /// `drover-lifecycle`, configured as `template.yaml` would configure it.
    pub fn lifecycle(&self) -> Lambda {
        Lambda::new(self.world.clone(), "lifecycle")
            .set("DROVER_CLUSTER", CLUSTER)
            .set("DROVER_KUBECONFIG", &self.published_at(LIFECYCLE_FILE))
            .set("DROVER_QUEUE_URL", &self.queue.url)
            .set("DROVER_DEAD_LETTER_URL", &self.dead_letters.url)
    }
}

impl Deref for Sandbox {
    type Target = Arc<World>;

    fn deref(&self) -> &Arc<World> {
        &self.world
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop_tasks();
        // The stacks' functions refer to the world, which would keep their processes alive.
        self.stacks.lock().unwrap().clear();
        let violations = self.violations().join("\n");

        // A second panic would abort the process, and with it the other tests.
        if std::thread::panicking() {
            eprintln!("{violations}");
            return;
        }
        assert!(violations.is_empty(), "{violations}");

        pool::release(self.plane.clone());
    }
}

impl World {
    /// Creates what an account has before any function runs: RKE2's bucket with `rke2.yaml`, the
    /// stack's bucket, and the agents' group.
    async fn populate_account(self: &Arc<Self>) {
        self.add_bucket(&format!("{CLUSTER}-rke2"), false).await;
        self.add_bucket("drover", true).await;
        self.write_source(self.plane.pki.kubeconfig(&self.api_url))
            .await;
        self.add_group(AGENTS, CLUSTER, "agent").await;
    }

    /// The name of the bucket that holds `rke2.yaml`.
    pub fn bucket(&self) -> String {
        format!("{CLUSTER}-rke2-{}", self.aws.id)
    }

    /// Writes `rke2.yaml`, the source kubeconfig of `drover-kubeconfig`.
    pub async fn write_source(&self, text: String) {
        let path = format!("/{}/rke2.yaml", self.bucket());
        self.aws.s3(Method::PUT, &path, &[], text).await;
    }
}
