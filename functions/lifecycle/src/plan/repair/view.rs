//! Counts each group's instances that are in service, and finds those that do no work.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use drover::InstanceId;
use drover::time::{Shift, Timestamp};

use crate::model::{
    AutoScalingState, ControlPlane, CordonReason, GroupState, Health, Instance, LifecycleState,
    Node, Repairs,
};
use crate::plan::identity::{NodeSearch, claimants_by_instance};
use crate::settings::Settings;

/// After a partition or an outage, the kubelets that are coming back do so within this of each other.
const RECOVERY_TIME: Duration = Duration::from_mins(5);

pub struct View<'a> {
    pub now: Timestamp,
    pub settings: &'a Settings,
    /// The groups that are not paused.
    pub groups: Vec<GroupView<'a>>,
    /// How many Nodes have just become Ready again.
    pub recovered: usize,
    /// The name of a Ready Node that matches no instance, if there is one.
    pub unidentified_node: Option<&'a str>,
}

pub struct GroupView<'a> {
    pub state: &'a GroupState,
    pub in_service: usize,
    pub down: Vec<Down<'a>>,
    /// When the newest of its instances booted.
    pub latest_boot: Timestamp,
    /// When the newest of those with a Ready Node did.
    pub latest_ready_boot: Option<Timestamp>,
}

/// An instance in service that has no Ready Node.
pub struct Down<'a> {
    pub instance_id: InstanceId,
    pub node: Option<&'a Node>,
    pub since: Timestamp,
    /// It has been down for long enough, and nothing says to spare it.
    is_due: bool,
}

impl<'a> View<'a> {
    pub fn new(
        auto_scaling: &'a AutoScalingState,
        control_plane: &ControlPlane,
        nodes: &'a [Arc<Node>],
        stored: &Repairs,
        settings: &'a Settings,
    ) -> Self {
        let now = auto_scaling.read_at;
        let matcher = Matcher {
            control_plane,
            nodes,
            claimants: claimants_by_instance(nodes, &control_plane.instances),
            stored,
            settings,
            now,
        };
        let unpaused = auto_scaling.groups.iter().filter(|it| !it.group.is_paused);
        let ready = nodes.iter().filter(|node| node.health == Health::Ready);
        Self {
            now,
            settings,
            groups: unpaused.map(|state| matcher.view_of(state)).collect(),
            recovered: ready
                .filter(|node| has_just_recovered(node, settings, now))
                .count(),
            unidentified_node: matcher.unidentified_node(),
        }
    }
}

/// Matches instances with their Nodes.
struct Matcher<'a, 'b> {
    control_plane: &'b ControlPlane,
    nodes: &'a [Arc<Node>],
    claimants: BTreeMap<InstanceId, Vec<Arc<Node>>>,
    stored: &'b Repairs,
    settings: &'a Settings,
    now: Timestamp,
}

/// What the Nodes show of an instance in service.
enum Condition<'a> {
    Ready,
    Down(Down<'a>),
    /// A live Node claims the instance, and may be its own.
    Unclear,
}

impl<'a> Matcher<'a, '_> {
    fn view_of(&self, state: &'a GroupState) -> GroupView<'a> {
        let mut group = GroupView {
            state,
            in_service: 0,
            down: Vec::new(),
            latest_boot: Timestamp::default(),
            latest_ready_boot: None,
        };
        for (instance_id, lifecycle_state) in &state.group.instances {
            let Some(instance) = self.control_plane.instances.get(instance_id) else {
                continue;
            };
            group.latest_boot = group.latest_boot.max(instance.booted_at);
            if *lifecycle_state != LifecycleState::InService {
                continue;
            }
            group.in_service += 1;
            match self.condition(instance_id, instance) {
                Condition::Ready => {
                    group.latest_ready_boot = group.latest_ready_boot.max(Some(instance.booted_at));
                }
                Condition::Down(down) => group.down.push(down),
                Condition::Unclear => {}
            }
        }
        group.down.sort_by_key(|down| down.since);
        group
    }

    fn condition(&self, instance_id: &InstanceId, instance: &Instance) -> Condition<'a> {
        let ControlPlane {
            instances, groups, ..
        } = self.control_plane;
        let claimants = self
            .claimants
            .get(instance_id)
            .map_or(&[][..], Vec::as_slice);
        let search = NodeSearch::new(instance_id, instances, groups);
        let has_passed = |since: Timestamp, duration| since.plus(duration) <= self.now;

        match search.find(claimants) {
            Ok(Some(node)) if node.health == Health::Ready => Condition::Ready,
            Ok(Some(node)) => {
                let since = down_since(node, instance);
                Condition::Down(Down {
                    instance_id: instance_id.clone(),
                    node: self
                        .nodes
                        .iter()
                        .find(|it| it.uid == node.uid)
                        .map(Arc::as_ref),
                    since,
                    // A host that has registered again under another name is at work.
                    is_due: has_passed(since, self.settings.not_ready_after)
                        && claimants.iter().all(|it| it.health != Health::Ready)
                        && search.may_stamp(node, claimants)
                        && !is_cordoned_by_person(node),
                })
            }
            _ if claimants.iter().any(|it| it.health != Health::Unreachable) => Condition::Unclear,
            _ => {
                let first_seen_at = self.stored.without_node_since.get(instance_id);
                let since = *first_seen_at.unwrap_or(&self.now);
                Condition::Down(Down {
                    instance_id: instance_id.clone(),
                    node: None,
                    since,
                    is_due: has_passed(since, self.settings.not_ready_after)
                        && has_passed(instance.booted_at, self.settings.launch_timeout),
                })
            }
        }
    }

    fn unidentified_node(&self) -> Option<&'a str> {
        let mut identified = HashSet::new();
        for (instance_id, nodes) in &self.claimants {
            if self.control_plane.instances.contains_key(instance_id) {
                identified.extend(nodes.iter().map(|node| &node.uid));
            }
        }
        let mut ready = self
            .nodes
            .iter()
            .filter(|node| node.health == Health::Ready);
        let node = ready.find(|node| !identified.contains(&node.uid))?;
        Some(&node.name)
    }
}

impl<'a> GroupView<'a> {
    pub fn name(&self) -> &'a str {
        &self.state.group.name
    }

    /// The instances that may be replaced, the longest down first.
    pub fn due(&self) -> impl Iterator<Item = &Down<'a>> {
        let protected = &self.state.group.protected_from_scale_in;
        self.down
            .iter()
            .filter(|down| down.is_due && !protected.contains(&down.instance_id))
    }

    /// Whether it has its desired capacity, and is neither launching nor terminating.
    pub fn is_steady(&self) -> bool {
        self.state.group.is_at_capacity && !self.state.group.is_changing()
    }
}

/// An instance that is back from a stopped warm pool has a Node that was down all the while.
fn down_since(node: &Node, instance: &Instance) -> Timestamp {
    if instance.booted_at > instance.first_launched_at {
        node.health_since.max(instance.booted_at)
    } else {
        node.health_since
    }
}

/// Someone who cordons a Node, or has Drover drain it, may be working on it.
fn is_cordoned_by_person(node: &Node) -> bool {
    let record = node.drain_record.as_ref();
    node.unschedulable
        && record.is_none_or(|it| !it.owns_cordon || it.reason == CordonReason::Manual)
}

fn has_just_recovered(node: &Node, settings: &Settings, now: Timestamp) -> bool {
    let is_new = node.health_since < node.created_at.plus(settings.launch_timeout);
    !is_new && (now.minus(RECOVERY_TIME)..=now.plus(RECOVERY_TIME)).contains(&node.health_since)
}
