//! Runs all of an invocation's requests at once, over one shared cache.

use std::cell::{Cell, RefCell, RefMut};
use std::pin::pin;

use drover::time::{self, Timestamp};
use drover::{Error, Finding, Invocation, Report};
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::caller::Caller;
use super::caps::Caps;
use super::election::retry_through_election;
use super::reconciler::Reconciler;
use super::run::{CONCURRENCY, Run};
use crate::apply::apply;
use crate::apply::events::publish_event;
use crate::apply::targets::write_all;
use crate::context::Context;
use crate::model::{Action, Outcome, ReconcileRequest, RunMode, Wait};
use crate::observe::cache::Cache;
use crate::observe::subscription::Subscription;
use crate::plan::events;

pub struct Controller<'a> {
    run: Run<'a>,
}

/// A request that was still waiting when its reconciler stopped.
pub struct Unfinished {
    pub request: ReconcileRequest,
    pub wait: Wait,
}

impl<'a> Controller<'a> {
    pub fn new(
        context: &'a Context,
        invocation: &Invocation,
        mode: impl Into<RunMode>,
        report: &'a mut Report,
    ) -> Self {
        Self {
            run: Run {
                context,
                mode: mode.into(),
                stop_at: Cell::new(invocation.stop_at),
                latest_stop_at: invocation.stop_at,
                reply_at: invocation.reply_at,
                caps: Caps::default(),
                report: RefCell::new(report),
            },
        }
    }

    /// Stops at `time`, if that is sooner than the invocation's own deadline.
    pub fn stop_by(self, time: Timestamp) -> Self {
        self.run.stop_at.set(time.min(self.run.latest_stop_at));
        self
    }

    pub fn context(&self) -> &'a Context {
        self.run.context
    }

    pub fn stop_at(&self) -> Timestamp {
        self.run.latest_stop_at
    }

    pub fn is_dry_run(&self) -> bool {
        self.run.mode != RunMode::Apply
    }

    /// The reconcilers share the report, so this must not be held across an `await`.
    pub fn report(&self) -> RefMut<'_, &'a mut Report> {
        self.run.report.borrow_mut()
    }

    /// Reconciles all the requests at once, and returns those that are unfinished when time is up.
    pub async fn reconcile_all(&self, requests: Vec<ReconcileRequest>) -> Vec<Unfinished> {
        let mut requests = without_duplicates(requests);
        if requests.is_empty() {
            return Vec::new();
        }
        // Urgent requests go first: in this process's queues, and against other processes.
        requests.sort_by_key(|request| !request.reason.is_urgent());
        if requests.iter().any(|request| request.reason.is_urgent()) {
            self.run.context.aws.set_urgent(true);
        }

        let instance_ids = requests
            .iter()
            .map(|request| request.instance_id.clone())
            .collect();
        let cache = Cache::new(self.run.context, instance_ids);
        let caller = Caller::new(&self.run, &cache);
        let reconcilers = requests.iter().map(|request| {
            Reconciler::new(request, &self.run, &caller).reconcile(Subscription::new(&cache))
        });
        let waits = join_all(reconcilers).await;

        let mut unfinished = Vec::new();
        for (request, wait) in requests.into_iter().zip(waits) {
            if let Some(wait) = wait {
                unfinished.push(Unfinished { request, wait });
            }
        }
        unfinished
    }

    /// Tries each action once. Returns whether all of them were tried in time and none failed.
    pub async fn apply_each(&self, actions: Vec<Action>) -> bool {
        let mut not_done = actions.len();
        let results = stream::iter(into_calls(actions))
            .map(|actions| self.apply_together(actions))
            .buffer_unordered(CONCURRENCY)
            .flat_map(stream::iter)
            .take_until(time::sleep_until(self.run.latest_stop_at));

        let mut results = pin!(results);
        while let Some((action, outcome)) = results.next().await {
            if let Outcome::Failed(error) = outcome {
                self.report()
                    .add_finding(Finding::call_failed(action.subject(), error));
                continue;
            }
            if let Outcome::Done = outcome {
                self.run.report_change(&action);
            }
            not_done -= 1;
        }

        if not_done > 0 {
            self.report().mark_unfinished();
        }
        not_done == 0
    }

    /// Tries one action, and reports the change if it was made. The caller deals with a failure.
    pub async fn apply(&self, action: &Action) -> Outcome {
        let outcome = if self.is_dry_run() {
            Outcome::Done
        } else {
            let outcome = time::before(self.stop_at(), Box::pin(self.apply_one(action))).await;
            outcome.unwrap_or_else(|| {
                Outcome::Failed(Error::call(
                    action.operation(),
                    "the invocation ran out of time",
                ))
            })
        };
        if let Outcome::Done = outcome {
            self.run.report_change(action);
        }
        outcome
    }

    /// Stops at the first step in which an action fails. Returns whether none did.
    pub async fn apply_in_order(&self, steps: impl IntoIterator<Item = Vec<Action>>) -> bool {
        for actions in steps {
            if !self.apply_each(actions).await {
                return false;
            }
        }
        true
    }

    /// Applies actions that share one call.
    async fn apply_together(&self, actions: Vec<Action>) -> Vec<(Action, Outcome)> {
        let outcomes = match actions.as_slice() {
            _ if self.is_dry_run() => vec![Outcome::Done; actions.len()],
            [action] => vec![self.apply_one(action).await],
            _ => write_all(&self.run.context.aws, &actions).await,
        };
        actions.into_iter().zip(outcomes).collect()
    }

    async fn apply_one(&self, action: &Action) -> Outcome {
        let context = self.run.context;
        let outcome = if action.calls_kubernetes() {
            retry_through_election(
                self.run.latest_stop_at,
                async || apply(context, action).await,
                Outcome::error,
            )
            .await
        } else {
            apply(context, action).await
        };
        if let Outcome::Done = outcome
            && let Action::EditNode(node, _) = action
            && let Some(event) = events::for_action(action, node, Timestamp::now())
        {
            publish_event(&context.kubernetes, node, event).await;
        }
        outcome
    }
}

/// Groups the actions that can share a call, and otherwise keeps their order.
fn into_calls(actions: Vec<Action>) -> Vec<Vec<Action>> {
    let mut calls: Vec<Vec<Action>> = Vec::new();
    for action in actions {
        let shared = calls.iter_mut().find(|call| {
            call.first()
                .is_some_and(|first| action.can_share_call_with(first))
        });
        match shared {
            Some(call) => call.push(action),
            None => calls.push(vec![action]),
        }
    }
    calls
}

/// Of several requests for the same work, the oldest is kept, because timeouts run from its time.
fn without_duplicates(mut requests: Vec<ReconcileRequest>) -> Vec<ReconcileRequest> {
    requests.sort_by_key(|request| request.received_at);
    let mut unique: Vec<ReconcileRequest> = Vec::new();
    for request in requests {
        if !unique.iter().any(|kept| kept.is_same_work(&request)) {
            unique.push(request);
        }
    }
    unique
}
