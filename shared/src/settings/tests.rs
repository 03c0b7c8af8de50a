//! Which values are read from a variable, and what a refusal says.

use std::fmt::Debug;
use std::time::Duration;

use proptest::prelude::*;

use super::{ClusterName, Env, IgnoredFinding, S3Folder, S3Object, Setting};

fn read<T: Setting>(text: &str) -> Result<T, String> {
    Env::from_iter([("DROVER_X", text)])
        .required("DROVER_X")
        .map_err(|error| error.to_string())
}

fn assert_refused<T: Setting + Debug>(text: &str, reason: &str) {
    let message = read::<T>(text).unwrap_err();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn reads_values_as_people_type_them() {
    assert_eq!(read(" TRUE\r\n"), Ok(true));
    assert_eq!(read("true,false\r\n True ,"), Ok(vec![true, false, true]));
    assert_eq!(
        read::<ClusterName>("kubernetes.io/cluster/prod"),
        read("prod")
    );
    for text in ["90s", "90S", " 1m30s ", "1m 30s", "90 seconds", "1.5m"] {
        assert_eq!(read(text), Ok(Duration::from_secs(90)), "{text}");
    }
}

#[test]
fn semicolons_separate_items_and_quotes_around_a_whole_value_are_dropped() {
    for text in ["true; false;", "\"true false\"", " 'true, false '\r\n"] {
        assert_eq!(read(text), Ok(vec![true, false]), "{text}");
    }
    assert_refused::<bool>("\"\"", "is not one of");
    assert_refused::<bool>("\"true", "is not one of");
    assert_refused::<Vec<bool>>("'true' 'false'", "holds \"'true'\"");
}

#[test]
fn reads_s3_locations_as_people_type_them() {
    let object: S3Object = read("S3://Bucket/a/Rke2.yaml").unwrap();
    assert_eq!(object.to_string(), "s3://bucket/a/Rke2.yaml");

    for (text, prefix) in [
        ("s3://b", ""),
        ("s3://b/", ""),
        ("s3://b/a", "a/"),
        ("s3://b//a/c/", "a/c/"),
    ] {
        let expected = S3Folder {
            bucket: "b".into(),
            prefix: prefix.into(),
        };
        assert_eq!(read(text), Ok(expected));
    }
}

#[test]
fn takes_blank_as_unset() {
    let env = Env::from_iter([("DROVER_X", " \n")]);
    assert_eq!(env.or("DROVER_X", "true"), Ok(true));

    assert_eq!(
        read::<Duration>(""),
        Err("DROVER_X is not set. Example: DROVER_X=15m".into())
    );
}

#[test]
fn a_refusal_gives_the_name_the_value_and_an_example() {
    let expected = r#"DROVER_X is "yes", which is not one of true, false. Example: DROVER_X=true"#;
    assert_eq!(read::<bool>("yes"), Err(expected.into()));
}

#[test]
fn refuses_what_is_ambiguous() {
    assert_refused::<Duration>("15M", "minutes or months");
    assert_refused::<Duration>("15", "time unit needed");
    assert_refused::<Duration>("1 30m", "no unit");
    assert_refused::<Duration>("1844674407 3709551615s 1000ms", "no unit");
    assert_refused::<Duration>("900y", "ten years");
    assert_refused::<Duration>("18446744073709551615s 1000ms", "too long");
    assert_refused::<ClusterName>("prod*", "not a cluster name");
    assert_refused::<S3Object>("s3://bucket/", "folder");
    assert_refused::<S3Object>("https://bucket/key", "s3://");
    assert_refused::<Vec<IgnoredFinding>>("hairpin: nlb", "no space");
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused_by_name(text in "(s3://)?[0-9a-zM:/, .é]{0,24}") {
        let refusals = [
            read::<Duration>(&text).err(),
            read::<S3Object>(&text).err(),
            read::<ClusterName>(&text).err(),
            read::<Vec<IgnoredFinding>>(&text).err(),
        ];

        for message in refusals.iter().flatten() {
            prop_assert!(message.starts_with("DROVER_X is "));
        }
    }
}
