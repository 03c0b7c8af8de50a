//! The environment variables that are this function's own.

use std::time::Duration;

use drover::Result;
use drover::settings::{Env, Keyword, Setting, items};

use crate::model::{Annotation, DrainPolicy, LifecycleActionResult, Node, OnDrainTimeout};

#[derive(Clone, Debug)]
pub struct Settings {
    pub drain: DrainPolicy,
    /// Whether a terminate hook's drain that times out cancels its group's instance refresh.
    pub cancels_refresh: bool,
    pub do_not_disrupt: DoNotDisrupt,
    pub launch_timeout: Duration,
    pub on_launch_timeout: LifecycleActionResult,
    pub startup_taints: StartupTaints,
    pub on_not_ready: OnNotReady,
    pub not_ready_after: Duration,
    pub on_rebalance: OnRebalance,
    pub on_maintenance: OnMaintenance,
    pub manages_hooks: bool,
    /// `DROVER_DRY_RUN` is set, so no invocation answers a hook. One event's request for a dry run
    /// does not set this.
    pub only_observes: bool,
    pub queue: Option<QueueUrl>,
    pub dead_letter_queue: Option<QueueUrl>,
}

impl Settings {
    pub fn read(env: &Env) -> Result<Self> {
        Ok(Self {
            drain: DrainPolicy {
                timeout: env.or("DROVER_DRAIN_TIMEOUT", "15m")?,
                on_timeout: env.or("DROVER_ON_DRAIN_TIMEOUT", "delete")?,
                holds_at_zero: false,
            },
            cancels_refresh: env.or("DROVER_CANCEL_REFRESH", "false")?,
            do_not_disrupt: env.or("DROVER_DO_NOT_DISRUPT", "drover/do-not-disrupt=true")?,
            launch_timeout: env.or("DROVER_LAUNCH_TIMEOUT", "15m")?,
            on_launch_timeout: env.or("DROVER_ON_LAUNCH_TIMEOUT", "continue")?,
            startup_taints: env.or("DROVER_STARTUP_TAINTS", "")?,
            on_not_ready: env.or("DROVER_ON_NOT_READY", "report")?,
            not_ready_after: env.or("DROVER_NOT_READY_AFTER", "30m")?,
            on_rebalance: env.or("DROVER_ON_REBALANCE", "ignore")?,
            on_maintenance: env.or("DROVER_ON_MAINTENANCE", "replace")?,
            manages_hooks: env.or("DROVER_MANAGE_HOOKS", "true")?,
            only_observes: env.is_dry_run()?,
            queue: env.optional("DROVER_QUEUE_URL")?,
            dead_letter_queue: env.optional("DROVER_DEAD_LETTER_URL")?,
        })
    }
}

impl Keyword for OnDrainTimeout {
    const WORDS: &[(&str, Self)] = &[("delete", Self::Delete), ("hold", Self::Hold)];
}

impl Keyword for LifecycleActionResult {
    const WORDS: &[(&str, Self)] = &[("continue", Self::Continue), ("abandon", Self::Abandon)];
}

/// The pod annotations that block an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DoNotDisrupt(pub Vec<Annotation>);

impl Setting for DoNotDisrupt {
    fn example() -> String {
        "drover/do-not-disrupt=true,karpenter.sh/do-not-disrupt=true".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        // Spaces separate items, except beside an equals sign.
        let parts: Vec<_> = text.split('=').map(str::trim).collect();
        Vec::parse(&parts.join("=")).map(Self)
    }
}

impl Setting for Annotation {
    fn example() -> String {
        "drover/do-not-disrupt=true".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let Some((key, value)) = text.split_once('=') else {
            return Err("is not key=value".into());
        };
        // A value is often copied from YAML with its quotes.
        let value = value.trim_matches(['"', '\'', '“', '”', '‘', '’']);
        if !is_kubernetes_key(key) || value.is_empty() || value.contains('=') {
            return Err("is not one annotation's key=value".into());
        }
        Ok(Self {
            key: key.into(),
            value: value.into(),
        })
    }
}

