//! Parses the name that RKE2 gives a snapshot: `<base>-<node>-<unix seconds>`, with `.zip` if it is
//! compressed.

use crate::time::Timestamp;

/// The base of scheduled snapshots, unless `etcd-snapshot-name` changes it.
pub const DEFAULT_BASE: &str = "etcd-snapshot";

/// The subfolder in which RKE2 stores each snapshot's sidecar: a metadata file with the same name.
pub const SIDECAR_FOLDER: &str = ".metadata/";

/// Where a snapshot is downloaded for a restore. This is on a server's own disk, and outside RKE2's
/// snapshot folder, which RKE2 trims.
pub const DOWNLOAD_FOLDER: &str = "/var/tmp";

/// RKE2 dates from 2020, so a name with an earlier time is not a snapshot's.
const MIN_TIME: Timestamp = Timestamp::constant(1_577_836_800, 0);

/// Unix seconds have this many digits, so `notes-2024` is not taken for a snapshot from 1970.
const TIME_DIGITS: usize = 10;

pub struct SnapshotName<'a> {
    /// Both may hold hyphens, so the name alone does not show where one ends.
    pub base_and_node: &'a str,
    pub time: Timestamp,
}

impl<'a> SnapshotName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let name = name.strip_suffix(".zip").unwrap_or(name);
        let (base_and_node, seconds) = name.rsplit_once('-')?;
        if base_and_node.contains('/') || !base_and_node.contains('-') {
            return None;
        }
        if seconds.len() != TIME_DIGITS || !seconds.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let time = Timestamp::from_second(seconds.parse().ok()?).ok()?;
        (time >= MIN_TIME).then_some(Self {
            base_and_node,
            time,
        })
    }
}
