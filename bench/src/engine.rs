//! Starts each engine's process, and stops and starts it again.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use weir_tests::{Namespace, Query, TOKEN, Topic};

use crate::Options;
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Weir,
    Streams,
    Flink,
}

/// What differs between the measures.
#[derive(Clone, Copy)]
pub struct Setup {
    /// In milliseconds.
    pub commit_interval: i64,
    /// Of Weir.
    pub workers: u32,
    /// Where Kafka Streams serves its totals.
    pub serve: Option<SocketAddr>,
}

pub struct Engine {
    pub kind: Kind,
    /// That of its first process.
    pub pid: u32,
    /// The consumer group that shows how far it has committed, or for Flink how far it has read.
    pub group: String,
    pub sink: Topic,
    process: Process,
}

enum Process {
    Weir(Box<Query>),
    Java(Box<Java>),
}

struct Java {
    command: Command,
    jvm: Child,
    state: TempDir,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weir => "Weir",
            Self::Streams => "Kafka Streams",
            Self::Flink => "Flink",
        }
    }

    /// The heap, and its young generation, in MiB.
    fn heap(self, workload: &Workload) -> [u32; 2] {
        match (self, workload.name) {
            (Self::Flink, "filter" | "project" | "avro") => [416, 288],
            (Self::Flink, "wide") => [736, 576],
            (Self::Flink, "aggregate" | "shuffle") => [768, 448],
            // It has a timer for each row.
            (Self::Flink, "stream-table" | "stream-stream") => [640, 96],
            (Self::Flink, "table-table" | "foreign-key") => [640, 352],
            (Self::Flink, _) => [448, 192],
            (_, "filter" | "project" | "wide" | "avro") => [368, 288],
            (_, "stream-stream") => [256, 144],
            (_, "table-table" | "foreign-key") => [768, 448],
            _ => [768, 512],
        }
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self { commit_interval: 1000, workers: 1, serve: None }
    }
}

impl Engine {
    pub fn start(
        kind: Kind,
        namespace: &mut Namespace,
        workload: &Workload,
        setup: Setup,
        options: &Options,
    ) -> Result<Self> {
        let (peer, jvm_options) = match kind {
            Kind::Weir => return Self::start_weir(namespace, workload, setup, options),
            Kind::Streams => ("streams", &options.streams_jvm),
            Kind::Flink => ("flink", &options.flink_jvm),
        };
        let sink = namespace.topic(&format!("{peer}-results")).create(workload.size.partitions)?;
        let (state, [heap, young]) = (TempDir::with_prefix("weir-peer.")?, kind.heap(workload));
        let in_jars = |name| options.peers.join(peer).join(name).display().to_string();
        let mut command = Command::new("java");
        command
            // Both peers' guides advise it for RocksDB.
            .env("LD_PRELOAD", "libjemalloc.so.2")
            .args([format!("-Xms{heap}m"), format!("-Xmx{heap}m"), format!("-Xmn{young}m")])
            .args(jvm_options.split_whitespace())
            .arg("-XX:-UseDynamicNumberOfCompilerThreads")
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
            // RocksDB's native library is unpacked there, and a killed JVM would leave it.
            .arg(format!("-Djava.io.tmpdir={}", state.path().display()))
            .args(["-cp", &[in_jars("classes"), in_jars("*")].join(":"), "Peer"])
            .args([workload.name, &namespace.broker, &namespace.name])
            .arg(state.path())
            .arg(setup.commit_interval.to_string())
            .args(setup.serve.iter().flat_map(|it| [format!("http://{it}"), TOKEN.to_owned()]));
        let jvm = command.spawn().context("starting java")?;
        let (pid, group) = (jvm.id(), format!("{}.{peer}", namespace.name));
        let process = Process::Java(Box::new(Java { command, jvm, state }));
        Ok(Self { kind, pid, group, sink, process })
    }

    pub fn weir(namespace: &mut Namespace, workload: &Workload, options: &Options) -> Result<Self> {
        Self::start_weir(namespace, workload, Setup::default(), options)
    }

    fn start_weir(
        namespace: &mut Namespace,
        workload: &Workload,
        setup: Setup,
        options: &Options,
    ) -> Result<Self> {
        let mut request = namespace.plan(&workload.sql())?;
        (request.settings.commit_interval, request.workers) =
            (setup.commit_interval, setup.workers);
        let mut query = Query::new(namespace, namespace.deploy(&request)?)?;
        for worker in &mut query.workers {
            worker.arguments = vec![format!("--memory={}", options.weir_memory << 20)];
        }
        query.start()?;
        Ok(Self {
            kind: Kind::Weir,
            pid: query.workers[0].pid()?,
            group: request.query.to_string(),
            sink: query.sink.clone(),
            process: Process::Weir(Box::new(query)),
        })
    }

    pub fn query(&self) -> Result<&Query> {
        let Process::Weir(query) = &self.process else { bail!("{} is not Weir", self.kind.name()) };
        Ok(query)
    }

    pub fn pids(&self) -> Result<Vec<u32>> {
        match &self.process {
            Process::Weir(query) => query.workers.iter().map(|worker| worker.pid()).collect(),
            Process::Java(java) => Ok(vec![java.jvm.id()]),
        }
    }

    pub fn check_alive(&mut self) -> Result<()> {
        let exits: Vec<_> = match &mut self.process {
            Process::Weir(query) => query.workers.iter_mut().map(|it| it.exit_status()).collect(),
            Process::Java(java) => vec![java.jvm.try_wait().map_err(Into::into)],
        };
        match exits.into_iter().find_map(Result::transpose).transpose()? {
            Some(status) => bail!("it has exited with {status}"),
            None => Ok(()),
        }
    }

    pub fn freeze(&self) -> Result<()> {
        self.pids()?.into_iter().try_for_each(|pid| weir_tests::signal(pid, "STOP"))
    }

    pub fn thaw(&self) -> Result<()> {
        self.pids()?.into_iter().try_for_each(|pid| weir_tests::signal(pid, "CONT"))
    }

    /// Ends its first process as a crash would.
    pub fn kill(&mut self) {
        match &mut self.process {
            Process::Weir(query) => query.workers[0].kill(),
            Process::Java(java) => java.kill(),
        }
    }

    /// Deletes the local state of a process that has been killed.
    pub fn lose_volume(&self) -> Result<()> {
        let empty =
            |folder: &Path| fs::remove_dir_all(folder).and_then(|()| fs::create_dir(folder));
        Ok(match &self.process {
            Process::Weir(query) => empty(&query.workers[0].volume()),
            Process::Java(java) => empty(java.state.path()),
        }?)
    }

    pub fn restart(&mut self) -> Result<()> {
        match &mut self.process {
            Process::Weir(query) => query.workers[0].start()?,
            Process::Java(java) => java.jvm = java.command.spawn()?,
        }
        self.pid = self.pids()?[0];
        Ok(())
    }
}

impl Java {
    fn kill(&mut self) {
        // Neither fails for a child of this process.
        _ = self.jvm.kill();
        _ = self.jvm.wait();
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        self.kill();
    }
}
