//! Applies a roll's plans to a fleet, and plays each group's instance refresh one step at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use drover::time::Shift;
use drover::{Finding, InstanceId};

use crate::model::keys::OUTDATED_TAINT;
use crate::model::{
    Action, LifecycleState, NodeEdit, Refresh, RefreshStatus, Roll, RollObservation, RollRequest,
    RollState,
};
use crate::plan::roll::{self, RollInput, RollPlan};
use crate::plan::tests::fleet::{Fleet, settings, template};

#[derive(Clone, Debug)]
pub struct Simulation {
    pub fleet: Fleet,
    /// Newest first.
    pub refreshes: BTreeMap<String, Vec<Refresh>>,
    /// The instances that each group's latest refresh has yet to take.
    left: BTreeMap<String, Vec<InstanceId>>,
    /// The group of each refresh that Drover has started, in order.
    pub started: Vec<String>,
    /// The id of each refresh that Drover has cancelled.
    pub cancelled: Vec<String>,
}

impl Simulation {
    /// Every group's template has a new version.
    pub fn outdated(agent_groups: &[usize]) -> Self {
        let mut fleet = Fleet::new(agent_groups);
        for group in &mut fleet.groups {
            group.launch_sources = vec![template(2)];
        }
        Self {
            fleet,
            refreshes: BTreeMap::new(),
            left: BTreeMap::new(),
            started: Vec::new(),
            cancelled: Vec::new(),
        }
    }

    pub fn plan(&self, make_plan: impl Fn(RollInput) -> RollPlan) -> RollPlan {
        let (auto_scaling, cluster) = self.fleet.read();
        let groups = self.fleet.groups.iter();
        let observed = RollObservation {
            auto_scaling,
            cluster,
            refreshes: self
                .refreshes
                .iter()
                .map(|(name, it)| (name.clone(), Ok(it.clone())))
                .collect(),
            launch_sources: groups
                .map(|it| (it.name.clone(), Ok(it.launch_sources.clone())))
                .collect(),
        };
        make_plan(RollInput {
            observed: &observed,
            settings: &settings(&[]),
            is_ignored: &|_| false,
            start_result: None,
        })
    }

    /// Sends `roll`, and stores its record.
    pub fn roll(&mut self, request: &RollRequest) -> Vec<Finding> {
        let plan = self.plan(|input| roll::start(input, request));
        self.apply_all(Vec::from_iter(plan.record));
        plan.findings
    }

    pub fn sweep(&mut self) -> Vec<Finding> {
        let mut plan = self.plan(roll::plan_next);
        let findings = std::mem::take(&mut plan.findings);
        self.apply_all(writes_of(plan));
        findings
    }

    /// Stops at a write of the record that loses a race, as `reconcile` does.
    pub fn apply_all(&mut self, actions: Vec<Action>) {
        for action in actions {
            match action {
                Action::RecordRoll(lease, _) if self.fleet.write_lease(&lease) => {}
                Action::RecordRoll(..) => return,
                Action::EditNode(edited, NodeEdit::Taint(taints) | NodeEdit::Untaint(taints)) => {
                    let node = self.fleet.nodes.iter_mut().find(|it| **it == *edited);
                    node.into_iter()
                        .for_each(|node| node.taints = taints.clone());
                }
                Action::StartRefresh {
                    group,
                    skips_matching,
                    ..
                } => {
                    if self.start_refresh(&group, skips_matching, true) {
                        self.started.push(group);
                    }
                }
                Action::CancelRefresh { group } => {
                    if self.status(&group) == Some(RefreshStatus::InProgress) {
                        self.cancelled.push(self.refreshes[&group][0].id.clone());
                        self.end_refresh(&group, RefreshStatus::Cancelling);
                    }
                }
                other => panic!("a roll does not ask for {other:?}"),
            }
        }
    }

    /// Returns whether it started: a group has one refresh at a time.
    pub fn start_refresh(&mut self, name: &str, skips_matching: bool, is_drovers: bool) -> bool {
        if self.status(name).is_some_and(RefreshStatus::is_active) {
            return false;
        }
        let group = self.fleet.group_mut(name);
        let mut left = Vec::from_iter(group.outdated_instances(&group.launch_sources));
        if !skips_matching {
            left = group.instances.keys().cloned().collect();
        }
        left.retain(|it| !group.protected_from_scale_in.contains(it));
        self.left.insert(name.into(), left);

        let refreshes = self.refreshes.entry(name.into()).or_default();
        let owner = if is_drovers { "drover" } else { "other" };
        refreshes.insert(
            0,
            Refresh {
                id: format!("{owner}-{name}-{}", refreshes.len()),
                status: RefreshStatus::InProgress,
                reason: None,
                ended_at: None,
                has_roll_preferences: is_drovers,
            },
        );
        true
    }

    pub fn end_refresh(&mut self, name: &str, status: RefreshStatus) {
        let refresh = &mut self.refreshes.get_mut(name).unwrap()[0];
        refresh.status = status;
        refresh.ended_at = (!status.is_active()).then_some(self.fleet.now);
    }

    pub fn status(&self, name: &str) -> Option<RefreshStatus> {
        Some(self.refreshes.get(name)?.first()?.status)
    }

    /// In each group, an instance that is leaving goes, or else the refresh takes the next. It succeeds
    /// while its last instance is still held.
    pub fn step_auto_scaling(&mut self) {
        self.pass(Duration::from_secs(10));
        for group in self.fleet.groups.clone() {
            let name = &group.name;
            if let Some((leaving, _)) = group.instances.iter().find(|(_, it)| it.is_leaving()) {
                self.fleet.remove(leaving);
                continue;
            }
            match self.status(name) {
                Some(RefreshStatus::Cancelling) => self.end_refresh(name, RefreshStatus::Cancelled),
                Some(RefreshStatus::InProgress) => self.take_next(name),
                _ => {}
            }
        }
    }

    fn take_next(&mut self, name: &str) {
        let left = self.left.get_mut(name).unwrap();
        left.retain(|it| self.fleet.instances.contains_key(it));
        if let Some(next) = left.pop() {
            self.fleet.launch(name);
            self.fleet
                .group_mut(name)
                .instances
                .insert(next, LifecycleState::TerminatingWait);
        }
        if self.left[name].is_empty() {
            self.end_refresh(name, RefreshStatus::Successful);
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.fleet.now = self.fleet.now.plus(time);
    }

    /// Goes on for as long as any roll could need.
    pub fn settle(&mut self) {
        for _ in 0..60 {
            self.sweep();
            self.step_auto_scaling();
        }
    }

    pub fn stored(&self) -> Roll {
        self.fleet.lease.roll().unwrap().unwrap()
    }

    /// Why the roll has stopped, and the fix. It must have.
    pub fn stop_cause(&self) -> String {
        match self.stored().state {
            RollState::Stopped(Some(cause)) => format!("{}. {}", cause.reason, cause.fix),
            other => panic!("it is {other:?}"),
        }
    }

    pub fn outdated_in(&self, is_server_group: bool) -> usize {
        let groups = self
            .fleet
            .groups
            .iter()
            .filter(|it| it.is_server_group == is_server_group);
        groups
            .map(|it| it.outdated_instances(&it.launch_sources).len())
            .sum()
    }

    pub fn tainted(&self) -> usize {
        self.fleet
            .nodes
            .iter()
            .filter(|it| it.has_taint(OUTDATED_TAINT))
            .count()
    }
}

pub fn writes_of(plan: RollPlan) -> Vec<Action> {
    plan.record
        .into_iter()
        .chain(plan.cancel)
        .chain(plan.taints)
        .chain(plan.starts)
        .collect()
}
