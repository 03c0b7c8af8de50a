//! The steps that the operator takes on the servers.

use drover::shell_quote;
use drover::snapshot_name::DOWNLOAD_FOLDER;
use serde::Serialize;

use super::files::{Files, Token};
use crate::report::details::Snapshot;
use crate::stack::Stack;

const DATA: &str = "/var/lib/rancher/rke2/server";
const CONFIG: &str = "/etc/rancher/rke2/config.yaml";

#[derive(Serialize)]
pub struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

fn step(text: impl Into<String>, commands: impl IntoIterator<Item = impl Into<String>>) -> Step {
    Step {
        text: text.into(),
        commands: commands.into_iter().map(Into::into).collect(),
    }
}

pub fn steps(snapshot: &Snapshot, files: &Files, stack: &Stack) -> Vec<Step> {
    let supervisor = supervisor_url(stack);
    let path = format!("{DOWNLOAD_FOLDER}/{}", snapshot.name);

    let mut steps = Vec::new();
    steps.push(download(files, &path));
    steps.extend(check_token(snapshot, files));
    steps.push(step(
        "On every server, stop RKE2. Stopping the service alone would leave etcd running. Run no `terraform apply` until the end, since it would undo the pause.",
        ["systemctl stop rke2-server", "rke2-killall.sh"],
    ));
    steps.push(step(
        "Only if the servers run a new, empty cluster, or had another token: on every server, move that cluster's state away.",
        [format!("cd {DATA} && mv db tls cred token \"$(mktemp -d {DATA}.old.XXXXXX)\"")],
    ));
    let mut reset = Vec::from_iter(snapshot.unzip_command());
    // With the CIS profile etcd runs as a user of its own, and could not read what RKE2 restores under 077.
    reset.push("umask 022".into());
    reset.extend(snapshot.reset_command());
    reset.push("systemctl start rke2-server".into());
    steps.push(step(
        format!("On the server with the snapshot, remove any `server:` line from {CONFIG}, and reset the cluster."),
        reset,
    ));
    if files.token != Token::Current {
        let old_token = match files.token_link {
            Some(_) => format!(r#""$(cat {DOWNLOAD_FOLDER}/rke2-token)""#),
            None => "OLD-TOKEN".into(),
        };
        steps.push(step(
            "Only if you changed the token: new nodes read the newer one from the bucket. Rotate to it, put it back in config.yaml, and restart the service.",
            [format!(r#"rke2 token rotate --token {old_token} --new-token NEWER-TOKEN"#)],
        ));
    }
    steps.push(step(
        "From another host, wait until this succeeds several times in a row. A server that starts before then may found an empty cluster.",
        [format!("curl -k {}", shell_quote(&format!("{supervisor}/ping")))],
    ));
    steps.push(step(
        format!(
            "On each other server in turn, make sure that {CONFIG} has `server: {supervisor}`, or it would found a second cluster. Then start it afresh, and wait until its Node is Ready. Last, add that line on the restored server."
        ),
        [format!("rm -rf {DATA}/db"), "systemctl start rke2-server".into()],
    ));
    steps.push(step(
        "If the server group uses its load balancer's health checks, clear any verdict that would now have a server terminated.",
        ["aws autoscaling set-instance-health --health-status Healthy --instance-id ID"],
    ));
    let unzipped = path.strip_suffix(".zip").unwrap_or(&path);
    steps.push(step(
        "Delete the downloads, which hold every Secret.",
        [format!(
            "rm -f {}* {DOWNLOAD_FOLDER}/rke2-token",
            shell_quote(unzipped)
        )],
    ));
    steps
}

fn download(files: &Files, path: &str) -> Step {
    let curl = |path: &str, link: &str| {
        format!(
            "curl --fail --output {} {}",
            shell_quote(path),
            shell_quote(link)
        )
    };
    let mut commands = vec!["umask 077".into(), curl(path, &files.snapshot_link)];
    commands.extend(
        files
            .token_link
            .iter()
            .map(|link| curl(&format!("{DOWNLOAD_FOLDER}/rke2-token"), link)),
    );
    step(
        "On one server, as root, download the snapshot. A link works for an hour, for anyone who has it, so share it with no one.",
        commands,
    )
}

fn check_token(snapshot: &Snapshot, files: &Files) -> Option<Step> {
    let hash = snapshot.token_hash.as_ref()?;
    let otherwise = match files.token_link {
        Some(_) => format!(
            "note the `token:` in {CONFIG}, and replace it with the one in {DOWNLOAD_FOLDER}/rke2-token"
        ),
        None => {
            format!("go no further until you have put the token of the snapshot's time in {CONFIG}")
        }
    };
    Some(step(
        format!("On that server, check the token. If this does not print {hash}, {otherwise}."),
        [format!(
            r#"printf %s "$(sed 's/^K10.*::[^:]*://' {DATA}/token)" | sha256sum | cut -c1-12"#
        )],
    ))
}

/// The address at which nodes join. It has the API server's host, if the stack names that.
fn supervisor_url(stack: &Stack) -> String {
    let api_url = stack
        .parameter("ApiUrl")
        .trim()
        .trim_matches(['"', '\''])
        .trim_end_matches('/');
    match api_url.strip_suffix(":6443") {
        Some(origin) => format!("{origin}:9345"),
        None => "https://LOAD-BALANCER:9345".into(),
    }
}
