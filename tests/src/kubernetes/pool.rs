//! Passes control planes on from one test to the next, because starting one takes seconds of CPU.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::control_plane::ControlPlane;

/// An idle control plane uses a hundredth of a core, so it is not kept for longer than this.
const MAX_IDLE_TIME: Duration = Duration::from_secs(45);

/// The control planes that no test is using, the most recently used last.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

struct Idle {
    plane: Arc<ControlPlane>,
    since: Instant,
}

/// Takes an idle control plane, with what its last test left in it, or starts one if there is none.
pub(crate) async fn acquire() -> Arc<ControlPlane> {
    let idle = IDLE.lock().unwrap().pop();
    match idle {
        Some(idle) => idle.plane,
        None => Arc::new(ControlPlane::start().await),
    }
}

/// Makes a control plane available to another test, and stops those that have long been idle.
pub(crate) fn release(plane: Arc<ControlPlane>) {
    let mut idle = IDLE.lock().unwrap();
    let is_unneeded = |idle: &mut Idle| idle.since.elapsed() >= MAX_IDLE_TIME;
    let unneeded: Vec<_> = idle.extract_if(.., is_unneeded).collect();
    if plane.runs_here() {
        let since = Instant::now();
        idle.push(Idle { plane, since });
    }

    // Stopping them takes a moment, for which no other test should have to wait.
    drop(idle);
    drop(unneeded);
}
