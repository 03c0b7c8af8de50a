//! The event `roll`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drover::time::{Shift, format_time};
use drover::{Code, Finding, join_names};

use super::left_behind::left_behind;
use super::view::View;
use super::{RollInput, RollPlan, actions, advance, checks, describe};
use crate::model::{
    Action, Group, GroupStage, Refresh, RefreshStatus, Roll, RollChange, RollGroup, RollRequest,
    RollState,
};
use crate::plan::hook_setup::groups_missing;
use crate::plan::roll_record::record;

/// A roll of all instances that stopped longer ago than this is not taken up again, since the groups
/// that it had finished would be passed over.
const RESUMABLE_FOR: Duration = Duration::from_hours(7 * 24);

/// The plan's taints and starts are those of the whole roll, for a dry run to show.
pub fn start(input: RollInput, request: &RollRequest) -> RollPlan {
    let view = match View::new(input) {
        Ok(view) => view,
        Err(finding) => return refuse(vec![finding]),
    };
    if let Some(running) = view.stored.as_ref().filter(|roll| roll.is_running()) {
        return join_running(&view, running, request);
    }
    let groups = match groups_in_order(&view, request) {
        Ok(groups) => groups,
        Err(finding) => return refuse(vec![finding]),
    };

    let mut roll = new_roll(&view, request, &groups);
    let obstacles = checks::obstacles(&view, &roll);
    if !obstacles.is_empty() {
        return refuse(obstacles);
    }

    let count = roll.groups.iter().map(|it| view.to_replace(it).len()).sum();
    let mut plan = RollPlan::default();
    plan.findings
        .extend(roll.groups.iter().filter_map(|it| left_behind(&view, it)));
    if count > 0 {
        plan.findings.extend(servers_left_behind(&view, &roll));
        plan.record = Some(Action::RecordRoll(
            view.lease.with_roll(&roll),
            RollChange::Start(count),
        ));
        plan.taints = actions::taints(&view, Some(&roll));
        plan.starts.extend(
            roll.groups
                .iter()
                .filter_map(|it| actions::start_refresh(&view, it)),
        );
    } else {
        roll.state = RollState::Finished;
        for entry in &mut roll.groups {
            entry.stage = GroupStage::Done;
        }
        let stopped = view
            .stored
            .as_ref()
            .filter(|it| it.state != RollState::Finished);
        plan.record = stopped.map(|stored| record(view.lease, stored, &roll));
    }
    plan.details = describe::describe(&view, &roll, None);
    plan
}

/// The same event twice is no mistake, and starts nothing.
fn join_running(view: &View, running: &Roll, request: &RollRequest) -> RollPlan {
    let is_same_group = match (&request.group, &running.group) {
        (Some(asked), Some(rolled)) => asked.eq_ignore_ascii_case(rolled),
        (asked, rolled) => asked == rolled,
    };
    let mut plan = RollPlan {
        details: describe::describe(view, running, advance::advance(view, running).waiting_for),
        ..RollPlan::default()
    };
    if !is_same_group || request.all.is_some_and(|all| all != running.all) {
        let message = format!(
            "Another roll has been running since {}.",
            format_time(running.started_at)
        );
        let fix = r#"Wait for it to end, or stop it: {"action": "stop-roll"}"#;
        plan.findings
            .push(Code::RequestRefused.error("roll", message).fix(fix));
    }
    plan
}

/// The groups that the request names: those of servers, and then those of agents.
fn groups_in_order<'v>(view: &'v View, request: &RollRequest) -> Result<Vec<&'v Group>, Finding> {
    if let Some(finding) = groups_missing(&view.groups.0).filter(|_| view.groups.0.is_empty()) {
        return Err(finding);
    }
    let mut groups: Vec<_> = view.groups.0.iter().collect();
    // RKE2 is upgraded on servers with etcd before those without.
    groups.sort_by_key(|group| (!group.is_server_group, !runs_etcd(view, group), &group.name));
    let Some(asked) = &request.group else {
        return Ok(groups);
    };

    if let Some(group) = view.groups.by_name(asked) {
        return Ok(vec![group]);
    }
    let names: Vec<_> = groups.iter().map(|group| &group.name).collect();
    let fix = format!("Name one of {}.", join_names(&names));
    groups.retain(|group| group.name.eq_ignore_ascii_case(asked));
    if groups.len() == 1 {
        return Ok(groups);
    }
    let message = format!("The cluster has no group {asked}.");
    Err(Code::RequestRefused.error(asked, message).fix(fix))
}

fn runs_etcd(view: &View, group: &Group) -> bool {
    let members = view.nodes.iter().filter(|node| node.etcd.is_some());
    let mut instance_ids = members.filter_map(|node| node.instance_id(view.instances));
    instance_ids.any(|instance_id| group.instances.contains_key(&instance_id))
}

