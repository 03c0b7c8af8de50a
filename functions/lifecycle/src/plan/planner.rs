//! The [`Planner`] that every stage reads from and adds to, and the [`Plan`] that results.

use std::net::IpAddr;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use drover::groups::PoolName;
use drover::time::{Shift, Timestamp};
use drover::{Code, Error, Finding, InstanceId};
use serde_json::Value;

use super::failures::THROTTLING_TIMEOUT;
use super::policy;
use crate::model::{
    Action, Attempt, Cached, DrainPolicy, EndOfDraining, Freshness, Groups, Instance, Instances,
    LiveRead, Node, NodeEdit, Observation, Outcome, ReconcileRequest, Source, Wait, Watches,
};
use crate::settings::Settings;

#[derive(Debug, Default)]
pub struct Plan {
    /// What to start now.
    pub actions: Vec<Action>,
    /// When to plan again even if nothing has changed.
    pub requeue_at: Option<Timestamp>,
    pub watches: Watches,
    /// This is `None` once the request is done.
    pub waiting: Option<Wait>,
    /// Why the request turned out to need nothing.
    pub ignored: Option<&'static str>,
    /// The instance's Node, once it is found.
    pub node: Option<Arc<Node>>,
    pub findings: Vec<Finding>,
    /// Calls that are still needed and have failed so far. They are reported only if this is the
    /// last plan.
    pub failures: Vec<Finding>,
    /// Since when the oldest of the needed calls to Kubernetes has been hanging or failing as it
    /// would in an election.
    pub unanswered_since: Option<Timestamp>,
    /// What a release does to the quorum, for the report's `details.quorum`.
    pub quorum_effect: Option<Value>,
    /// The pools to read next, to see whether the instance has drained out of them.
    pub draining_pools: Vec<PoolName>,
    pub end_of_draining: EndOfDraining,
    /// How fresh the reads of the control plane had to be, if the plan rests on any.
    pub control_plane_freshness: Option<Freshness>,
}

impl Plan {
    /// Whether it waits for something slow, and does nothing that depends on the control plane.
    pub fn only_waits(&self) -> bool {
        let is_independent = |action: &Action| {
            matches!(
                action,
                Action::Read(_)
                    | Action::Heartbeat(..)
                    | Action::Evict { .. }
                    | Action::EditNode(_, NodeEdit::Progress(_))
            )
        };
        self.waiting
            .as_ref()
            .is_some_and(|wait| !wait.is_momentary())
            && self.actions.iter().all(is_independent)
    }
}

/// A stage either passes with a `T`, or says what it is waiting for. `?` ends the plan at a stage
/// that waits.
pub type Stage<T = ()> = ControlFlow<Wait, T>;

pub const PASSED: Stage = Continue(());

