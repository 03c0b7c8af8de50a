//! Runs servers that end with the process that started them, however that process ends.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::paths::tool;
use super::{NO_WAY_OUT, write_files};

/// This script runs a server until its own standard input closes, then kills the server and removes
/// its folder. The kernel closes that pipe even when the process at its other end is killed.
const SUPERVISOR_SCRIPT: &str = r#""$@" >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$PWD""#;

const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Ports are taken from below the kernel's range for outgoing connections, one of which could
/// otherwise take a port before its server binds it.
const FIRST_PORT: u16 = 20_000;
const PORT_COUNT: u32 = 12_000;

/// A running server. Dropping it kills the server and removes its folder.
pub struct Server {
    supervisor: Child,
    folder: PathBuf,
}

impl Server {
    /// Starts an installed tool, or the program at an absolute path, in a new folder that holds
    /// `files`. `arguments` is split at whitespace.
    pub fn start(program: &str, arguments: &str, files: &[(&str, &str)]) -> Self {
        Self::start_with(program, arguments, files, &[])
    }

    /// Like [`Self::start`], with more environment variables.
    pub fn start_with(
        program: &str,
        arguments: &str,
        files: &[(&str, &str)],
        variables: &[(&str, &str)],
    ) -> Self {
        let program = tool(program);
        let folder = tempfile::Builder::new()
            .prefix("drover-")
            .tempdir()
            .unwrap()
            .keep();
        write_files(&folder, files);

        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SUPERVISOR_SCRIPT, "supervisor"])
            .arg(program)
            .args(arguments.split_whitespace())
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());

        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &folder)
            .envs(NO_WAY_OUT)
            .envs(variables.iter().copied());
        for name in ["GOGC", "GOMAXPROCS"] {
            if let Ok(value) = std::env::var(name) {
                command.env(name, value);
            }
        }

        // The supervisor has its own process group, so that Ctrl-C does not kill it before it has
        // cleaned up.
        command.process_group(0);

        Self {
            supervisor: command.spawn().unwrap(),
            folder,
        }
    }

    /// The server's working folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Polls until `is_ready` is true. If that takes too long, it panics with the server's log.
    pub async fn ready(&self, mut is_ready: impl AsyncFnMut() -> bool) {
        let started_at = Instant::now();
        while !is_ready().await {
            assert!(
                started_at.elapsed() < START_TIMEOUT,
                "a server did not start:\n{}",
                self.log()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` first closes the supervisor's standard input, which tells it to stop.
        self.supervisor.wait().ok();
    }
}

/// A port on loopback that nothing is listening on.
pub fn free_port() -> u16 {
    // Each process starts at a different port, so that two test runs seldom pick the same one.
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(std::process::id().wrapping_mul(97)));

    for _ in 0..PORT_COUNT {
        let offset = NEXT.fetch_add(1, Ordering::Relaxed) % PORT_COUNT;
        let port = FIRST_PORT + offset as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
    panic!("no port is free");
}
