//! A cluster of real nodes in two Auto Scaling groups, laid out as rke2-aws-tf lays one out.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::api::{API_PORT, ApiClient, api_url, condition, name_of};
use super::etcd::{EtcdClient, Member};
use super::fabric::{self, GATEWAY};
use super::nodes::Nodes;
use super::rke2::SUPERVISOR_PORT;
use super::{Machine, load_balancer, log, wait_until};
use crate::kubernetes::NODES;
use crate::{AGENTS, CLUSTER, Host, SERVERS, Sandbox, samples};

const DEREGISTRATION_DELAY: Duration = Duration::from_secs(5);
/// The time from a spot warning to the end of the instance.
const SPOT_NOTICE: Duration = Duration::from_secs(120);
/// How long EC2's status checks take to notice a dead instance. In AWS it is some minutes.
const STATUS_CHECK_DELAY: Duration = Duration::from_secs(40);

pub struct Cluster {
    pub sandbox: Sandbox,
    /// A client that goes through the control plane's load balancer.
    pub api: ApiClient,
    pub(super) nodes: Nodes,
    /// When each instance that was made to die in silence did so.
    silent_deaths: Mutex<Vec<Instant>>,
}

impl Cluster {
    /// Boots the nodes, and waits until each is Ready and each server votes. The groups have no
    /// lifecycle hooks, and there is nothing of Drover's in the cluster.
    pub async fn start(servers: usize, agents: usize) -> Self {
        assert!(fabric::is_inside(), "real nodes run only in a fabric");
        log(format!("starting {servers} servers and {agents} agents"));

        let sandbox = Sandbox::with_cluster_at(&api_url(GATEWAY)).await;
        sandbox.balancing().delay = DEREGISTRATION_DELAY;
        sandbox.add_group(SERVERS, CLUSTER, "server").await;

        let cluster = Self {
            api: ApiClient::new(&sandbox.plane.pki, GATEWAY).await,
            nodes: Nodes::new(Arc::clone(&sandbox)),
            silent_deaths: Mutex::default(),
            sandbox,
        };
        for port in [API_PORT, SUPERVISOR_PORT] {
            let name = format!("control-plane-{port}");
            cluster.attach_load_balancer(SERVERS, &name, port).await;
        }

        cluster.run_group(SERVERS, servers);
        // An agent's kubelet would wait ever longer between its attempts to register.
        wait_until("the API answers", async || cluster.api.is_ready().await).await;
        cluster.run_group(AGENTS, agents);

        wait_until("every node has joined", async || {
            let nodes = cluster.api.list(NODES).await.unwrap_or_default();
            count_true(&nodes, "Ready") == servers + agents
                && count_true(&nodes, "EtcdIsVoter") == servers
        })
        .await;
        cluster
    }

    /// The hosts of a group that have power, oldest first.
    pub fn running(&self, group: &str) -> Vec<Host> {
        self.nodes.running(group)
    }

    pub fn machine(&self, host: &Host) -> Arc<Machine> {
        self.nodes.machine(host)
    }

    /// The names of the Nodes in alphabetical order, if the API answers.
    pub async fn node_names(&self) -> Option<Vec<String>> {
        let nodes = self.api.list(NODES).await.ok()?;
        Some(nodes.iter().map(|node| name_of(node).into()).collect())
    }

    /// etcd's members, as the oldest running server that answers lists them.
    pub async fn members(&self) -> Option<Vec<Member>> {
        for server in self.running(SERVERS) {
            if let Ok(members) = EtcdClient::at(&server.ip).members().await {
                return Some(members);
            }
        }
        None
    }

    /// Sends a spot warning. Two minutes later EC2 takes the instance, whatever is running on it,
    /// and only then does its group replace it.
    pub async fn send_spot_warning(&self, host: &Host) {
        log(format!("{} gets a spot warning", host.name));
        let queue = self.sandbox.queue.clone();
        queue.send(samples::about("spot-warning", host)).await;

        let world = Arc::clone(&self.sandbox);
        let nodes = self.nodes.clone();
        let host = host.clone();
        self.sandbox.spawn(async move {
            tokio::time::sleep(SPOT_NOTICE).await;
            nodes.cut_power(&host);
            world.terminate_in_ec2(&host).await;
            queue.send(samples::about("state-change", &host)).await;
            world.start_termination(&host);
        });
    }

    /// Stops an instance with no warning and no reset on any connection. EC2 goes on listing it as
    /// running, and its group replaces it when a status check has failed.
    pub fn kill_in_silence(&self, host: &Host) {
        self.silent_deaths.lock().unwrap().push(Instant::now());
        self.nodes.cut_power(host);

        let world = Arc::clone(&self.sandbox);
        let host = host.clone();
        self.sandbox.spawn(async move {
            tokio::time::sleep(STATUS_CHECK_DELAY).await;
            log(format!("{} fails its status check", host.name));
            world.start_termination(&host);
        });
    }

    /// Stops an instance's operating system. EC2 and its group go on finding it healthy.
    pub fn hang(&self, host: &Host) {
        self.nodes.cut_power(host);
    }

    /// Scales both groups to zero, as `terraform destroy` does, and waits until they are empty.
    pub async fn destroy(&self) {
        log("every instance is destroyed");
        for group in [SERVERS, AGENTS] {
            self.sandbox.scaling().group_mut(group).desired = 0;
        }
        wait_until("the groups are empty", async || {
            self.sandbox.scaling().instances.is_empty()
        })
        .await;
        self.nodes.rke2.forget_cluster();
    }

    /// Has a server stop, restore the snapshot as the only member of etcd, and start again.
    pub fn reset(&self, server: &Host, snapshot: Vec<u8>) {
        self.nodes.rke2.reset(server, snapshot);
    }

    pub(super) fn silent_deaths(&self) -> Vec<Instant> {
        self.silent_deaths.lock().unwrap().clone()
    }

    /// Puts a load balancer in front of a group, with a target group that Auto Scaling keeps.
    pub(super) async fn attach_load_balancer(&self, group: &str, name: &str, port: u16) {
        self.sandbox.attach_target_group(group, name, port).await;
        load_balancer::start(&self.sandbox, name, port).await;
    }

    fn run_group(&self, name: &str, desired: usize) {
        let mut scaling = self.sandbox.scaling();
        let group = scaling.group_mut(name);
        group.hooks.clear();
        group.desired = desired;
        drop(scaling);

        self.sandbox.run_group(name, self.nodes.clone());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.nodes.print_logs();
        }
    }
}

/// The number of Nodes on which a condition is true.
fn count_true(nodes: &[Value], kind: &str) -> usize {
    let conditions = nodes.iter().map(|node| condition(node, kind));
    conditions.filter(|it| it["status"] == "True").count()
}
