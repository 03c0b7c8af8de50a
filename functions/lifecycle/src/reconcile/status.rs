//! `{"action": "status"}`: whether the cluster is healthy and protected, how far a roll has got, which
//! instances are held and on what, and which Nodes Drover has cordoned.

use drover::time;
use drover::{InstanceId, Invocation, Report, Result};
use futures::join;

use super::controller::Controller;
use super::roll::plan_with;
use crate::context::Context;
use crate::model::{RollObservation, RunMode};
use crate::observe;
use crate::observe::cluster::read_auto_scaling;
use crate::plan::hook_setup::requests_for_held_instances;
use crate::plan::roll;
use crate::plan::status::{self, describe_cordon, describe_group, describe_health};

/// With `only`, it also describes that instance, and lists no other's wait.
pub async fn status(
    context: &Context,
    only: Option<InstanceId>,
    invocation: &Invocation,
    report: &mut Report,
) -> Result<()> {
    let stop_at = invocation.stop_at;
    let auto_scaling = time::read_by(stop_at, read_auto_scaling(context)).await?;
    let mut requests = requests_for_held_instances(&auto_scaling);
    requests.retain(|request| only.as_ref().is_none_or(|it| *it == request.instance_id));

    // The lists are in the report even if they are empty.
    report.add_details("waiting", []);
    report.add_details("groups", []);

    // Each held instance is planned as usual, so the report gives the wait that the real plan has.
    let controller = Controller::new(context, invocation, RunMode::Status, report);
    let (_, observed) = join!(
        controller.reconcile_all(requests),
        time::before(stop_at, Box::pin(observe::roll::read(context))),
    );
    let Some(observed) = observed.transpose()? else {
        let groups = auto_scaling
            .groups
            .iter()
            .map(|it| describe_group(it, None, &context.settings));
        report.add_details("groups", groups);
        report.mark_timed_out();
        return Ok(());
    };

    if let Some(instance_id) = &only {
        let (instance, drain) = status::describe_instance(instance_id, &observed);
        controller.report().set_detail("instance", instance);
        controller.reconcile_all(Vec::from_iter(drain)).await;
    }
    let roll = plan_with(&controller, &observed, None, roll::describe);
    report.set_detail("roll", roll);
    report_cluster(context, &observed, report);
    Ok(())
}

fn report_cluster(context: &Context, observed: &RollObservation, report: &mut Report) {
    let RollObservation {
        auto_scaling,
        cluster,
        ..
    } = observed;
    let settings = &context.settings;
    for state in &auto_scaling.groups {
        let current = observed.launch_sources.get(&state.group.name);
        let current = current.and_then(|it| it.as_deref().ok());
        report.add_details("groups", [describe_group(state, current, settings)]);
    }

    let findings = status::health_errors(auto_scaling, cluster, settings);
    report.set_detail(
        "health",
        describe_health(auto_scaling, cluster, &findings, settings),
    );
    report.add_details(
        "unhealthy_members",
        status::describe_unhealthy_members(auto_scaling, cluster),
    );
    report.extend(findings);
    report.extend(status::read_failures(observed));

    if let Ok(nodes) = &cluster.nodes {
        report.add_details(
            "cordoned",
            nodes.iter().filter_map(|it| describe_cordon(it)),
        );
    }
}
