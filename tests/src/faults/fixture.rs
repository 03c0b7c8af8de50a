//! A scenario that has been set up in a sandbox: how it is run, and how its result is read.

use std::sync::Mutex;

use serde_json::json;

use super::scenario::Scenario;
use super::scenarios::{self, Job, dns, kubeconfig, network, notify};
use crate::{Invoked, Lambda, Sandbox};

/// The timeout of an invocation while no fault is armed.
pub(super) const FULL_TIMEOUT_SECONDS: u64 = 60;

/// A kill can cut an eviction off midway. That eviction uses up its disruption budget until
/// Kubernetes forgets it two minutes later, so a drain may need many deliveries.
const MAX_DELIVERIES: usize = 20;

pub(super) struct Fixture {
    pub sandbox: Sandbox,
    function: Lambda,
    job: Job,
    /// The latest scheduled invocation. Deliveries from the queue are not kept.
    last_invocation: Mutex<Invoked>,
}

impl Fixture {
    pub(super) async fn set_up(scenario: Scenario) -> Self {
        let sandbox = match scenario {
            Scenario::Kubeconfig => Sandbox::bare().await,
            Scenario::Dns | Scenario::Network | Scenario::Notify | Scenario::Snapshots => {
                Sandbox::without_cluster().await
            }
            _ => Sandbox::start().await,
        };
        let (function, job) = scenarios::set_up(scenario, &sandbox).await;
        sandbox.wire.forget_calls();

        Self {
            sandbox,
            function: function.on_log(|_| {}),
            job,
            last_invocation: Mutex::default(),
        }
    }

    /// Gives the function its work: the events on the queue, or else one scheduled invocation. It
    /// returns when that is done, or soon after `is_injected` has become true.
    pub(super) async fn run(&self, timeout_seconds: u64, is_injected: impl Fn() -> bool) {
        let function = self.function.timeout(timeout_seconds);
        match &self.job {
            Job::Termination(_) | Job::Launch(_) => self.deliver(&function, is_injected).await,
            Job::Refresh(refresh) => refresh.start(&self.sandbox, &function, is_injected).await,
            Job::Roll(roll) => roll.start(&self.sandbox, &function, is_injected).await,
            Job::Notify(event) => {
                let invoked = function.invoke(event.clone()).await;
                *self.last_invocation.lock().unwrap() = invoked;
            }
            _ => self.invoke_as_scheduled(&function).await,
        }
    }

    /// Whether a hook's event is still on the queue. A refresh always has the next one there.
    pub(super) async fn has_work_queued(&self) -> bool {
        !matches!(self.job, Job::Refresh(_) | Job::Roll(_)) && self.sandbox.queue.depth().await > 0
    }

    /// Does what would follow a failure with no one's help: the queue's redeliveries, and then one
    /// scheduled invocation.
    pub(super) async fn recover(&self) {
        match &self.job {
            Job::Termination(termination) => {
                self.run(FULL_TIMEOUT_SECONDS, || false).await;
                termination.wait_for_node_to_go_down(&self.sandbox).await;
            }
            Job::Launch(_) => self.run(FULL_TIMEOUT_SECONDS, || false).await,
            Job::Refresh(refresh) => refresh.wait_until_it_ends(&self.sandbox).await,
            Job::Roll(roll) => roll.finish(&self.sandbox, &self.function).await,
            Job::Notify(event) => {
                let has_failed = self.last_invocation().reply.is_none();
                notify::recover(&self.function, has_failed.then_some(event)).await;
            }
            _ => {}
        }
        self.invoke_as_scheduled(&self.function).await;
    }

    /// Describes the state of the sandbox, without the ids and times that differ between sandboxes.
    pub(super) async fn end_state(&self) -> Vec<String> {
        let sandbox = &self.sandbox;
        let mut state = match &self.job {
            Job::Termination(termination) => termination.end_state(sandbox).await,
            Job::Launch(launch) => launch.end_state(sandbox).await,
            Job::Refresh(refresh) => refresh.end_state(sandbox).await,
            Job::Roll(roll) => roll.end_state(sandbox).await,
            Job::Snapshots(snapshots) => snapshots.end_state().await,
            Job::Dns => dns::end_state(sandbox),
            Job::Kubeconfig { old_token } => {
                kubeconfig::end_state(sandbox, &self.function, old_token).await
            }
            Job::Network => Vec::new(),
            Job::Notify(_) => notify::end_state(sandbox),
        };

        let last = self.last_invocation();
        state.push(format!(
            "finished: {}, findings: {:?}",
            last.is_finished(),
            last.codes()
        ));
        state
    }

    /// Describes what has been lost that the scenario must never lose, if anything has. The sandbox
    /// itself checks the quorum, and DNS records that Drover did not write.
    pub(super) async fn find_damage(&self) -> Option<String> {
        let sandbox = &self.sandbox;
        match &self.job {
            Job::Termination(termination) => termination.find_damage(sandbox),
            Job::Launch(launch) => launch.find_damage(sandbox),
            Job::Refresh(refresh) => refresh.find_damage(sandbox),
            Job::Roll(roll) => roll.find_damage(sandbox),
            Job::Snapshots(snapshots) => snapshots.find_damage().await,
            Job::Dns => dns::find_damage(sandbox),
            Job::Kubeconfig { .. } => kubeconfig::find_damage(sandbox).await,
            Job::Network => network::find_damage(&self.last_invocation()),
            Job::Notify(_) => None,
        }
    }

    async fn deliver(&self, function: &Lambda, should_stop: impl Fn() -> bool) {
        let queue = &self.sandbox.queue;
        for _ in 0..MAX_DELIVERIES {
            if should_stop() || queue.depth().await == 0 {
                break;
            }
            queue.deliver(function).await;
        }
    }

    async fn invoke_as_scheduled(&self, function: &Lambda) {
        let invoked = function.invoke(json!({})).await;
        *self.last_invocation.lock().unwrap() = invoked;
    }

    fn last_invocation(&self) -> Invoked {
        self.last_invocation.lock().unwrap().clone()
    }
}
