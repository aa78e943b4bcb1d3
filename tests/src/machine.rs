//! What a test takes from the machine: programs, its own size, a small disk and a memory limit.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Runs a program to its end, and gives what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("starting {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A number from the environment, with which a longer run is asked for.
pub fn setting(name: &str, default: u64) -> Result<u64> {
    let Ok(text) = std::env::var(name) else { return Ok(default) };
    text.parse().with_context(|| format!("{name} must be a whole number"))
}

/// For what not every machine allows. Going without it is said aloud, and is a failure for root
/// in CI.
pub fn optional<T>(what: &str, attempt: Result<T>) -> Result<Option<T>> {
    let is_demanded = std::env::var_os("CI").is_some() && fs::metadata("/proc/self")?.uid() == 0;
    match attempt {
        Err(error) if !is_demanded => {
            // The test runner holds back what `eprintln!` writes.
            let notice = format!("SKIPPED {what}: {error:#}\n");
            std::io::stderr().write_all(notice.as_bytes())?;
            Ok(None)
        }
        attempt => attempt.map(Some),
    }
}

/// A file system that a test can fill. It is mounted in a namespace of its own, so it needs no
/// privilege and cannot outlive the test.
pub struct SmallDisk {
    pub path: PathBuf,
    holder: Child,
    _mount_point: TempDir,
}

impl SmallDisk {
    pub fn new(bytes: u64) -> Result<Self> {
        let folder = TempDir::new()?;
        let script = r#"mount -t tmpfs -o "size=$1" tmpfs "$0" && echo mounted && read -r _"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
        command.arg(bytes.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = command.spawn()?;
        let said = holder.stdout.take().and_then(|it| BufReader::new(it).lines().next());
        let path = format!("/proc/{}/root{}", holder.id(), folder.path().display()).into();
        let disk = Self { path, holder, _mount_point: folder };
        ensure!(said.is_some(), "`unshare` cannot mount a tmpfs here");
        Ok(disk)
    }

    /// Takes all of the space that is left.
    pub fn fill(&self) -> Result<()> {
        let mut ballast =
            File::options().create(true).append(true).open(self.path.join("ballast"))?;
        match std::io::copy(&mut std::io::repeat(1).take(1 << 30), &mut ballast) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(()),
            other => bail!("the disk did not fill: {other:?}"),
        }
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        _ = self.holder.wait();
    }
}

/// A cgroup below the test's own, in which the kernel kills what outgrows a container's limit.
pub struct MemoryLimit(PathBuf);

impl MemoryLimit {
    /// It takes root, and cgroup v1.
    pub fn new(bytes: u64) -> Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup")?;
        let own = own.lines().find_map(|line| Some(line.split_once(":memory:/")?.1));
        let own = own.context("this machine has no memory controller of cgroup v1")?;
        let name = format!("weir-test-{:08x}", fastrand::u32(..));
        let limit = Self(Path::new("/sys/fs/cgroup/memory").join(own).join(name));
        fs::create_dir(&limit.0).context("making a cgroup")?;
        fs::write(limit.0.join("memory.swappiness"), "0")?;
        fs::write(limit.0.join("memory.limit_in_bytes"), bytes.to_string())?;
        Ok(limit)
    }

    pub fn confine(&self, pid: u32) -> Result<()> {
        Ok(fs::write(self.0.join("cgroup.procs"), pid.to_string())?)
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
