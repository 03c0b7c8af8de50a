//! Verifies, archives and prunes RKE2's etcd snapshots in S3.

mod apply;
mod check;
mod handler;
mod list;
mod name;
mod observe;
mod plan;
mod policy;
mod prune;
mod settings;
mod verify;

fn main() -> std::process::ExitCode {
    drover::run::<handler::Snapshots>()
}
