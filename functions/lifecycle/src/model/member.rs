//! An etcd member as the quorum rule sees it, and the reasons for which a server is held.

use std::fmt;

use drover::join_names;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The name of its Node or, if it has none, the id of its instance.
    pub name: String,
    pub status: MemberStatus,
    pub symptom: Option<Symptom>,
}

/// Why a member whose Node may look well does not count as healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    KubeletSilent,
    StaleVote,
    VoteUnreported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberStatus {
    /// A voter that is up, and that nothing is about to take away.
    Healthy,
    Unhealthy,
    /// It has no vote yet, but may be promoted at any moment.
    Learner,
    /// It has been told to stop, and RKE2 has not acknowledged its removal yet.
    Marked,
    SpotWarned,
    /// Its instance is gone.
    Terminated,
    /// A server instance that no Node shows as a member. It may be a voter that is down, or no
    /// member at all.
    NoNode,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            MemberStatus::Healthy => "is healthy",
            MemberStatus::Unhealthy => match self.symptom {
                None => "is unhealthy",
                Some(Symptom::KubeletSilent) => "has stopped renewing its kubelet's Lease",
                Some(Symptom::StaleVote) => "has a stale EtcdIsVoter condition",
                Some(Symptom::VoteUnreported) => "has no EtcdIsVoter condition",
            },
            MemberStatus::Learner => "does not vote yet",
            MemberStatus::Marked => "is being removed",
            MemberStatus::SpotWarned => "has a spot warning",
            MemberStatus::Terminated => "is terminated",
            MemberStatus::NoNode => "has no Node with the etcd role, but may be a voter",
        };
        write!(f, "{} {status}", self.name)
    }
}

/// How many voters etcd has, and how many of them are healthy. One that may be a voter is counted
/// as one.
#[derive(Clone, Copy, Debug)]
pub struct VoteCount {
    pub voters: usize,
    pub healthy: usize,
    /// How many of `voters` have no Node, and so may be no members at all.
    pub unknown: usize,
}

impl VoteCount {
    pub fn of(members: &[Member]) -> Self {
        let voters = members
            .iter()
            .filter(|member| member.status != MemberStatus::Learner);
        let healthy = members
            .iter()
            .filter(|member| member.status == MemberStatus::Healthy);
        let unknown = members
            .iter()
            .filter(|member| member.status == MemberStatus::NoNode);
        Self {
            unknown: unknown.count(),
            voters: voters.count(),
            healthy: healthy.count(),
        }
    }

    pub fn quorum(self) -> usize {
        self.voters / 2 + 1
    }

    /// How many more voters can fail before the quorum is lost.
    pub fn can_lose(self) -> usize {
        self.healthy.saturating_sub(self.quorum())
    }

    pub fn has_quorum(self) -> bool {
        self.healthy >= self.quorum()
    }
}

/// Says how many more failures etcd can take.
impl fmt::Display for VoteCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} voters are healthy, so ",
            self.healthy, self.voters
        )?;
        match self.healthy.checked_sub(self.quorum()) {
            None if self.unknown > 0 => write!(
                f,
                "etcd cannot lose another member, and has no quorum if a server with no Node is a dead voter"
            ),
            None => write!(f, "etcd has no quorum: it needs {}", self.quorum()),
            Some(0) => write!(f, "etcd cannot lose another member"),
            Some(1) => write!(f, "etcd can lose 1 more member"),
            Some(spare) => write!(f, "etcd can lose {spare} more members"),
        }
    }
}

/// Why the cluster cannot do without a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HoldReason {
    NoQuorum {
        healthy: usize,
        needed: usize,
        not_healthy: Vec<Member>,
    },
    /// Only one member would remain.
    TooFewMembers,
    LastApiServer,
    /// No other server is a healthy target of the load balancer with this name.
    LastHealthyTarget(String),
    /// The server has no Node. The Nodes with these names match no instance, so any of them may be
    /// this server's.
    Unidentified(Vec<String>),
    /// The server has no Node by which to remove it. If it is a voter, etcd needs it.
    MayBeVoter {
        healthy: usize,
        needed: usize,
    },
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoQuorum { not_healthy, .. } if not_healthy.is_empty() => {
                write!(f, "it is etcd's only member")
            }
            Self::NoQuorum {
                healthy,
                needed,
                not_healthy,
            } => write!(
                f,
                "etcd needs {needed} healthy voters besides this server, but would have {healthy} ({})",
                join_names(not_healthy)
            ),
            Self::MayBeVoter { healthy, needed } => write!(
                f,
                "it has no Node by which to remove it, and if it is a voter, etcd needs {needed} healthy voters besides this server, but would have {healthy}"
            ),
            Self::TooFewMembers => write!(f, "etcd would be left with one member"),
            Self::LastApiServer => write!(f, "no other API server is healthy"),
            Self::LastHealthyTarget(balancer) => {
                write!(f, "no server that stays is healthy behind {balancer}")
            }
            Self::Unidentified(names) => {
                write!(
                    f,
                    "it has no Node, and may be one of the members {}",
                    join_names(names)
                )
            }
        }
    }
}