pub struct Planner<'a> {
    pub request: &'a ReconcileRequest,
    pub observed: &'a Observation,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub freshness: Freshness,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    pub fn new(
        request: &'a ReconcileRequest,
        observed: &'a Observation,
        settings: &'a Settings,
        now: Timestamp,
        freshness: Freshness,
    ) -> Self {
        Self {
            request,
            observed,
            settings,
            now,
            freshness,
            plan: Plan::default(),
        }
    }

    /// Adds an action to the plan, unless it is in flight or was tried a moment ago.
    pub fn add_action(&mut self, action: Action) {
        // Several stages may need the same read.
        if matches!(action, Action::Read(_)) && self.plan.actions.contains(&action) {
            return;
        }
        if let Some(last) = self.observed.attempts.last(&action) {
            if let Some(since) = last.unanswered_since(self.now) {
                self.plan.unanswered_since = Some(
                    self.plan
                        .unanswered_since
                        .map_or(since, |other| other.min(since)),
                );
            }
            if let Some(error) = last.error() {
                self.plan
                    .failures
                    .push(Finding::call_failed(action.subject(), error));
            }
            let may_repeat = last
                .repeat_at()
                .is_some_and(|time| self.is_due_or_requeue(time));
            if !may_repeat {
                return;
            }
        }
        self.plan.actions.push(action);
    }

    /// Adds an action, and waits. The stage gets further once a later observation shows the
    /// action's effect.
    pub fn add_action_and_wait<T>(&mut self, action: Action) -> Stage<T> {
        let wait = Wait::Call(action.operation());
        self.add_action(action);
        Break(wait)
    }

    /// For an action that is not worth being held up by. Passes once it has been tried, and reports
    /// a failure. A call that was throttled has not been tried, so that is repeated for a while.
    pub fn try_action_once(&mut self, action: Action) -> Stage {
        let last = self.observed.attempts.last(&action);
        if let Some(last) = last
            && last.error().is_some_and(Error::is_throttling)
            && let Some(since) = last.failing_since()
            && !self.is_due_or_requeue(since.plus(THROTTLING_TIMEOUT))
        {
            return self.add_action_and_wait(action);
        }
        match last.and_then(Attempt::outcome) {
            None => return self.add_action_and_wait(action),
            Some(Outcome::Failed(error)) => {
                self.add_finding(Finding::call_failed(action.subject(), error))
            }
            Some(_) => {}
        }
        PASSED
    }

    pub fn add_finding(&mut self, finding: Finding) {
        self.plan.findings.push(finding);
    }

    /// Records why the request needs nothing.
    pub fn ignore(&mut self, why: &'static str) -> Stage {
        self.plan.ignored = Some(why);
        PASSED
    }

    /// Refuses a manual action. `problem` completes a sentence that starts with the instance's id.
    pub fn refuse(&mut self, problem: &str, fix: &str) -> Stage {
        let instance_id = self.instance_id();
        self.add_finding(
            Code::RequestRefused
                .error(instance_id, format!("{instance_id} {problem}."))
                .fix(fix),
        );
        PASSED
    }

    /// Whether `time` has come. If it has not, the request is planned again at that time.
    pub fn is_due_or_requeue(&mut self, time: Timestamp) -> bool {
        if time <= self.now {
            return true;
        }
        if self
            .plan
            .requeue_at
            .is_none_or(|requeue_at| time < requeue_at)
        {
            self.plan.requeue_at = Some(time);
        }
        false
    }

    /// Whether the plan is only waiting for calls in flight, none of which has failed before.
    pub fn is_making_progress(&self, wait: &Wait) -> bool {
        wait.is_momentary() && self.plan.failures.is_empty()
    }

    pub fn instance_id(&self) -> &'a InstanceId {
        &self.request.instance_id
    }

    /// The subject of a finding about this request: the Node if it has been found, or else the
    /// instance.
    pub fn subject(&self) -> String {
        match &self.plan.node {
            Some(node) => node.name.clone(),
            None => self.instance_id().to_string(),
        }
    }

    /// The policy for this instance's drain. Every stage gets it from here.
    pub fn drain_policy(&self) -> DrainPolicy {
        let groups = self.observed.groups.get();
        match groups.and_then(|groups| groups.find_instance(self.instance_id())) {
            Some((group, _)) => policy::for_group(group, self.settings.drain),
            None => self.settings.drain,
        }
    }

    pub fn groups(&self) -> Stage<&'a Groups> {
        Continue(require(&self.observed.groups, Source::Aws)?)
    }

    pub fn instances(&self) -> Stage<&'a Instances> {
        Continue(require(&self.observed.instances, Source::Aws)?)
    }

    /// The request's instance, if EC2 knows it.
    pub fn instance(&self) -> Stage<Option<&'a Instance>> {
        Continue(self.instances()?.get(self.instance_id()))
    }

    /// Asks EC2 about other instances than the invocation's own: those with these ids, and those at
    /// these addresses.
    pub fn read_instances(
        &mut self,
        ids: Vec<InstanceId>,
        addresses: Vec<IpAddr>,
    ) -> Stage<&'a Instances> {
        let read = Action::Read(LiveRead::Instances { ids, addresses });
        match self
            .observed
            .attempts
            .last(&read)
            .and_then(Attempt::outcome)
        {
            Some(Outcome::Read(_)) => Continue(&self.observed.live.instances),
            _ => self.add_action_and_wait(read),
        }
    }
}

/// Passes with the cached value, and waits while that has not been read or cannot be.
pub fn require<T>(cached: &Cached<T>, source: Source) -> Stage<&T> {
    match cached {
        Cached::Ready(value) => Continue(value),
        Cached::Pending => Break(Wait::Reading(source)),
        Cached::Failed(error) => Break(Wait::ReadFailed(source, error.clone())),
    }
}
