//! The loop around [`plan::step`]: observe, plan, start the actions, and sleep until something changes.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use drover::time::{self, Shift, Timestamp};
use drover::{Finding, Invocation, Report};
use futures::future::{LocalBoxFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::json;

use crate::apply::announce::Announcement;
use crate::apply::apply;
use crate::errand::Errand;
use crate::handler::Lifecycle;
use crate::observe::node::Node;
use crate::observe::{Lookout, Observation};
use crate::plan::{self, Action, Outcome, Step, Wait, rehearsal};

/// Calls under way for one errand. Each holds a connection, and more would only queue in the API server.
const MOST_CALLS: usize = 16;
/// When an errand stops, how long its calls get to land, so that they are in the report.
const LANDING: Duration = Duration::from_millis(700);
/// How long someone who is waiting for the answer is kept waiting by a service that cannot be read.
const BLIND_PATIENCE: Duration = Duration::from_secs(3);

/// Sees to all the errands at once, and returns those that are unfinished at `until`.
pub async fn run(
    mut errands: Vec<Errand>,
    until: Timestamp,
    function: &Lifecycle,
    invocation: &Invocation,
    report: &mut Report,
) -> Vec<(Errand, Wait)> {
    errands.sort_by_key(|errand| errand.heard_at);
    let is_first = |(n, errand): &(usize, &Errand)| !errands.iter().take(*n).any(|other| other.is_same_work(errand));
    let errands: Vec<_> = errands.iter().enumerate().filter(is_first).map(|(_, errand)| errand).collect();
    if errands.is_empty() {
        return Vec::new();
    }
    let lookout = Lookout::new(function, &invocation.cluster, errands.iter().map(|it| it.instance.clone()).collect());
    let report = RefCell::new(report);
    let ends = errands.iter().map(|errand| Worker::new(errand, function, &lookout, &report).work(until));
    let ends = join_all(ends).await;
    errands.into_iter().zip(ends).filter_map(|(errand, wait)| Some((errand.clone(), wait?))).collect()
}

/// One errand in progress.
struct Worker<'a, 'r> {
    errand: &'a Errand,
    function: &'a Lifecycle,
    lookout: &'a Lookout<'a>,
    report: &'a RefCell<&'r mut Report>,
    dry_run: bool,
    seen: Observation,
    node: Option<Arc<Node>>,
    /// Actions under way, and announcements, which end with nothing to learn.
    calls: FuturesUnordered<LocalBoxFuture<'a, Option<(Action, Outcome)>>>,
    /// What a dry run has pretended to do.
    rehearsed: Vec<Action>,
    announced: HashSet<String>,
    found: HashSet<(&'static str, String)>,
}

impl<'a, 'r> Worker<'a, 'r> {
    fn new(
        errand: &'a Errand,
        function: &'a Lifecycle,
        lookout: &'a Lookout<'a>,
        report: &'a RefCell<&'r mut Report>,
    ) -> Self {
        let (seen, node, calls, rehearsed, announced, found) = Default::default();
        let dry_run = report.borrow().is_dry_run();
        Self { errand, function, lookout, report, dry_run, seen, node, calls, rehearsed, announced, found }
    }

    async fn work(mut self, until: Timestamp) -> Option<Wait> {
        let mut view = self.lookout.view();
        let (began_at, mut told) = (Timestamp::now(), String::new());
        let last = loop {
            view.update(&mut self.seen);
            self.rehearsed.iter().for_each(|action| rehearsal::assume(action, &mut self.seen));
            let now = Timestamp::now();
            let mut step = plan::step(self.errand, &self.seen, &self.function.settings, now);
            view.follow(&step.watch);
            self.node = step.node.clone().or(self.node.take());
            step.findings.drain(..).for_each(|finding| self.find(finding));

            let Some(wait) = step.waiting.as_ref().filter(|_| now < until) else { break step };
            self.tell(wait, &mut told);
            let is_idle = step.actions.is_empty() && self.calls.is_empty();
            if self.has_no_more_patience(wait, is_idle, began_at.time_to(now)) {
                break step;
            }
            let room = MOST_CALLS.saturating_sub(self.calls.len());
            step.actions.drain(..).take(room).for_each(|action| self.start(action, now));

            tokio::select! {
                () = view.changed() => {}
                () = time::sleep_until(step.wake_at.unwrap_or(until).min(until)) => {}
                Some(end) = self.calls.next() => self.take_in(end),
            }
        };
        self.conclude(last).await
    }

    fn has_no_more_patience(&self, wait: &Wait, is_idle: bool, elapsed: Duration) -> bool {
        match wait {
            Wait::Blind(..) => (self.dry_run || self.errand.purpose.is_manual()) && elapsed >= BLIND_PATIENCE,
            // What a dry run only pretends to do will never end the wait.
            wait => self.dry_run && is_idle && !wait.is_momentary(),
        }
    }

    fn start(&mut self, action: Action, now: Timestamp) {
        self.seen.attempts.begin(action.clone(), now);
        let function = self.function;
        let pretence = (self.dry_run && !action.is_read()).then(|| rehearsal::outcome(&action, &self.seen));
        let call = async move {
            let outcome = match pretence {
                Some(outcome) => outcome,
                None => apply(&action, function).await,
            };
            Some((action, outcome))
        };
        self.calls.push(call.boxed_local());
    }

    fn take_in(&mut self, end: Option<(Action, Outcome)>) {
        let Some((action, outcome)) = end else { return };
        let now = Timestamp::now();
        match &outcome {
            Outcome::Failed(error) => tracing::warn!(instance = %self.errand.instance, %error, "a call failed"),
            Outcome::Done => self.record(&action, now),
            _ => {}
        }
        self.seen.learn(&action, outcome, now);
    }

    fn record(&mut self, action: &Action, now: Timestamp) {
        if let Some(change) = action.change() {
            self.report.borrow_mut().change(change);
        }
        if self.dry_run {
            self.rehearsed.push(action.clone());
        } else if matches!(action, Action::Continue(..)) {
            self.lookout.refresh_groups();
        }
        self.announce(|node| Announcement::of_action(action, node, now));
    }

    /// Keeps the first of its kind, which names the cause; later steps see only its consequences.
    fn find(&mut self, finding: Finding) {
        if self.found.insert((finding.code, finding.subject.clone())) {
            self.announce(|node| Some(Announcement::of_finding(&finding, node)));
            self.report.borrow_mut().find(finding);
        }
    }

    fn announce(&mut self, announcement: impl FnOnce(&Node) -> Option<Announcement>) {
        let Some(node) = self.node.clone().filter(|_| !self.dry_run) else { return };
        if let Some(announcement) = announcement(&node).filter(|it| self.announced.insert(it.reason.clone())) {
            let cluster = &self.function.cluster;
            self.calls.push(async move { announcement.post(cluster, &node).map(|()| None).await }.boxed_local());
        }
    }

    /// Logs each new obstacle.
    fn tell(&self, wait: &Wait, told: &mut String) {
        if let Some(gist) = wait.gist().filter(|gist| gist != told) {
            tracing::info!(instance = %self.errand.instance, on = %wait, "waiting");
            *told = gist;
        }
    }

    async fn conclude(mut self, step: Step) -> Option<Wait> {
        let instance = &self.errand.instance;
        let subject = self.node.as_ref().map_or(instance.to_string(), |node| node.name.clone());
        let obstacle = step.waiting.as_ref().and_then(|wait| wait.finding(&subject));
        obstacle.into_iter().chain(step.failures).for_each(|finding| self.find(finding));

        let landed_by = Timestamp::now().plus(LANDING);
        while let Some(Some(end)) = time::before(landed_by, self.calls.next()).await {
            self.take_in(end);
        }

        let mut report = self.report.borrow_mut();
        if let Some(why) = step.ignored {
            report.detail("ignored", [json!({"subject": instance, "why": why})]);
        }
        if let Some(wait) = &step.waiting {
            let (node, record) =
                (self.node.as_ref().map(|node| &node.name), self.node.as_ref().and_then(|it| it.record.as_ref()));
            let since = record.map_or(self.errand.heard_at, |record| record.since);
            report.detail(
                "waiting",
                [json!({"instance": instance, "node": node, "on": wait.to_string(), "since": since})],
            );
            report.unfinished();
        }
        step.waiting
    }
}
