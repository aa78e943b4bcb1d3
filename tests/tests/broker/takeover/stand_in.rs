//! Runs tests/takeover/StandIn.java, which does what ksqlDB would with tests/takeover/queries.sql.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use weir_tests::Namespace;

/// Dropping it kills the process.
pub struct StandIn {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
}

impl StandIn {
    pub fn new(namespace: &Namespace) -> Result<Self> {
        let cache = std::env::var_os("WEIR_CACHE").context("source scripts/env.sh first")?;
        let jars = Path::new(&cache).join("streams");
        let is_built = jars.join("classes/StandIn.class").exists();
        ensure!(is_built, "run `scripts/install.sh streams && scripts/build-streams.sh` first");
        let folder = TempDir::with_prefix("weir-stand-in.")?;
        let mut process = Command::new("java")
            .args(["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
            // RocksDB unpacks its library there, and a process that is killed leaves it.
            .arg(format!("-Djava.io.tmpdir={}", folder.path().display()))
            .args(["-cp", &format!("{0}/classes:{0}/*", jars.display()), "StandIn"])
            .args([&namespace.broker, &format!("{}.", namespace.name)])
            .arg(folder.path().join("state"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("log"))?)
            .spawn()?;
        let answers = BufReader::new(process.stdout.take().context("it has no output")?);
        Ok(Self { process, answers, folder })
    }

    /// Starts or stops the queries of a service, and waits until that is done.
    pub fn tell(&mut self, verb: &str, service: &str) -> Result<()> {
        writeln!(self.process.stdin.as_mut().context("it has no input")?, "{verb} {service}")?;
        ensure!(self.answers.read_line(&mut String::new())? > 0, "the stand-in has exited");
        Ok(())
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // Neither fails for a child of this process.
        _ = self.process.kill();
        _ = self.process.wait();
        // The test runner shows this only for a test that fails.
        eprint!("{}", fs::read_to_string(self.folder.path().join("log")).unwrap_or_default());
    }
}
