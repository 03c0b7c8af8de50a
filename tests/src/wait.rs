//! Polls until something has happened, so that no test has to sleep for a fixed time.

use std::time::{Duration, Instant};

/// This only ends a test that is failing. No passing test comes near it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(40);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Polls until `probe` returns a value. `what` ends the sentence "gave up waiting until".
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started_at = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(
            started_at.elapsed() < WAIT_TIMEOUT,
            "gave up waiting until {what}"
        );
        tokio::time::sleep(poll_interval(started_at.elapsed())).await;
    }
}

/// Like [`until`], for a spawned task, in which the compiler cannot show that an async closure is
/// `Send`.
pub(crate) async fn until_sync(what: &str, mut condition: impl FnMut() -> bool) {
    let started_at = Instant::now();
    while !condition() {
        assert!(
            started_at.elapsed() < WAIT_TIMEOUT,
            "gave up waiting until {what}"
        );
        tokio::time::sleep(MIN_POLL_INTERVAL).await;
    }
}

/// Polls until `condition` is true. `what` ends the sentence "gave up waiting until".
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually(what, async || condition().await.then_some(())).await;
}

/// Most probes call a server, so a long wait polls less often.
fn poll_interval(waited: Duration) -> Duration {
    (waited / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
}
