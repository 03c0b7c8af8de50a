//! Drains nodes, moves load balancer targets and guards etcd as Auto Scaling replaces instances.

mod apply;
mod check;
mod errand;
mod event;
mod handler;
mod observe;
mod plan;
mod queue;
mod settings;
mod sweep;
mod work;

fn main() -> std::process::ExitCode {
    drover::run::<handler::Lifecycle>()
}
