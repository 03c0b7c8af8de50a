//! The loop for one request: observe, plan, start the plan's actions, and sleep until something
//! changes.

mod reporting;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use drover::Error;
use drover::time::{self, Shift, Timestamp};
use futures::future::{LocalBoxFuture, ready};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::caller::Caller;
use super::run::{CONCURRENCY, Run};
use crate::model::{Action, Node, Observation, Outcome, ReconcileRequest, RunMode, Wait};
use crate::observe::subscription::Subscription;
use crate::plan::{self, Plan, dry_run, early_stop, polling, waiting};

/// When the loop stops, the calls in flight get this long to finish, so that they are in the
/// report.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(700);
/// While a call is in flight, the loop looks this often at whether to go on for longer.
const IN_FLIGHT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// How a call in flight ended.
enum CallResult {
    Action(Box<Action>, Outcome),
    EventPublished,
}

pub struct Reconciler<'a, 'r> {
    request: &'a ReconcileRequest,
    run: &'a Run<'r>,
    caller: &'a Caller<'a, 'r>,
    observed: Observation,
    /// The instance's Node as it was last seen. It is remembered after it is deleted, for the
    /// report and its Events.
    node: Option<Arc<Node>>,
    in_flight: FuturesUnordered<LocalBoxFuture<'a, CallResult>>,
    /// The actions that a dry run has simulated. The cache never shows them, so they are replayed
    /// on each observation.
    simulated: Vec<Action>,
    /// The Node's UID and the reason of each Event so far.
    published_events: HashSet<(String, String)>,
    /// The code and subject of each finding so far.
    reported_findings: HashSet<(&'static str, String)>,
    last_logged_wait: String,
    current_wait: Option<Wait>,
    waiting_since: Timestamp,
    planned_at: Timestamp,
    /// What a release does to the quorum, as the last plan that knew it said.
    quorum_effect: Option<Value>,
}

impl<'a, 'r> Reconciler<'a, 'r> {
    pub fn new(
        request: &'a ReconcileRequest,
        run: &'a Run<'r>,
        caller: &'a Caller<'a, 'r>,
    ) -> Self {
        Self {
            request,
            run,
            caller,
            observed: Observation {
                started_at: Timestamp::now(),
                ..Observation::default()
            },
            node: None,
            in_flight: FuturesUnordered::new(),
            simulated: Vec::new(),
            published_events: HashSet::new(),
            reported_findings: HashSet::new(),
            last_logged_wait: String::new(),
            current_wait: None,
            waiting_since: Timestamp::now(),
            planned_at: Timestamp::now(),
            quorum_effect: None,
        }
    }

    /// Works until the request is done or time is up. Returns what it is still waiting for, if
    /// anything.
    pub async fn reconcile(mut self, mut subscription: Subscription<'_>) -> Option<Wait> {
        let last_plan = loop {
            self.observe(&mut subscription);
            let now = Timestamp::now();
            let plan = self.plan(now);
            subscription.extend(&plan.watches, &self.observed);

            self.extend_run_if_needed(&plan, now);
            let stop_at = self.run.stop_at.get();
            let Some(wait) = &plan.waiting else {
                break plan;
            };
            if now >= stop_at {
                break plan;
            }
            self.log_wait(wait);
            if self.should_stop_early(&plan, wait, now) {
                break plan;
            }

            let waited = self.waiting_since.time_to(now);
            subscription.poll(&polling::intervals(
                self.request,
                &plan,
                &self.observed,
                waited,
                now,
            ));
            for action in plan.actions {
                // Evictions behind a slow webhook must not crowd out a call to AWS.
                if self.in_flight.len() < CONCURRENCY || !action.calls_kubernetes() {
                    self.start(action, now);
                }
            }
            let mut wake_at = plan.requeue_at.unwrap_or(stop_at).min(stop_at);
            if !self.in_flight.is_empty() {
                wake_at = wake_at.min(now.plus(IN_FLIGHT_CHECK_INTERVAL));
            }
            tokio::select! {
                () = subscription.changed() => {}
                () = time::sleep_until(wake_at) => {}
                Some(result) = self.in_flight.next() => self.record_result(result),
            }
        };
        self.finish(last_plan, subscription.poll_failure()).await
    }

