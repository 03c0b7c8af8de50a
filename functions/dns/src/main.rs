//! Keeps Route53 records on load balancers, and never touches a record that it did not write.

mod apply;
mod check;
mod handler;
mod marker;
mod name;
mod observe;
mod plan;
mod record;
mod round;
mod settings;

fn main() -> std::process::ExitCode {
    drover::run::<handler::Dns>()
}
