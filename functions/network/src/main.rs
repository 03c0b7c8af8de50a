//! Says, from Describe calls alone, why nodes and their load balancers cannot reach each other.

mod audit;
mod check;
mod command;
mod handler;
mod model;
mod observe;
mod ports;
mod rules;
mod settings;

fn main() -> std::process::ExitCode {
    drover::run::<handler::Network>()
}
