//! The addresses of an Auto Scaling group.

use drover::Result;
use drover::aws::autoscaling::types::LifecycleState;
use drover::aws::ec2::types::Filter;
use drover::aws::{Aws, During};

/// The most values that one filter takes.
const IDS_PER_CALL: usize = 200;

/// The private addresses of its instances that are in service and running, in order.
pub async fn addresses(aws: &Aws, group: &str) -> Result<Vec<String>> {
    let operation = format!("read the group {group}");
    let listed = aws
        .autoscaling()
        .describe_auto_scaling_groups()
        .auto_scaling_group_names(group)
        .send()
        .await
        .during(&operation)?;
    let instances = listed.auto_scaling_groups().iter().flat_map(|group| group.instances());
    let in_service = instances.filter(|instance| instance.lifecycle_state() == Some(&LifecycleState::InService));
    let ids: Vec<_> = in_service.filter_map(|instance| instance.instance_id.clone()).collect();

    let mut addresses = Vec::new();
    for ids in ids.chunks(IDS_PER_CALL) {
        let request = aws
            .ec2()
            .describe_instances()
            .filters(Filter::builder().name("instance-id").set_values(Some(ids.into())).build());
        let request = request.filters(Filter::builder().name("instance-state-name").values("running").build());
        let reservations = request.into_paginator().items().send().try_collect().await.during(&operation)?;
        addresses
            .extend(reservations.iter().flat_map(|it| it.instances()).filter_map(|it| it.private_ip_address.clone()));
    }
    addresses.sort();
    Ok(addresses)
}
