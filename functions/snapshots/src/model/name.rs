//! Tells a snapshot's base from its name, which is `<base>-<node>-<unix seconds>`.

use drover::settings::Setting;
pub use drover::snapshot_name::SIDECAR_FOLDER;
use drover::snapshot_name::{DEFAULT_BASE, SnapshotName};
use drover::time::Timestamp;

/// The start of a snapshot's name, such as `etcd-snapshot` or `on-demand`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Base(String);

impl Base {
    /// The default base of RKE2's scheduled snapshots.
    pub fn scheduled() -> Self {
        Self(DEFAULT_BASE.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `text` starts with this base and a hyphen.
    fn is_prefix_of(&self, text: &str) -> bool {
        text.strip_prefix(&self.0)
            .is_some_and(|rest| rest.starts_with('-'))
    }
}

impl Setting for Base {
    fn example() -> String {
        DEFAULT_BASE.into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let base = text.trim_matches(['"', '\'']).trim_end_matches('-');
        if base.is_empty() || base.contains(['/', '*']) {
            return Err("is not the start of a snapshot's name, with no folder or wildcard".into());
        }
        // Such a base would match no snapshot, and nothing would say why.
        if let Some(stray) = base.chars().find(|it| is_stray(*it)) {
            return Err(format!("has {stray:?} in it"));
        }
        Ok(Self(base.into()))
    }
}

/// A quote, a bracket or an invisible character, which comes along when a value is pasted.
fn is_stray(character: char) -> bool {
    "\"'[]".contains(character) || !(character.is_ascii() || character.is_alphanumeric())
}

/// The time in `name`, if it has the form of a snapshot's name and starts with one of `bases`.
pub fn snapshot_time(name: &str, bases: &[Base]) -> Option<Timestamp> {
    find_base(name, None, bases)?;
    Some(SnapshotName::parse(name)?.time)
}

/// A key, in any folder, that has the form of a snapshot's name with any base.
#[derive(Clone, Debug)]
pub struct FoundKey {
    /// Everything up to and including the last slash.
    pub prefix: String,
    pub name: String,
    pub time: Timestamp,
}

impl FoundKey {
    pub fn parse(key: &str) -> Option<Self> {
        let name = key.rsplit('/').next()?;
        let parsed = SnapshotName::parse(name)?;
        Some(Self {
            prefix: key.strip_suffix(name)?.into(),
            name: name.into(),
            time: parsed.time,
        })
    }
}

/// The base of a snapshot that may have any. Without `node`, it is taken to end where a name that
/// EC2 gives a host begins, or else at the last hyphen.
pub fn guess_base<'a>(name: &'a str, node: Option<&str>) -> Option<&'a str> {
    let base_and_node = SnapshotName::parse(name)?.base_and_node;
    if let Some(base) = node.and_then(|node| base_and_node.strip_suffix(node)) {
        return base.strip_suffix('-');
    }
    let (base, _) = base_and_node
        .split_once("-ip-")
        .or(base_and_node.split_once("-i-0"))
        .or(base_and_node.rsplit_once('-'))?;
    Some(base)
}

