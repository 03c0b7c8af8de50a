//! One thing to see to for one instance. Every event comes down to errands.

use std::fmt;

use drover::settings::Setting;
use drover::time::Timestamp;
use serde::{Deserialize, Serialize};

/// Drover answers the hooks whose name starts with this, and no others.
pub const HOOK_PREFIX: &str = "drover-";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errand {
    pub instance: InstanceId,
    pub purpose: Purpose,
    /// When the event was queued, or else when it arrived: the same on every redelivery.
    pub heard_at: Timestamp,
}

impl Errand {
    pub fn is_same_work(&self, other: &Self) -> bool {
        (&self.instance, &self.purpose) == (&other.instance, &other.purpose)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    Launch(Hook),
    Terminate(Hook),
    Spot {
        sent_at: Option<Timestamp>,
    },
    Rebalance {
        sent_at: Option<Timestamp>,
    },
    Maintenance,
    /// EC2 says that the instance is terminated.
    StateChange,
    /// The sweep has found a Node whose instance is gone.
    Bury,
    Drain,
    Uncordon,
    Release,
}

impl Purpose {
    /// Whether someone asked for this, and is waiting for the answer.
    pub fn is_manual(&self) -> bool {
        matches!(self, Self::Drain | Self::Uncordon | Self::Release)
    }

    pub fn is_hook(&self) -> bool {
        matches!(self, Self::Launch(_) | Self::Terminate(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Launch,
    Terminate,
}

impl Transition {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Launch, Self::Terminate].into_iter().find(|transition| transition.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "autoscaling:EC2_INSTANCE_LAUNCHING",
            Self::Terminate => "autoscaling:EC2_INSTANCE_TERMINATING",
        }
    }

    pub fn purpose(self, hook: Hook) -> Purpose {
        match self {
            Self::Launch => Purpose::Launch(hook),
            Self::Terminate => Purpose::Terminate(hook),
        }
    }
}

/// A lifecycle hook. Its action is addressed by instance, never by token, so an event is no more than a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub group: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InstanceId(String);

impl InstanceId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id within a host name such as `i-0abc12345678def90.eu-west-1.compute.internal` or `web-i-0abc…`.
    pub fn within(name: &str) -> Option<Self> {
        let words: Vec<_> = name.split(['-', '.']).collect();
        words.windows(2).find_map(|pair| Self::parse(&pair.join("-")).ok())
    }
}

impl Setting for InstanceId {
    fn example() -> String {
        "i-0123456789abcdef0".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let id = text.to_ascii_lowercase();
        match id.strip_prefix("i-") {
            Some(hex) if matches!(hex.len(), 8 | 17) && hex.bytes().all(|b| b.is_ascii_hexdigit()) => Ok(Self(id)),
            _ => Err("is not an instance id".into()),
        }
    }
}

impl TryFrom<String> for InstanceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(text.trim()).map_err(|why| format!("{text:?} {why}"))
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
