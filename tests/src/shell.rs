//! Runs the commands that a user would type, with the real AWS CLI pointed at the sandbox.

use std::ffi::OsStr;
use std::path::Path;

use tokio::process::Command;

use crate::World;
use crate::aws::REGION;
use crate::process::{NO_WAY_OUT, repository, tool, write_files};

/// For SQS, version 1 of the AWS CLI ignores `AWS_ENDPOINT_URL`, and heeds only the option.
const PINNED_AWS: &str = r#"aws() { python "$RUN_AWS" --endpoint-url "$AWS_ENDPOINT_URL" "$@"; }"#;

impl World {
    /// Runs a script in a new folder that holds only `files`, each given as a name and its text.
    /// Returns the script's standard output. The script must succeed.
    pub async fn shell(&self, script: &str, files: &[(&str, &str)]) -> String {
        let home = tempfile::tempdir().unwrap();
        write_files(home.path(), files);

        let mut command = self.user_command("/bin/sh", home.path());
        command.env("RUN_AWS", repository().join("tools/run_aws.py"));
        let script = format!("{PINNED_AWS}\n{script}");
        let output = command.args(["-ec", &script]).output().await.unwrap();

        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\n{errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Like [`Self::shell`], with a kubectl that is the cluster's administrator.
    pub async fn run_as_operator(&self, command: &str) -> String {
        let kubectl = tool("conda/bin/kubectl");
        let script = format!(
            "kubectl() {{ '{}' --kubeconfig=kubeconfig \"$@\"; }}\nexport AWS_DEFAULT_REGION={REGION}\n{command}",
            kubectl.display()
        );
        self.shell(&script, &[("kubeconfig", &self.plane.admin_kubeconfig())])
            .await
    }

    /// Runs the command that ends the first line of a finding's fix, and returns what it printed.
    pub async fn run_fix(&self, fix: &str) -> String {
        let line = fix.lines().next().unwrap();
        self.run_as_operator(line.rsplit(": ").next().unwrap())
            .await
    }

    /// A command that runs in `home` with a clean environment, in which the AWS CLI is on the path
    /// and calls the sandbox.
    pub fn user_command(&self, program: impl AsRef<OsStr>, home: &Path) -> Command {
        let path = format!("{}:/usr/bin:/bin", tool("sandbox/bin").display());

        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(NO_WAY_OUT)
            .env("AWS_ENDPOINT_URL", &self.aws_url)
            .env("HOME", home)
            .env("PATH", path)
            .current_dir(home)
            .kill_on_drop(true);
        command
    }
}
