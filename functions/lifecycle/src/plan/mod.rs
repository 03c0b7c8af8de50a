//! The decisions. Nothing here does I/O or reads a clock.
//!
//! Each kind of request is a short list of stages. A stage either passes, or asks for actions and
//! says what it is waiting for. [`plan`] runs them from the top every time, so any invocation can
//! carry on where another stopped.

mod cordon;
mod drain;
pub mod dry_run;
pub mod early_stop;
pub mod events;
pub mod failures;
mod gc;
pub mod health;
mod hook;
pub mod hook_setup;
mod identity;
mod interruption;
mod launch;
mod maintenance;
mod manual;
mod mismatch;
pub mod pause;
mod planner;
mod policy;
pub mod polling;
pub mod repair;
pub mod roll;
mod roll_record;
mod server;
pub mod status;
pub mod sweep;
mod targets;
mod terminate;
#[cfg(test)]
mod tests;
pub mod uninstall;
pub mod waiting;

use drover::time::Timestamp;

pub use self::identity::by_name;
pub use self::planner::Plan;
use self::planner::Planner;
pub use self::server::kubelet_leases_forbidden;
pub use self::targets::deregister_leaving_agents;
use crate::model::{Freshness, Observation, ReconcileReason, ReconcileRequest, Wait};
use crate::settings::Settings;

/// What to do next for one request.
pub fn plan(
    request: &ReconcileRequest,
    observed: &Observation,
    settings: &Settings,
    now: Timestamp,
) -> Plan {
    // An older read of the control plane is good enough to go on waiting, but never to act. So a
    // plan that would act on one is made again, and then waits for a new read.
    if !server::has_changed_lately(observed, now) {
        let plan = run_stages(Planner::new(
            request,
            observed,
            settings,
            now,
            Freshness::ToWait,
        ));
        if plan.control_plane_freshness.is_none() || plan.only_waits() {
            return plan;
        }
    }
    run_stages(Planner::new(
        request,
        observed,
        settings,
        now,
        Freshness::ToAct,
    ))
}

fn run_stages(mut planner: Planner) -> Plan {
    let stages = match &planner.request.reason {
        ReconcileReason::Terminate(hook) => terminate::terminate(&mut planner, hook),
        ReconcileReason::Launch(hook) => launch::launch(&mut planner, hook),
        ReconcileReason::SpotWarning { sent_at } => {
            interruption::spot_warning(&mut planner, *sent_at)
        }
        ReconcileReason::UnconfirmedSpotWarning => {
            interruption::unconfirmed_spot_warning(&mut planner)
        }
        ReconcileReason::Rebalance { sent_at } => interruption::rebalance(&mut planner, *sent_at),
        ReconcileReason::Maintenance => maintenance::maintenance(&mut planner),
        ReconcileReason::StateChange => gc::after_state_change(&mut planner),
        ReconcileReason::GarbageCollect => gc::garbage_collect(&mut planner),
        ReconcileReason::Release => manual::release(&mut planner),
        ReconcileReason::ForgetMember => server::forget_member(&mut planner),
        ReconcileReason::Drain => manual::drain(&mut planner),
        ReconcileReason::Uncordon => manual::uncordon(&mut planner),
    };
    let waiting = stages.break_value();
    if let Some(Wait::ConnectionDraining(name)) = &waiting {
        targets::expect_end_of_draining(&mut planner, name);
    }
    Plan {
        waiting,
        ..planner.plan
    }
}