/// Which of `bases` a snapshot has. `node` is the node that the object's metadata names, if any.
///
/// The name alone does not show where the base ends and the node begins. Without `node`,
/// `etcd-snapshot-weekly-…` counts as an `etcd-snapshot` unless its own base is listed too.
pub fn find_base<'a>(name: &str, node: Option<&str>, bases: &'a [Base]) -> Option<&'a Base> {
    let base_and_node = SnapshotName::parse(name)?.base_and_node;

    if let Some(node) = node {
        // A snapshot whose name lacks its own node is a copy that someone renamed.
        let exact_base = base_and_node.strip_suffix(node)?.strip_suffix('-')?;
        return bases.iter().find(|base| base.0 == exact_base);
    }

    bases
        .iter()
        .filter(|base| base.is_prefix_of(base_and_node))
        .max_by_key(|base| base.0.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn time_of(name: &str) -> Option<Timestamp> {
        snapshot_time(name, &[Base::scheduled()])
    }

    #[test]
    fn refuses_a_base_with_a_stray_character_and_names_it() {
        for (text, shown) in [
            ("[nightly]", "'['"),
            ("“nightly”", "'“'"),
            ("\u{200b}nightly", "200b"),
        ] {
            let problem = Base::parse(text).unwrap_err();
            assert!(problem.contains(shown), "{problem}");
        }
        assert!(Base::parse("nächtlich_v1.2").is_ok());
        assert_eq!(Base::parse("'nightly'"), Base::parse("nightly"));
    }

    #[test]
    fn reads_the_names_that_rke2_has_written() {
        let nodes = [
            "ip-172-31-21-33",
            "i-0d33022be1ed6ac78.eu-central-1.compute.internal",
            "pool1-bw8gq-lcs4g",
            "",
        ];
        for node in nodes {
            for suffix in ["", ".zip"] {
                let name = format!("etcd-snapshot-{node}-1627633800{suffix}");
                assert_eq!(time_of(&name).unwrap().as_second(), 1_627_633_800, "{name}");
            }
        }
    }

    #[test]
    fn takes_nothing_else_for_a_snapshot() {
        let others = [
            "token",
            "rke2.yaml",
            "on-demand-a-1627633800",
            "etcd-snapshots-a-1627633800",
            "etcd-snapshot-1627633800",
            "etcd-snapshot-notes-2024",
            "etcd-snapshot-a-0000000001",
            "etcd-snapshot-a-+627633800",
            "etcd-snapshot-a-1627633800.part",
            "etcd-snapshot-a-1627633800.zip.bak",
            "etcd-snapshot-old/a-1627633800",
        ];
        for name in others {
            assert_eq!(time_of(name), None, "{name}");
        }
    }

    #[test]
    fn recognizes_a_longer_base_by_the_list_or_by_the_nodes_name() {
        let scheduled = Base::scheduled();
        let weekly = Base::parse("etcd-snapshot-weekly").unwrap();
        let both = [scheduled.clone(), weekly.clone()];

        let name = "etcd-snapshot-weekly-ip-1-1627633800";
        assert_eq!(find_base(name, None, &both), Some(&weekly));
        assert_eq!(
            find_base(name, Some("weekly-ip-1"), &both),
            Some(&scheduled)
        );
        assert_eq!(find_base(name, Some("ip-1"), &[scheduled]), None);

        let renamed = "etcd-snapshot-before-upgrade-1750000000";
        assert_eq!(find_base(renamed, Some("ip-1"), &both), None);
    }

    #[test]
    fn guesses_an_unlisted_base_from_the_node_or_from_an_ec2_host_name() {
        let cases = [
            ("k8s-east-cp-a-1627633800", Some("cp-a")),
            ("k8s-east-ip-10-0-1-7.ec2.internal-1627633800.zip", None),
            ("k8s-east-i-0d33022be1ed6ac78-1627633800", None),
            ("k8s-east-server1-1627633800", None),
        ];
        for (name, node) in cases {
            assert_eq!(guess_base(name, node), Some("k8s-east"), "{name}");
        }
    }

    proptest! {
        #[test]
        fn only_a_name_that_rke2_could_have_written_has_a_time(
            name in "(etcd-snapshot|é|)(-[aé/.]{0,2}){0,2}-[+-]?1[0-9]{8,10}(\\.zip|\\.part|)",
        ) {
            if let Some(time) = time_of(&name) {
                let seconds = format!("-{}", time.as_second());
                let base_and_node = name.trim_end_matches(".zip").strip_suffix(&seconds).unwrap();
                prop_assert!(base_and_node.starts_with("etcd-snapshot-"));
                prop_assert!(!base_and_node.contains('/'));
            }
        }
    }
}
