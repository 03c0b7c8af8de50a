//! I/O into plain data.

pub mod census;
pub mod groups;
pub mod machines;
mod mirror;
pub mod node;
pub mod pod;

use std::cell::OnceCell;
use std::sync::Arc;

use drover::Error;
use drover::settings::ClusterName;
use futures::FutureExt;
use futures::future::{BoxFuture, pending, select_all};
use kube::runtime::watcher::Config;
use tokio::sync::watch::Receiver;

use self::census::Census;
use self::groups::Groups;
use self::machines::Machines;
use self::mirror::{Mirror, Table};
use self::node::Node;
use self::pod::{Attachment, Budget, Pod};
use crate::errand::InstanceId;
use crate::handler::Lifecycle;
use crate::plan::{Attempts, Watch};

/// What is known of something. A failure to read it is never taken for its absence.
#[derive(Clone, Debug, Default)]
pub enum Sight<T> {
    #[default]
    Pending,
    Blind(Error),
    Seen(T),
}

impl<T> Sight<T> {
    pub fn seen(&self) -> Option<&T> {
        if let Self::Seen(value) = self { Some(value) } else { None }
    }

    pub fn seen_mut(&mut self) -> Option<&mut T> {
        if let Self::Seen(value) = self { Some(value) } else { None }
    }

    fn map<U>(&self, f: impl FnOnce(&T) -> U) -> Sight<U> {
        match self {
            Self::Pending => Sight::Pending,
            Self::Blind(error) => Sight::Blind(error.clone()),
            Self::Seen(value) => Sight::Seen(f(value)),
        }
    }
}

/// Everything that one errand's next step is decided from.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub groups: Sight<Arc<Groups>>,
    pub machines: Sight<Arc<Machines>>,
    pub nodes: Sight<Vec<Arc<Node>>>,
    /// Those on the Node that is being drained.
    pub pods: Sight<Vec<Arc<Pod>>>,
    pub budgets: Sight<Vec<Arc<Budget>>>,
    pub attachments: Sight<Vec<Arc<Attachment>>>,
    /// Whether the hook's action was open when Auto Scaling last said.
    pub hook_open: Option<bool>,
    pub census: Option<Census>,
    pub attempts: Attempts,
}

/// The mirrors that an invocation's errands share. Those of the cluster start only when a plan asks for them.
pub struct Lookout<'a> {
    function: &'a Lifecycle,
    groups: Mirror<Arc<Groups>>,
    machines: Mirror<Arc<Machines>>,
    nodes: OnceCell<Mirror<Table<Node>>>,
    budgets: OnceCell<Mirror<Table<Budget>>>,
    attachments: OnceCell<Mirror<Table<Attachment>>>,
}

impl<'a> Lookout<'a> {
    pub fn new(function: &'a Lifecycle, cluster: &ClusterName, instances: Vec<InstanceId>) -> Self {
        let (aws, cluster) = (function.aws.clone(), cluster.clone());
        let groups = Mirror::poll(move || groups::read(aws.clone(), cluster.clone()));
        let aws = function.aws.clone();
        let machines = Mirror::poll(move || machines::read(aws.clone(), instances.clone()));
        let (nodes, budgets, attachments) = Default::default();
        Self { function, groups, machines, nodes, budgets, attachments }
    }

    /// Reads the groups again now, after a call that changed them.
    pub fn refresh_groups(&self) {
        self.groups.refresh();
    }

    pub fn view(&self) -> View<'_> {
        let (nodes, pods, budgets, attachments) = Default::default();
        let (groups, machines) = (self.groups.subscribe(), self.machines.subscribe());
        View { lookout: self, groups, machines, nodes, pods, budgets, attachments, drained: None }
    }
}

type Feed<T> = Option<Receiver<Sight<Table<T>>>>;

/// One errand's subscription to the mirrors.
pub struct View<'a> {
    lookout: &'a Lookout<'a>,
    groups: Receiver<Sight<Arc<Groups>>>,
    machines: Receiver<Sight<Arc<Machines>>>,
    nodes: Feed<Node>,
    pods: Feed<Pod>,
    budgets: Feed<Budget>,
    attachments: Feed<Attachment>,
    /// The Node whose pods are mirrored, and the mirror.
    drained: Option<(String, Mirror<Table<Pod>>)>,
}

impl View<'_> {
    pub fn follow(&mut self, watch: &Watch) {
        let Lookout { function: Lifecycle { cluster, .. }, nodes, budgets, attachments, .. } = self.lookout;
        if watch.nodes && self.nodes.is_none() {
            self.nodes = Some(nodes.get_or_init(|| Mirror::watch(cluster, Config::default(), Node::of)).subscribe());
        }
        let Some(node) = &watch.pods_on else { return };
        if self.drained.as_ref().is_none_or(|(drained, _)| drained != node) {
            let pods = Mirror::watch(cluster, Config::default().fields(&pod::on_node(node)), Pod::of);
            self.pods = Some(pods.subscribe());
            self.drained = Some((node.clone(), pods));
            self.budgets =
                Some(budgets.get_or_init(|| Mirror::watch(cluster, Config::default(), Budget::of)).subscribe());
            let attachments = attachments.get_or_init(|| Mirror::watch(cluster, Config::default(), Attachment::of));
            self.attachments = Some(attachments.subscribe());
        }
    }

    pub fn update(&mut self, seen: &mut Observation) {
        fn list<T>(feed: &mut Feed<T>) -> Sight<Vec<Arc<T>>> {
            let rows = |table: &Table<T>| table.values().cloned().collect();
            feed.as_mut().map(|feed| feed.borrow_and_update().map(rows)).unwrap_or_default()
        }
        seen.groups = self.groups.borrow_and_update().clone();
        seen.machines = self.machines.borrow_and_update().clone();
        seen.nodes = list(&mut self.nodes);
        seen.pods = list(&mut self.pods);
        seen.budgets = list(&mut self.budgets);
        seen.attachments = list(&mut self.attachments);
    }

    /// Returns when anything has changed since the last update.
    pub async fn changed(&mut self) {
        fn change<T: Send + Sync>(feed: Option<&mut Receiver<T>>) -> BoxFuture<'_, ()> {
            feed.map_or(pending().boxed(), |feed| feed.changed().map(drop).boxed())
        }
        let changes = [
            change(Some(&mut self.groups)),
            change(Some(&mut self.machines)),
            change(self.nodes.as_mut()),
            change(self.pods.as_mut()),
            change(self.budgets.as_mut()),
            change(self.attachments.as_mut()),
        ];
        select_all(changes).await;
    }
}