fn new_roll(view: &View, request: &RollRequest, groups: &[&Group]) -> Roll {
    let only_group = request
        .group
        .as_ref()
        .and(groups.first())
        .map(|it| it.name.clone());
    let resumed = view.stored.as_ref().filter(|stored| {
        matches!(stored.state, RollState::Stopped(_))
            && stored.all
            && request.all != Some(false)
            && stored.group == only_group
            && view.now < stored.changed_at.plus(RESUMABLE_FOR)
    });

    let stored = view.stored.iter();
    let mut holding_groups: BTreeSet<_> = stored.flat_map(|it| it.holding_groups.clone()).collect();
    let mut entries = Vec::new();
    for group in groups {
        let mut entry = entry_for(view, group);
        if let Some(resumed) = resumed {
            let earlier = resumed.groups.iter().filter(|it| it.name == group.name);
            entry
                .also_replace
                .extend(earlier.flat_map(|it| it.also_replace.clone()));
        } else if request.all == Some(true) {
            entry
                .also_replace
                .extend(group.instance_sources.keys().cloned());
        }
        // Such a refresh replaces the whole group, so the plan and the taints have to cover it all.
        if !actions::skips_matching(group, &entry) && !view.to_replace(&entry).is_empty() {
            entry
                .also_replace
                .extend(group.instance_sources.keys().cloned());
        }
        if let Some(refresh) = started_in_drovers_place(view, group) {
            entry.stage = GroupStage::Refreshing(refresh.id.clone());
            entry.also_replace.retain(|it| {
                stored_entry(view, group).is_some_and(|stored| stored.also_replace.contains(it))
            });
            holding_groups.insert(group.name.clone());
        }
        entries.push(entry);
    }

    Roll {
        version: 1,
        started_at: view.now,
        group: only_group,
        all: resumed.is_some() || request.all == Some(true),
        state: RollState::Running,
        changed_at: view.now,
        groups: entries,
        holding_groups,
    }
}

/// The refresh that the user has started with the command in a refusal's fix. The roll takes it for its
/// own, and so guards it and can stop it.
fn started_in_drovers_place<'a>(view: &View<'a>, group: &Group) -> Option<&'a Refresh> {
    let refused = stored_entry(view, group).filter(|entry| entry.was_refused)?;
    let latest = view.later_refreshes(refused).next();
    latest.filter(|it| it.status == RefreshStatus::InProgress && it.has_roll_preferences)
}

fn stored_entry<'v>(view: &'v View, group: &Group) -> Option<&'v RollGroup> {
    view.stored
        .as_ref()?
        .groups
        .iter()
        .find(|it| it.name == group.name)
}

fn entry_for(view: &View, group: &Group) -> RollGroup {
    // A refresh that someone else has in progress does concern the roll: it stops if that one fails.
    let mut refreshes = view.refreshes(&group.name).iter();
    let earlier = refreshes.find(|it| it.status != RefreshStatus::InProgress);
    RollGroup {
        name: group.name.clone(),
        stage: GroupStage::Waiting,
        earlier_refresh: earlier.map(|it| it.id.clone()),
        also_replace: BTreeSet::new(),
        was_refused: false,
    }
}

/// For a roll of one agent group.
fn servers_left_behind(view: &View, roll: &Roll) -> Vec<Finding> {
    let Some(rolled) = roll
        .group
        .as_ref()
        .filter(|name| !view.is_server_group(name))
    else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for group in view.groups.server_groups() {
        if view.outdated(&entry_for(view, group)).is_empty() {
            continue;
        }
        let message = format!(
            "{} has outdated servers, and only {rolled} is being rolled. No agent may run a newer release of RKE2 than a server.",
            group.name
        );
        let fix = "If the launch templates change RKE2's release, stop this roll and roll the servers first.";
        findings.push(Code::RollIncomplete.warning(&group.name, message).fix(fix));
    }
    findings
}

/// A report keeps one finding for each code and subject, so reasons with the same subject are joined.
fn refuse(reasons: Vec<Finding>) -> RollPlan {
    let mut by_subject = BTreeMap::<String, (Vec<String>, Vec<String>)>::new();
    for reason in reasons {
        let (messages, fixes) = by_subject.entry(reason.subject).or_default();
        messages.push(reason.message);
        fixes.push(reason.fix);
    }

    let mut plan = RollPlan::default();
    for (subject, (messages, fixes)) in by_subject {
        let message = format!("The roll was not started: {}", messages.join(" "));
        plan.findings.push(
            Code::RequestRefused
                .error(subject, message)
                .fix(fixes.join("\n")),
        );
    }
    plan
}