/// Whether the text could be the key of an annotation or a taint.
fn is_kubernetes_key(text: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_./".contains(it);
    !text.is_empty() && text.chars().all(is_allowed)
}

/// The keys of the taints that a Node must lose before its launch is complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartupTaints(Vec<String>);

impl StartupTaints {
    pub fn left_on(&self, node: &Node) -> Vec<String> {
        let mut keys = self.0.clone();
        keys.retain(|key| node.has_taint(key));
        keys
    }
}

impl Setting for StartupTaints {
    fn example() -> String {
        "node.cilium.io/agent-not-ready".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut keys = Vec::new();
        for item in items(text).filter(|item| !item.eq_ignore_ascii_case("none")) {
            // A taint is often copied whole from RKE2's configuration, as `"key=value:Effect"`.
            let mut parts = item.trim_matches(['"', '\'']).split(['=', ':']);
            match parts.next() {
                Some(key) if is_kubernetes_key(key) => keys.push(key.into()),
                _ => return Err(format!("holds {item:?}, which is not a taint's key")),
            }
        }
        Ok(Self(keys))
    }
}

/// What to do about an instance whose Node is down, or that never joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNotReady {
    Report,
    Replace,
}

impl Keyword for OnNotReady {
    const WORDS: &[(&str, Self)] = &[("report", Self::Report), ("replace", Self::Replace)];
}

/// What to do when EC2 recommends rebalancing away from a spot instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnRebalance {
    Ignore,
    Cordon,
    Drain,
}

impl Keyword for OnRebalance {
    const WORDS: &[(&str, Self)] = &[
        ("ignore", Self::Ignore),
        ("cordon", Self::Cordon),
        ("drain", Self::Drain),
    ];
}

/// What to do when EC2 schedules a reboot, stop or retirement of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnMaintenance {
    Replace,
    Cordon,
    Ignore,
}

impl Keyword for OnMaintenance {
    const WORDS: &[(&str, Self)] = &[
        ("replace", Self::Replace),
        ("cordon", Self::Cordon),
        ("ignore", Self::Ignore),
    ];
}

#[derive(Clone, Debug)]
pub struct QueueUrl(pub String);

impl Setting for QueueUrl {
    fn example() -> String {
        "https://sqs.eu-west-1.amazonaws.com/111122223333/drover-lifecycle".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        if !text.contains("://") {
            return Err("is not a queue's URL".into());
        }
        Ok(Self(text.trim_end_matches('/').into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_do_not_disrupt_as_people_type_it() {
        let clean = DoNotDisrupt::parse("a/b=true,c=false").unwrap();
        for text in [
            "a/b = true\r\nc=false,",
            r#"a/b="true" c='false'"#,
            "a/b=“true”; c=false;",
        ] {
            assert_eq!(DoNotDisrupt::parse(text).unwrap(), clean, "{text}");
        }
        assert_eq!(DoNotDisrupt::parse("None").unwrap().0, []);
    }

    #[test]
    fn reads_startup_taints_as_people_type_them() {
        let clean = StartupTaints::parse("a.io/b,c").unwrap();
        for text in [
            "a.io/b\r\nc, ",
            r#""a.io/b=true:NoExecute", 'c:NoSchedule'"#,
        ] {
            assert_eq!(StartupTaints::parse(text).unwrap(), clean, "{text}");
        }
        assert_eq!(StartupTaints::parse("None"), StartupTaints::parse(""));
        assert!(StartupTaints::parse("a|b").is_err());
    }

    #[test]
    fn refuses_an_annotation_that_could_never_match() {
        for text in [
            "a/b",
            "a/b: true",
            "=true",
            "a=",
            "a=true&b=true",
            "a= b=true",
        ] {
            assert!(DoNotDisrupt::parse(text).is_err(), "{text}");
        }
    }
}
