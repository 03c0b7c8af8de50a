//! Whether an invocation makes its writes.

use drover::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    Apply,
    /// Simulates each write, and goes on to the first real obstacle.
    DryRun,
    /// Only reads, and stops at the first thing that is not done yet.
    Status,
}

impl From<Mode> for RunMode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Apply => Self::Apply,
            Mode::DryRun => Self::DryRun,
        }
    }
}
