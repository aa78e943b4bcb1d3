//! Starts each engine's process.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use weir_tests::{Namespace, Query, TOKEN, Topic};

use crate::Options;
use crate::workloads::Workload;

pub struct Engine {
    pub name: &'static str,
    pub pid: u32,
    /// The consumer group that shows how far it has committed.
    pub group: String,
    pub sink: Topic,
    process: Process,
}

enum Process {
    Weir(Box<Query>),
    Streams { jvm: Child, _state: TempDir },
}

impl Engine {
    pub fn weir(namespace: &mut Namespace, workload: &Workload, options: &Options) -> Result<Self> {
        let mut request = namespace.plan(&workload.sql())?;
        request.settings.commit_interval = 1000;
        let mut query = Query::new(namespace, namespace.deploy(&request)?)?;
        query.workers[0].arguments = vec![format!("--memory={}", options.weir_memory << 20)];
        query.start()?;
        Ok(Self {
            name: "Weir",
            pid: query.workers[0].pid()?,
            group: request.query.to_string(),
            sink: query.sink.clone(),
            process: Process::Weir(Box::new(query)),
        })
    }

    /// With an address, it serves its totals there.
    pub fn streams(
        namespace: &Namespace,
        workload: &Workload,
        options: &Options,
        serve: Option<SocketAddr>,
    ) -> Result<Self> {
        let sink = namespace.topic("streams-results").create(crate::PARTITIONS)?;
        let state = TempDir::with_prefix("weir-streams.")?;
        let in_jars = |name| Path::new(&options.streams).join(name).display().to_string();
        // It runs out of the smaller heap while it loads a million table rows.
        let heap = if workload.name == "stream-table" { 768 } else { 384 };
        let jvm = Command::new("java")
            .args([format!("-Xms{heap}m"), format!("-Xmx{heap}m")])
            .args(options.streams_jvm.split_whitespace())
            .arg("-XX:-UseDynamicNumberOfCompilerThreads")
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
            // RocksDB's native library is unpacked there, and a killed JVM would leave it.
            .arg(format!("-Djava.io.tmpdir={}", state.path().display()))
            .args(["-cp", &[in_jars("classes"), in_jars("*")].join(":"), "Peer"])
            .args([workload.name, &namespace.broker, &namespace.name])
            .arg(state.path())
            .args(serve.iter().flat_map(|address| [format!("http://{address}"), TOKEN.to_owned()]))
            .spawn()
            .context("starting java")?;
        Ok(Self {
            name: "Kafka Streams",
            pid: jvm.id(),
            group: format!("{}.streams", namespace.name),
            sink,
            process: Process::Streams { jvm, _state: state },
        })
    }

    pub fn query(&self) -> Result<&Query> {
        let Process::Weir(query) = &self.process else { bail!("{} is not Weir", self.name) };
        Ok(query)
    }

    pub fn check_alive(&mut self) -> Result<()> {
        let exit = match &mut self.process {
            Process::Weir(query) => query.workers[0].exit_status()?,
            Process::Streams { jvm, .. } => jvm.try_wait()?,
        };
        match exit {
            Some(status) => bail!("{} has exited with {status}", self.name),
            None => Ok(()),
        }
    }

    pub fn freeze(&self) -> Result<()> {
        weir_tests::signal(self.pid, "STOP")
    }

    pub fn thaw(&self) -> Result<()> {
        weir_tests::signal(self.pid, "CONT")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Self::Streams { jvm, .. } = self {
            // Neither fails for a child of this process.
            _ = jvm.kill();
            _ = jvm.wait();
        }
    }
}
