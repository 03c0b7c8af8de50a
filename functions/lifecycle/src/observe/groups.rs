//! The cluster's Auto Scaling groups, and where each instance stands in its lifecycle.

use std::collections::BTreeMap;

use drover::Result;
use drover::aws::autoscaling::types::{AutoScalingGroup, Filter, Instance};
use drover::aws::{Aws, During};
use drover::settings::{ClusterName, Setting};

use crate::errand::InstanceId;

#[derive(Clone, Debug, Default)]
pub struct Groups(pub Vec<Group>);

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    pub is_servers: bool,
    /// Those of its warm pool too.
    pub instances: BTreeMap<InstanceId, Phase>,
}

/// Auto Scaling's lifecycle states, as far as they differ for Drover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Launching,
    /// Held by a launch hook.
    LaunchWait,
    InService,
    /// Chosen for termination; its hooks open once attached load balancers have drained it.
    Terminating,
    /// Held by a terminate hook.
    TerminateWait,
    /// Past every hook: nothing can save it.
    Released,
    /// On its way into the warm pool: held by a launch hook if it is new, by a terminate hook if it was in service.
    WarmWait,
    Warm,
    /// On standby, being detached, retained, or in a state newer than this code.
    Aside,
}

impl Phase {
    fn of(state: &str) -> Self {
        match state {
            "Pending" | "Pending:Proceed" => Self::Launching,
            "Pending:Wait" => Self::LaunchWait,
            "InService" => Self::InService,
            "Terminating" | "Warmed:Terminating" => Self::Terminating,
            "Terminating:Wait" | "Warmed:Terminating:Wait" => Self::TerminateWait,
            "Terminating:Proceed" | "Terminated" | "Warmed:Terminating:Proceed" | "Warmed:Terminated" => Self::Released,
            "Warmed:Pending:Wait" => Self::WarmWait,
            state if state.starts_with("Warmed:") => Self::Warm,
            _ => Self::Aside,
        }
    }

    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Terminating | Self::TerminateWait | Self::Released | Self::WarmWait | Self::Warm)
    }
}

impl Groups {
    pub fn named(&self, name: &str) -> Option<&Group> {
        self.0.iter().find(|group| group.name == name)
    }

    pub fn holding(&self, instance: &InstanceId) -> Option<(&Group, Phase)> {
        self.0.iter().find_map(|group| Some((group, group.phase(instance)?)))
    }
}

impl Group {
    pub fn phase(&self, instance: &InstanceId) -> Option<Phase> {
        self.instances.get(instance).copied()
    }

    fn of(group: &AutoScalingGroup, warm: &[Instance]) -> Self {
        let role = tag(group, "Role").unwrap_or_default();
        let standing = |instance: &Instance| {
            Some((InstanceId::parse(instance.instance_id()?).ok()?, Phase::of(instance.lifecycle_state()?.as_str())))
        };
        Self {
            name: group.auto_scaling_group_name().unwrap_or_default().into(),
            is_servers: role.eq_ignore_ascii_case("server"),
            instances: warm.iter().chain(group.instances()).filter_map(standing).collect(),
        }
    }
}

fn tag<'a>(group: &'a AutoScalingGroup, key: &str) -> Option<&'a str> {
    let found = group.tags().iter().find(|tag| tag.key().is_some_and(|name| name.trim().eq_ignore_ascii_case(key)));
    found.map(|tag| tag.value().unwrap_or_default().trim())
}

/// Every group tagged for the cluster, or an error: never a part of them.
pub async fn read(aws: Aws, cluster: ClusterName) -> Result<Groups> {
    let tagged = Filter::builder().name("tag-key").values(cluster.tag()).build();
    let request = aws.autoscaling().describe_auto_scaling_groups().filters(tagged).max_records(100);
    let listed = request.into_paginator().items().send().try_collect().await;
    let mut groups = Vec::new();
    for group in listed.during(format!("list the groups tagged {}", cluster.tag()))? {
        let warm = if group.warm_pool_configuration().is_some() { warm_pool(&aws, &group).await? } else { Vec::new() };
        groups.push(Group::of(&group, &warm));
    }
    Ok(Groups(groups))
}

async fn warm_pool(aws: &Aws, group: &AutoScalingGroup) -> Result<Vec<Instance>> {
    let name = group.auto_scaling_group_name().unwrap_or_default();
    let request = aws.autoscaling().describe_warm_pool().auto_scaling_group_name(name);
    request.into_paginator().items().send().try_collect().await.during(format!("list the warm pool of {name}"))
}
