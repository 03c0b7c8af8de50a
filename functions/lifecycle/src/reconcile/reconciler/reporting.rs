//! What the loop tells people: the report, the log, and Events on the Node.

use std::sync::Arc;
use std::time::Duration;

use drover::Finding;
use drover::time::{Shift, Timestamp};
use futures::FutureExt;
use serde_json::json;

use super::{CallResult, Reconciler};
use crate::model::election::OUTAGE_THRESHOLD;
use crate::model::{Action, Node, NodeEvent, RunMode, Wait};
use crate::plan::{Plan, events, waiting};

impl Reconciler<'_, '_> {
    pub(super) fn record_change(&mut self, action: &Action, now: Timestamp) {
        self.run.report_change(action);
        if self.run.mode != RunMode::Apply {
            self.simulated.push(action.clone());
        }

        // The Event for an edit of another Node, such as a dead member's, goes on that Node.
        let node = match action {
            Action::EditNode(node, _) => Some(node.clone()),
            _ => self.node.clone(),
        };
        if let Some(node) = node
            && let Some(event) = events::for_action(action, &node, now)
        {
            self.publish_once(node, event);
        }
    }

    /// Keeps the first finding with each code and subject. That one names the cause, and later
    /// plans see only its effects.
    pub(super) fn report_finding(&mut self, mut finding: Finding) {
        if !self
            .reported_findings
            .insert((finding.code, finding.subject.clone()))
        {
            return;
        }
        // The Event must not be a warning if the operator has chosen to ignore the finding.
        finding.severity = self.run.report.borrow().severity_of(&finding);
        if let Some(node) = self.node.clone() {
            let event = events::for_finding(&finding, &node);
            self.publish_once(node, event);
        }
        self.run.report.borrow_mut().add_finding(finding);
    }

    fn publish_once(&mut self, node: Arc<Node>, event: NodeEvent) {
        if self.run.mode != RunMode::Apply
            || !self
                .published_events
                .insert((node.uid.clone(), event.reason.clone()))
        {
            return;
        }
        let caller = self.caller;
        let call = async move {
            caller.publish(&node, event).await;
            CallResult::EventPublished
        };
        self.in_flight.push(call.boxed_local());
    }

    pub(super) fn log_wait(&mut self, wait: &Wait) {
        if let Some(key) = waiting::log_key(wait)
            && key != self.last_logged_wait
        {
            tracing::info!(instance = %self.request.instance_id, on = %wait, "waiting");
            self.last_logged_wait = key;
        }
    }

    /// Reports the last plan's wait and its failed calls.
    pub(super) fn report_obstacles(&mut self, plan: &mut Plan) {
        let now = self.planned_at;
        // If the invocation ends in what may be an election, the next one finds out. That holds
        // only if invocations are long enough to find out at all.
        let can_confirm_outage = self
            .observed
            .started_at
            .plus(OUTAGE_THRESHOLD + Duration::from_secs(1))
            < self.run.latest_stop_at;
        if can_confirm_outage && self.outage_confirmed_at(plan, now).is_some() {
            return;
        }

        let subject = match &self.node {
            Some(node) => node.name.clone(),
            None => self.request.instance_id.to_string(),
        };
        let obstacle = plan.waiting.as_ref().and_then(|wait| {
            // A call that keeps failing is reported by its own error, and not also as one that hangs.
            let since = waiting::unanswered_since(wait, &self.observed, self.waiting_since);
            let since = since.filter(|_| plan.failures.is_empty()).unwrap_or(now);
            waiting::finding(wait, &subject, since.time_to(now))
        });
        for finding in obstacle.into_iter().chain(plan.failures.drain(..)) {
            self.report_finding(finding);
        }
    }

    pub(super) fn report_waiting(&self, wait: &Wait) {
        let node = self.node.as_deref();
        let on = match self.run.mode {
            RunMode::Status => waiting::describe_for_status(wait, node),
            _ => wait.to_string(),
        };
        let entry = json!({
            "instance": self.request.instance_id,
            "node": node.map(|node| &node.name),
            "on": on,
            "since": node.and_then(Node::cordoned_at).unwrap_or(self.request.received_at),
        });
        let mut report = self.run.report.borrow_mut();
        report.add_details("waiting", [entry]);
        if self.run.mode != RunMode::Status {
            report.mark_unfinished();
        }
    }
}
