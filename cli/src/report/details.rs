//! The fields of reports' `details` that the command shows. The manual describes each.

use drover::time::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Health {
    pub healthy: bool,
    /// This is `None` if the cluster cannot be read, and so is `nodes`.
    pub servers: Option<Servers>,
    pub nodes: Option<Nodes>,
}

#[derive(Deserialize)]
pub struct Servers {
    pub members: usize,
    pub healthy: usize,
    pub can_lose: usize,
}

#[derive(Deserialize)]
pub struct UnhealthyMember {
    pub message: String,
}

#[derive(Deserialize)]
pub struct Nodes {
    pub ready: usize,
    pub total: usize,
}

#[derive(Deserialize)]
pub struct Group {
    pub name: String,
    pub role: String,
    pub size: usize,
    pub outdated: Option<usize>,
    pub protected: bool,
}

#[derive(Deserialize)]
pub struct Waiting {
    pub instance: String,
    pub node: Option<String>,
    pub on: String,
    pub since: Timestamp,
}

#[derive(Deserialize)]
pub struct Cordon {
    pub node: String,
    pub reason: String,
    pub since: Timestamp,
}

#[derive(Deserialize)]
pub struct Instance {
    pub instance: String,
    pub group: Option<String>,
    pub state: Option<String>,
    pub node: Option<String>,
    pub ready: Option<bool>,
    pub cordoned: Option<bool>,
}

/// What releasing a server does to etcd.
#[derive(Deserialize)]
pub struct QuorumEffect {
    /// This is `None` if the cluster cannot be read.
    pub keeps_quorum: Option<bool>,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Roll {
    pub state: RollState,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub waiting_for: Option<String>,
    pub reason: Option<String>,
    pub fix: Option<String>,
    pub groups: Vec<RollGroup>,
}

impl Roll {
    pub fn instances_left(&self) -> usize {
        self.groups.iter().map(|group| group.instances.len()).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RollState {
    Running,
    Stopped,
    Finished,
}

#[derive(Deserialize)]
pub struct RollGroup {
    pub name: String,
    pub instances: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub time: Timestamp,
    pub size: u64,
    pub condition: String,
    pub kept_by: Vec<String>,
    pub keys: Option<u64>,
    pub cluster_uid: Option<String>,
    pub token_hash: Option<String>,
    pub token_location: Option<String>,
    pub location: String,
    pub version_id: Option<String>,
    pub commands: Vec<String>,
}

impl Snapshot {
    pub fn is_good(&self) -> bool {
        self.condition == "good"
    }

    /// The command that brings it back from cold storage, if it is there.
    pub fn thaw_command(&self) -> Option<String> {
        self.command("aws s3api restore-object ")
    }

    /// The command that unzips the download, if it is zipped.
    pub fn unzip_command(&self) -> Option<String> {
        self.command("unzip ")
    }

    /// The command that resets the cluster to it, unless it is corrupt.
    pub fn reset_command(&self) -> Option<String> {
        self.command("rke2 ")
    }

    /// Every release lists the commands as plain text, so each is known by how it starts.
    fn command(&self, start: &str) -> Option<String> {
        self.commands
            .iter()
            .find(|it| it.starts_with(start))
            .cloned()
    }
}

#[derive(Deserialize)]
pub struct Profile {
    pub name: String,
    pub grants: Vec<String>,
    pub expires_at: Option<Timestamp>,
}
