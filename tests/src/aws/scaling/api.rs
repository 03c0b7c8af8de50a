//! Answers the Auto Scaling and EC2 calls that depend on the state that the sandbox tracks.

use std::sync::Arc;
use std::time::Instant;

use axum::response::{IntoResponse, Response};
use jiff::Timestamp;

use super::refresh_api;
use super::state::{Completion, Group, Instance, Scaling};
use crate::aws::protocol::{Params, bad_request, query_response};
use crate::aws::xml::{element, member_list};
use crate::{Host, World};

/// The response to a call, or `None` if the call is for moto to answer.
pub(in crate::aws) async fn respond(
    world: &Arc<World>,
    operation: &str,
    params: &Params,
    is_function: bool,
) -> Option<Response> {
    match operation {
        // No function's role may launch instances, and any other caller may.
        "StartInstanceRefresh" => {
            let name = &params["AutoScalingGroupName"];
            Some(refresh_api::start(
                &mut world.scaling(),
                name,
                params,
                !is_function,
            ))
        }
        "DescribeInstanceStatus" => Some(describe_instance_status(&world.scaling())),
        "TerminateInstanceInAutoScalingGroup" => {
            let instance_id = &params["InstanceId"];
            let host = world.scaling().instances[instance_id].host.clone();
            let is_run = world.scaling().is_run(&host);
            if is_run {
                world.start_termination(&host);
            } else {
                world.terminate(&host);
            }
            Some(query_response(operation, ""))
        }
        "RecordLifecycleActionHeartbeat" | "CompleteLifecycleAction" => {
            Some(respond_about_lifecycle_action(world, operation, params).await)
        }
        _ => respond_about_group(&mut world.scaling(), operation, params),
    }
}

/// Adds each group's instances, desired capacity and warm pool to moto's response to
/// `DescribeAutoScalingGroups`, in which every group is empty.
pub(in crate::aws) fn patch_group_listing(scaling: &Scaling, listing: &str) -> String {
    let mut listing = listing
        .replace("<Instances/>", "")
        .replace("<MaxSize>0</MaxSize>", "")
        .replace("<SuspendedProcesses/>", "")
        .replace("<DesiredCapacity>0</DesiredCapacity>", "");

    for (name, group) in &scaling.groups {
        let instances = scaling
            .instances_in(name)
            .filter(|instance| !instance.is_in_warm_pool());

        let mut added = element("DesiredCapacity", group.desired);
        added += &instance_list(scaling, instances);
        added += &element("MaxSize", group.max_size.unwrap_or(10_000));
        if group.launch_template.is_some() {
            listing = listing.replace(&element("LaunchConfigurationName", name), "");
            added += &launch_source(name, group, "$Latest");
        }
        let suspended = group.suspended.iter().map(|it| element("ProcessName", it));
        added += &member_list("SuspendedProcesses", suspended);
        if group.has_warm_pool {
            added += &element("WarmPoolConfiguration", "");
        }

        let name_element = element("AutoScalingGroupName", name);
        listing = listing.replace(&name_element, &format!("{name_element}{added}"));
    }
    listing
}

/// Lists the scheduled retirement of each instance that is still in a group.
fn describe_instance_status(scaling: &Scaling) -> Response {
    let mut statuses = String::new();
    for (id, description) in &scaling.retirements {
        if !scaling.instances.contains_key(id) {
            continue;
        }
        let event = element("code", "instance-retirement") + &element("description", description);
        let events = element("eventsSet", element("item", event));
        statuses += &element("item", element("instanceId", id) + &events);
    }

    let statuses = element("instanceStatusSet", statuses);
    element("DescribeInstanceStatusResponse", statuses).into_response()
}

/// Answers a heartbeat or a completion. Either fails unless the hook is holding the instance.
async fn respond_about_lifecycle_action(
    world: &Arc<World>,
    operation: &str,
    params: &Params,
) -> Response {
    let received_at = Instant::now();

    let Some(host) = held_host(&world.scaling(), params) else {
        let instance_id = &params["InstanceId"];
        let message = format!("No active Lifecycle Action found with instance ID {instance_id}");
        return bad_request("autoscaling", "ValidationError", &message);
    };

    // A heartbeat has no result.
    let hook = &params["LifecycleHookName"];
    if let Some(result) = params.get("LifecycleActionResult") {
        complete_and_record(world, &host, hook, result, received_at).await;
    } else {
        let key = (host.id, hook.clone());
        world.scaling().heartbeats.insert(key, Timestamp::now());
    }
    query_response(operation, "")
}

/// The host that a call names, if it is in the named group and held by the named hook.
fn held_host(scaling: &Scaling, params: &Params) -> Option<Host> {
    let instance = scaling.instances.get(params.get("InstanceId")?)?;
    if !instance.waiting_on.contains(&params["LifecycleHookName"]) {
        return None;
    }
    if instance.host.group != params["AutoScalingGroupName"] {
        return None;
    }
    Some(instance.host.clone())
}

