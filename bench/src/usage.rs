//! What a process has used, from `/proc`.

use std::fs;

use anyhow::{Context, Result};

/// Linux reports CPU time in hundredths of a second, whatever its own clock's rate.
const TICKS: f64 = 100.0;

/// The user and system seconds of all a process's threads, past and present.
pub fn cpu(pid: u32) -> Result<f64> {
    Ok(stat(&format!("/proc/{pid}/stat"))?.1)
}

/// The part of [`cpu`] that the JVM's JIT compilers took.
pub fn compiler_cpu(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    // A thread that ends between the listing and the reading is not a compiler: those all stay.
    let threads = threads.filter_map(|it| stat(&format!("{}/stat", it.path().display())).ok());
    Ok(threads.filter(|(name, _)| name.contains("CompilerThre")).map(|(_, cpu)| cpu).sum())
}

/// The most resident memory that the process has had, in MiB.
pub fn peak_memory(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(line.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

/// The name and the CPU seconds.
fn stat(path: &str) -> Result<(String, f64)> {
    let text = fs::read_to_string(path)?;
    let (name, fields) = text.rsplit_once(") ").with_context(|| format!("{path} has no name"))?;
    let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<f64>);
    Ok((name.to_owned(), ticks.sum::<Result<f64, _>>()? / TICKS))
}
