//! What a process has used, from its CPU clock and from `/proc`.

use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

/// The user and system seconds of all a process's threads, past and present.
#[expect(unsafe_code, reason = "`/proc` has this only in hundredths of a second")]
pub fn cpu(pid: u32) -> Result<f64> {
    let (pid, mut clock, mut time) = (pid.try_into()?, 0, libc::timespec::default());
    // SAFETY: each call only writes to the variable that it is lent.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    ensure!(is_read, "process {pid} has ended");
    Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?).as_secs_f64())
}

/// [`cpu`], less what the JVM's JIT compilers took.
pub fn working_cpu(pid: u32) -> Result<f64> {
    Ok(cpu(pid)? - compiler_cpu(pid)?)
}

pub fn compiler_cpu(pid: u32) -> Result<f64> {
    threads_cpu(pid, "CompilerThre")
}

/// That of the JVM's serial collector.
pub fn collector_cpu(pid: u32) -> Result<f64> {
    threads_cpu(pid, "VM Thread")
}

/// Of threads that last as long as their process, and have this in their names.
fn threads_cpu(pid: u32, name: &str) -> Result<f64> {
    let nanoseconds = |thread: io::Result<fs::DirEntry>| {
        let thread = thread.ok()?.path();
        fs::read_to_string(thread.join("comm")).ok().filter(|it| it.contains(name))?;
        fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    Ok(fs::read_dir(format!("/proc/{pid}/task"))?.filter_map(nanoseconds).sum::<f64>() / 1e9)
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
