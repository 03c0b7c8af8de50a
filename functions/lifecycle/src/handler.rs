//! Turns an invocation into errands, and their ends into its reply.

use drover::aws::Aws;
use drover::cluster::Cluster;
use drover::settings::Env;
use drover::time::Timestamp;
use drover::{Function, Invocation, Reply, Report, Result};
use serde_json::Value;

use crate::event::{self, Event, Notice, Request};
use crate::plan::Wait;
use crate::queue;
use crate::settings::Settings;
use crate::work;

pub struct Lifecycle {
    pub aws: Aws,
    pub cluster: Cluster,
    pub settings: Settings,
}

impl Function for Lifecycle {
    const NAME: &'static str = "lifecycle";

    fn new(env: &Env, aws: Aws) -> Result<Self> {
        Ok(Self { cluster: Cluster::new(env, "DROVER_KUBECONFIG", aws.clone())?, settings: Settings::read(env)?, aws })
    }

    async fn handle(&self, event: Value, invocation: &Invocation, report: &mut Report) -> Result<Reply> {
        self.cluster.doubt_credential();
        match Event::read(event)? {
            Event::Batch(messages) => return queue::work_on(messages, self, invocation, report).await,
            Event::Direct(notices) => self.see_to(notices, invocation, report).await?,
            Event::Manual(manual) => {
                report.ask_dry_run(manual.dry_run);
                match manual.action {
                    Some(Request::Errand(instance, purpose)) => {
                        self.see_to(vec![Notice::Errand(instance, purpose)], invocation, report).await?;
                    }
                    None => {}
                }
            }
        }
        Ok(Reply::Report)
    }
}

impl Lifecycle {
    /// Works until done or out of time.
    async fn see_to(&self, notices: Vec<Notice>, invocation: &Invocation, report: &mut Report) -> Result<()> {
        let errands = event::errands(notices, Timestamp::now(), report);
        let unfinished = work::run(errands, invocation.stop_at, self, invocation, report).await;
        match unfinished.into_iter().next() {
            Some((errand, Wait::Blind(_, error))) if errand.purpose.is_manual() => Err(error),
            _ => Ok(()),
        }
    }
}