async fn complete_and_record(
    world: &Arc<World>,
    host: &Host,
    hook: &str,
    result: &str,
    received_at: Instant,
) {
    // These are read first, because completing the action can change them.
    let pods_left = if world.plane.runs_here() {
        world.pods_on(&host.name).await
    } else {
        Vec::new()
    };
    let pools = world.balancing().holding(host);

    let was_held = world.complete(host, hook, result);
    if was_held {
        world.scaling().completions.push(Completion {
            instance: host.id.clone(),
            hook: hook.into(),
            result: result.into(),
            at: received_at,
            pods_left,
            pools,
        });
    }
}

/// Answers a call about a group's warm pool, hooks, activities or instance refresh. Returns `None`
/// for any other call, and for a group that only moto knows.
fn respond_about_group(
    scaling: &mut Scaling,
    operation: &str,
    params: &Params,
) -> Option<Response> {
    let name = params.get("AutoScalingGroupName")?;
    let group = scaling.groups.get_mut(name)?;

    let result = match operation {
        "DescribeWarmPool" => describe_warm_pool(scaling, name),
        "DescribeLifecycleHooks" => describe_hooks(group),
        "PutLifecycleHook" => {
            let hook = params["LifecycleHookName"].clone();
            group.hooks.insert(hook, params.clone());
            String::new()
        }
        "DeleteLifecycleHook" => {
            delete_hook(scaling, name, &params["LifecycleHookName"]);
            String::new()
        }
        "SuspendProcesses" => {
            group.suspended.extend(named_processes(params));
            String::new()
        }
        "ResumeProcesses" => {
            let resumed = named_processes(params);
            group.suspended.retain(|it| !resumed.contains(it));
            String::new()
        }
        "DescribeScalingActivities" => describe_activities(scaling, name),
        "DescribeInstanceRefreshes" => return Some(refresh_api::describe(group)),
        "CancelInstanceRefresh" => return Some(refresh_api::cancel(group)),
        _ => return None,
    };
    Some(query_response(operation, &result))
}

/// Panics if there is none, since Auto Scaling takes that to mean every process.
fn named_processes(params: &Params) -> Vec<String> {
    let mut processes = params.clone();
    processes.retain(|name, _| name.starts_with("ScalingProcesses.member."));
    assert!(!processes.is_empty(), "no process is named");
    processes.into_values().collect()
}

fn describe_warm_pool(scaling: &Scaling, group: &str) -> String {
    let instances = scaling
        .instances_in(group)
        .filter(|instance| instance.is_in_warm_pool());
    instance_list(scaling, instances)
}

fn describe_hooks(group: &Group) -> String {
    let mut hooks = Vec::new();
    for hook in group.hooks.values() {
        let mut fields = String::new();
        for (name, value) in hook {
            fields += &element(name, value);
        }
        hooks.push(fields);
    }
    member_list("LifecycleHooks", hooks)
}

/// Panics if the hook holds an instance, because deleting the hook would end that wait early.
fn delete_hook(scaling: &mut Scaling, group: &str, hook: &str) {
    let holds_an_instance = scaling
        .instances_in(group)
        .any(|instance| instance.waiting_on.contains(hook));
    assert!(
        !holds_an_instance,
        "{hook} was deleted while it held an instance"
    );

    scaling.groups.get_mut(group).unwrap().hooks.remove(hook);
}

/// Lists one scaling activity for each instance that a hook holds.
fn describe_activities(scaling: &Scaling, group: &str) -> String {
    let mut activities = Vec::new();
    for instance in scaling.instances_in(group) {
        if instance.is_held() {
            let description = element("Description", format!("EC2 instance: {}", instance.host.id));
            activities.push(description + &element("StartTime", instance.since));
        }
    }
    member_list("Activities", activities)
}

/// A group with no launch template has a launch configuration of its own name.
fn launch_source(name: &str, group: &Group, version: &str) -> String {
    match &group.launch_template {
        Some(id) => element(
            "LaunchTemplate",
            element("LaunchTemplateId", id) + &element("Version", version),
        ),
        None => element("LaunchConfigurationName", name),
    }
}

fn instance_list<'a>(scaling: &Scaling, instances: impl Iterator<Item = &'a Instance>) -> String {
    let mut members = Vec::new();
    for Instance { host, state, .. } in instances {
        let group = &scaling.groups[&host.group];
        let mut fields = element("InstanceId", &host.id) + &element("LifecycleState", state);
        fields += &element("ProtectedFromScaleIn", group.protected.contains(&host.id));
        fields += &launch_source(&host.group, group, &scaling.version_of(host).to_string());
        members.push(fields);
    }
    member_list("Instances", members)
}
