//! Runs `weir worker` with the files and arguments that a pod gives it.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result, bail};
use reqwest::blocking::{Client, ClientBuilder};
use tempfile::TempDir;
use weir_kafka::Connection;
use weir_runtime::{Activity, Deployment, Ordinal, Status};

use crate::{PATIENCE, output, wait_for};

/// The `weir` program: `WEIR_BIN`, or else the one that cargo built beside this executable.
pub fn binary() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("WEIR_BIN") {
        return Ok(path.into());
    }
    let this = std::env::current_exe()?;
    let mut near = this.ancestors().skip(1).take(2).map(|folder| folder.join("weir"));
    near.find(|path| path.is_file()).context("`weir` is not built; run `cargo build -p weir`")
}

/// A worker's files, which outlive its processes. Dropping it kills the one that runs.
pub struct Worker {
    /// Added to the command line of each later start.
    pub arguments: Vec<String>,
    folder: TempDir,
    ordinal: Ordinal,
    address: SocketAddr,
    http: Client,
    process: Option<Child>,
}

impl Worker {
    /// Writes its files, and does not start it.
    pub fn new(connection: &Connection, deployment: &Deployment, ordinal: Ordinal) -> Result<Self> {
        let worker = Self {
            arguments: Vec::new(),
            folder: TempDir::with_prefix("weir-worker.")?,
            ordinal,
            address: own_address()?,
            http: http_client().build()?,
            process: None,
        };
        fs::write(worker.path("connection.json"), serde_json::to_vec(connection)?)?;
        worker.configure(deployment)?;
        Ok(worker)
    }

    /// Gives the next start another deployment.
    pub fn configure(&self, deployment: &Deployment) -> Result<()> {
        Ok(fs::write(self.path("deployment.json"), serde_json::to_vec(deployment)?)?)
    }

    /// Starts a process, after killing the one that runs.
    pub fn start(&mut self) -> Result<()> {
        self.kill();
        fs::create_dir_all(self.volume())?;
        let log = File::options().create(true).append(true).open(self.path("log"))?;
        let mut command = Command::new(binary()?);
        command.current_dir(&self.folder).stdout(log.try_clone()?).stderr(log);
        command.args(["worker", "--deployment", "deployment.json", "--state", "state"]);
        command.args(["--connection", "connection.json", "--socket", "socket"]);
        command.args(["--ordinal", &self.ordinal.to_string()]);
        command.args(["--listen", &self.address.to_string()]).args(&self.arguments);
        self.process = Some(command.spawn()?);
        Ok(())
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Neither fails for a child of this process.
            _ = process.kill();
            _ = process.wait();
        }
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        signal(self.pid()?, name)
    }

    pub fn pid(&self) -> Result<u32> {
        Ok(self.process.as_ref().context("the worker is not started")?.id())
    }

    /// Asks it to stop, as Kubernetes does, and waits until it has.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        // One that has already ended cannot be signalled.
        if self.exit_status()?.is_none() {
            self.signal("TERM")?;
        }
        wait_for("the worker stops", || self.exit_status())
    }

    /// How the process ended, if it has by itself.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.process.as_mut().context("the worker is not started")?.try_wait()?)
    }

    /// The folder of its state.
    pub fn volume(&self) -> PathBuf {
        self.path("state")
    }

    pub fn socket(&self) -> PathBuf {
        self.path("socket")
    }

    /// What all its processes have printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// Nothing until it listens, and an error once it has exited.
    pub fn status(&mut self) -> Result<Option<Status>> {
        Ok(self.get("/status")?.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Why it is waiting, if it is.
    pub fn complaint(&mut self) -> Result<Option<String>> {
        Ok(self.status()?.and_then(|status| match status.activity {
            Activity::Waiting { reason } => Some(reason),
            _ => None,
        }))
    }

    /// Whether a probe of `path` passes.
    pub fn probe(&self, path: &str) -> Result<bool> {
        Ok(self.http.get(format!("http://{}{path}", self.address)).send()?.status().is_success())
    }

    /// The sum of the metric's series whose labels contain `label`.
    pub fn metric(&mut self, name: &str, label: &str) -> Result<f64> {
        let page = wait_for("the worker listens", || self.get("/metrics"))?;
        let samples = page.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let matches = |labels: &str| labels.is_empty() || labels.starts_with('{');
        let samples = samples.filter(|(labels, _)| matches(labels) && labels.contains(label));
        samples.map(|(_, value)| Ok(value.parse::<f64>()?)).sum()
    }

    fn get(&mut self, path: &str) -> Result<Option<String>> {
        if let Some(status) = self.exit_status()? {
            bail!("the worker has exited with {status}:\n{}", self.log());
        }
        let response = self.http.get(format!("http://{}{path}", self.address)).send();
        Ok(response.and_then(|response| response.text()).ok())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
        // The test runner shows this only for a test that fails.
        eprint!("{}", self.log());
    }
}

/// A client that goes through no proxy, and trusts no certificate until it is given one.
pub fn http_client() -> ClientBuilder {
    #[expect(deprecated, reason = "it lacks post-quantum algorithms, which no test needs")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if the process has a provider already.
    _ = provider.install_default();
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE)
}

/// Sends a signal by its name: `TERM`, `STOP` or `CONT`.
pub fn signal(pid: u32, name: &str) -> Result<()> {
    output(Command::new("kill").args(["-s", name, &pid.to_string()])).map(drop)
}

/// A loopback address that nothing else binds, so that its port stays free between processes.
pub fn own_address() -> Result<SocketAddr> {
    static NEXT: AtomicU16 = AtomicU16::new(1);
    let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    let host = Ipv4Addr::new(127, 1 + (std::process::id() % 250) as u8, high, low);
    Ok(TcpListener::bind((host, 0))?.local_addr()?)
}
