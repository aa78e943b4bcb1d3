//! What a process has used, from `/proc`.

use std::fs;

use anyhow::{Context, Result};

/// Linux reports CPU time in hundredths of a second, whatever its own clock's rate.
const TICKS: f64 = 100.0;

/// The user and system seconds of all a process's threads, past and present.
pub fn cpu(pid: u32) -> Result<f64> {
    Ok(stat(&format!("/proc/{pid}/stat"))?.1)
}

/// [`cpu`], less what the JVM's JIT compilers took.
pub fn working_cpu(pid: u32) -> Result<f64> {
    Ok(cpu(pid)? - compiler_cpu(pid)?)
}

fn compiler_cpu(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    // A thread that ends between the listing and the reading is not a compiler: those all stay.
    let threads = threads.filter_map(|it| stat(&format!("{}/stat", it.path().display())).ok());
    Ok(threads.filter(|(name, _)| name.contains("CompilerThre")).map(|(_, cpu)| cpu).sum())
}

/// The most resident memory that the process has had, in MiB.
pub fn peak_memory(pid: u32) -> Result<f64> {
    memory(pid, "status", "VmHWM:")
}

/// A figure of one of the process's files, in MiB.
pub fn memory(pid: u32, file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    Ok(line.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

/// The name and the CPU seconds.
fn stat(path: &str) -> Result<(String, f64)> {
    let text = fs::read_to_string(path)?;
    let (name, fields) = text.rsplit_once(") ").with_context(|| format!("{path} has no name"))?;
    let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<f64>);
    Ok((name.to_owned(), ticks.sum::<Result<f64, _>>()? / TICKS))
}
