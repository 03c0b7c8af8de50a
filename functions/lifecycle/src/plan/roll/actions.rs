//! The writes that make the Nodes' taints and the groups' refreshes agree with a roll's record.

use std::collections::BTreeSet;

use super::view::View;
use crate::model::keys::OUTDATED_TAINT;
use crate::model::{
    Action, Group, GroupStage, LaunchSource, NodeEdit, RefreshStatus, Roll, RollGroup, Taint,
};

/// While a roll runs, the agents that it has yet to replace are tainted, in every group at once.
/// Otherwise a pod could be moved onto one of them, and have to move again.
pub fn taints(view: &View, roll: Option<&Roll>) -> Vec<Action> {
    let mut outdated = BTreeSet::new();
    for entry in roll
        .filter(|roll| roll.is_running())
        .iter()
        .flat_map(|roll| &roll.groups)
    {
        if entry.stage == GroupStage::Done || view.is_server_group(&entry.name) {
            continue;
        }
        if view.template_failure(&entry.name).is_some() {
            return Vec::new();
        }
        outdated.extend(view.to_replace(entry));
        outdated.extend(view.leaving(entry));
    }

    let mut actions = Vec::new();
    for node in view.nodes {
        let instance_id = node.instance_id(view.instances);
        let is_outdated = instance_id.is_some_and(|it| outdated.contains(&it));
        let mut taints = node.taints.clone();
        let edit = match (is_outdated, node.has_taint(OUTDATED_TAINT)) {
            (true, false) => {
                taints.push(Taint {
                    key: OUTDATED_TAINT.into(),
                    effect: "PreferNoSchedule".into(),
                    ..Taint::default()
                });
                NodeEdit::Taint(taints)
            }
            (false, true) => {
                taints.retain(|taint| !taint.key.eq_ignore_ascii_case(OUTDATED_TAINT));
                NodeEdit::Untaint(taints)
            }
            _ => continue,
        };
        actions.push(Action::EditNode(node.clone(), edit));
    }
    actions
}

/// Starts the refresh of the group whose turn it is, unless that has been started.
pub fn start_current_refresh(view: &View, roll: &Roll) -> Option<Action> {
    let entry = roll.current_group()?;
    let is_due = roll.is_running() && entry.stage == GroupStage::Starting;
    if !is_due || view.own_refresh(entry).is_some() {
        return None;
    }
    start_refresh(view, entry)
}

/// Cancels the refresh of a roll that has stopped.
pub fn cancel_refresh(view: &View, roll: &Roll) -> Option<Action> {
    let entry = roll.current_group()?;
    let is_in_progress = view.own_refresh(entry)?.status == RefreshStatus::InProgress;
    let has_stopped = !roll.is_running() && roll.holding_groups.contains(&entry.name);
    (has_stopped && is_in_progress).then(|| Action::CancelRefresh {
        group: entry.name.clone(),
    })
}

/// This is `None` if the group has nothing to replace.
pub fn start_refresh(view: &View, entry: &RollGroup) -> Option<Action> {
    let group = view.groups.by_name(&entry.name)?;
    let instances = view.to_replace(entry);
    (!instances.is_empty()).then(|| Action::StartRefresh {
        group: group.name.clone(),
        skips_matching: skips_matching(group, entry),
        instances,
    })
}

/// Auto Scaling cannot skip matching instances in a group that has a launch configuration, or that
/// picks its types by their attributes.
pub fn skips_matching(group: &Group, entry: &RollGroup) -> bool {
    let mut sources = group.launch_sources.iter();
    let has_configuration = sources.any(|it| matches!(it, LaunchSource::Configuration(_)));
    let mut instance_ids = group.instance_sources.keys();
    let replaces_matching = instance_ids.any(|it| entry.also_replace.contains(it));
    !has_configuration && !group.has_instance_requirements && !replaces_matching
}