    /// Puts off the end of a batch if the next invocation could not pick up where this one is.
    fn extend_run_if_needed(&self, plan: &Plan, now: Timestamp) {
        if let Some(time) = self.outage_confirmed_at(plan, now) {
            self.run.extend_to(time);
        }
        // Under throttling, each new invocation would spend its time on the same first reads.
        if waiting::has_slow_write(&self.observed, now) || self.run.context.aws.is_backing_off() {
            self.run.extend_to(now.plus(2 * IN_FLIGHT_CHECK_INTERVAL));
        }
    }

    fn observe(&mut self, subscription: &mut Subscription) {
        subscription.update(&mut self.observed);
        self.observed.record_servers(Timestamp::now());
        for action in &self.simulated {
            dry_run::simulate(action, &mut self.observed);
        }
    }

    /// Makes the next plan, and reports its findings.
    fn plan(&mut self, now: Timestamp) -> Plan {
        let mut plan = plan::plan(
            self.request,
            &self.observed,
            &self.run.context.settings,
            now,
        );
        if self.run.mode == RunMode::Status {
            plan.actions
                .retain(|action| matches!(action, Action::Read(_) | Action::Heartbeat(..)));
        }
        if plan.node.is_some() {
            self.node = plan.node.clone();
        }
        if plan.quorum_effect.is_some() {
            self.quorum_effect = plan.quorum_effect.take();
        }
        self.planned_at = now;
        if plan.waiting != self.current_wait {
            self.current_wait = plan.waiting.clone();
            self.waiting_since = now;
        }
        self.observed.record_wait(plan.waiting.as_ref(), now);
        for finding in plan.findings.drain(..) {
            self.report_finding(finding);
        }
        plan
    }

    /// If the API server is not answering and may be in an election, the time until which that is
    /// waited out. A person who is waiting for the answer is told at once instead.
    fn outage_confirmed_at(&self, plan: &Plan, now: Timestamp) -> Option<Timestamp> {
        if self.run.mode == RunMode::Status || self.request.reason.is_manual() {
            return None;
        }
        waiting::outage_confirmed_at(plan, &self.observed, now)
    }

    fn should_stop_early(&self, plan: &Plan, wait: &Wait, now: Timestamp) -> bool {
        let situation = early_stop::Situation {
            mode: self.run.mode,
            is_manual: self.request.reason.is_manual(),
            may_be_election: self.outage_confirmed_at(plan, now).is_some(),
            is_idle: plan.actions.is_empty() && self.in_flight.is_empty(),
            elapsed: self.observed.started_at.time_to(now),
        };
        early_stop::should_stop(wait, situation)
    }

    fn start(&mut self, action: Action, now: Timestamp) {
        self.observed.attempts.start(action.clone(), now);
        let is_read = matches!(action, Action::Read(_));
        let call = if is_read || self.run.mode == RunMode::Apply {
            let caller = self.caller;
            let request = self.request;
            let call = async move {
                let outcome = caller.call(&action, request).await;
                CallResult::Action(Box::new(action), outcome)
            };
            call.boxed_local()
        } else {
            let outcome = dry_run::predict_outcome(&action, &self.observed);
            ready(CallResult::Action(Box::new(action), outcome)).boxed_local()
        };
        self.in_flight.push(call);
    }

    fn record_result(&mut self, result: CallResult) {
        let CallResult::Action(action, outcome) = result else {
            return;
        };
        let now = Timestamp::now();
        match &outcome {
            Outcome::Failed(error) => {
                tracing::warn!(instance = %self.request.instance_id, %error, "a call failed")
            }
            Outcome::Done => self.record_change(&action, now),
            _ => {}
        }
        self.observed.record_outcome(&action, outcome, now);
    }

    /// Reports where the request stands.
    async fn finish(mut self, mut plan: Plan, poll_failure: Option<Error>) -> Option<Wait> {
        let instance_id = &self.request.instance_id;
        if let Some(error) = poll_failure {
            waiting::add_poll_failure(&mut plan, instance_id, &error);
        }
        self.report_obstacles(&mut plan);

        let give_up_at = Timestamp::now().plus(SHUTDOWN_GRACE).min(self.run.reply_at);
        while let Some(Some(result)) = time::before(give_up_at, self.in_flight.next()).await {
            self.record_result(result);
        }

        if let Some(effect) = self.quorum_effect.take() {
            self.run.report.borrow_mut().add_details("quorum", [effect]);
        }
        if let Some(why) = plan.ignored {
            self.run
                .report
                .borrow_mut()
                .add_details("ignored", [json!({"subject": instance_id, "why": why})]);
        }
        if let Some(wait) = &plan.waiting {
            self.report_waiting(wait);
        }
        plan.waiting
    }
}
