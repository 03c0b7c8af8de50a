//! Decides when another sandbox may start.
//!
//! Most tests spend their time waiting, so many can run at once. But a function has real deadlines, and
//! misses them on a machine that is overloaded. So past a few, a sandbox starts only once a core
//! has time to spare.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

/// This many may run on each core however busy the machine is.
const ALWAYS_ADMITTED_PER_CORE: usize = 2;
const SAMPLE_DURATION: Duration = Duration::from_millis(150);
const MIN_IDLE_SHARE: f64 = 0.05;
/// A test that has a sandbox may be waiting for a second, so no wait lasts for ever.
const MAX_WAIT: Duration = Duration::from_secs(20);

static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// Sandboxes start one at a time, so that each sees the load of the one before.
static QUEUE: Mutex<()> = Mutex::const_new(());

/// Counts as a running sandbox until it is dropped.
pub(crate) struct Admission(());

impl Admission {
    pub(crate) async fn wait() -> Self {
        let _first_in_line = QUEUE.lock().await;
        let cores = std::thread::available_parallelism().unwrap().get();
        let has_room = async {
            while RUNNING.load(Ordering::Relaxed) >= ALWAYS_ADMITTED_PER_CORE * cores
                && idle_share().await < MIN_IDLE_SHARE
            {}
        };
        tokio::time::timeout(MAX_WAIT, has_room).await.ok();

        RUNNING.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Watches the machine for a moment, and returns the share of that time that its cores were idle.
async fn idle_share() -> f64 {
    let before = Ticks::since_boot();
    tokio::time::sleep(SAMPLE_DURATION).await;
    let after = Ticks::since_boot();
    (after.idle - before.idle) / (after.all - before.all)
}

/// The time that all the cores together have spent.
struct Ticks {
    idle: f64,
    all: f64,
}

impl Ticks {
    fn since_boot() -> Self {
        // It starts `cpu <user> <nice> <system> <idle> <iowait> <irq> <softirq> <steal>`.
        let stat = std::fs::read_to_string("/proc/stat").unwrap();
        let fields = stat.split_whitespace().skip(1).take(8);
        let ticks: Vec<f64> = fields.map(|field| field.parse().unwrap()).collect();
        Self {
            idle: ticks[3] + ticks[4],
            all: ticks.iter().sum(),
        }
    }
}
