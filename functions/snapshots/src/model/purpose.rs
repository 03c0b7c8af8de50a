//! What an inventory is read for.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Snapshots will be archived and deleted on the strength of it.
    Prune,
    Check,
    /// It has to work when nothing is left but the archive.
    List,
}
