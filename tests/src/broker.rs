//! A broker of a test's own, which it may configure and stop.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::{output, signal, wait_until};

/// Dropping it kills the broker and deletes its data.
pub struct Broker {
    folder: TempDir,
}

/// One more, beside the listener that needs no credentials.
pub struct Listener {
    pub name: &'static str,
    /// `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub protocol: &'static str,
    pub bound: SocketAddr,
    /// What its clients are told to connect to.
    pub advertised: SocketAddr,
}

impl Broker {
    /// It is not started.
    pub fn new() -> Result<Self> {
        Ok(Self { folder: TempDir::with_prefix("weir-kafka.")? })
    }

    /// Classes here are on its class path.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts it for the first time, with more `settings`, a line each. It gives its address.
    pub fn start_with(&self, listeners: &[Listener], settings: &str) -> Result<String> {
        let list = |entry: fn(&Listener) -> String| listeners.iter().map(entry).collect::<String>();
        let protocols = list(|it| format!(",{}:{}", it.name, it.protocol));
        let protocols = format!("PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT{protocols}");
        let mut up = self.script("up");
        up.env("KAFKA_LISTENERS", list(|it| format!(",{}://{}", it.name, it.bound)));
        up.env("KAFKA_ADVERTISED", list(|it| format!(",{}://{}", it.name, it.advertised)));
        up.env("KAFKA_SETTINGS", format!("listener.security.protocol.map={protocols}\n{settings}"));
        output(&mut up)
    }

    /// Starts it again, with its data.
    pub fn start(&self) -> Result<()> {
        output(&mut self.script("up")).map(drop)
    }

    /// Shuts it down cleanly.
    pub fn stop(&self) -> Result<()> {
        let pid: u32 = fs::read_to_string(self.path("pid"))?.trim().parse()?;
        signal(pid, "TERM")?;
        let has_ended = || fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
        wait_until("the broker stops", || Ok(has_ended()))
    }

    /// With SIGKILL.
    pub fn kill(&self) -> Result<()> {
        output(&mut self.script("down")).map(drop)
    }

    /// What it has printed since it was last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    fn script(&self, verb: &str) -> Command {
        let mut command =
            Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/kafka.sh"));
        command.arg(verb).arg(self.folder.path());
        command
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.kill();
    }
}
