//! Waits for conditions, with a deadline.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Long enough for a machine that is busy with much else. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks until there is an answer. An error ends the wait at once.
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask().with_context(|| format!("waiting until {what}"))? {
            return Ok(answer);
        }
        ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Asking is not free, and tests share the cores with what they are waiting for.
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1)));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, || Ok(holds()?.then_some(())))
}

/// Waits until `observe` gives `expected`. A failure shows how the two began.
pub fn wait_for_value<T: Debug + PartialEq>(
    what: &str,
    expected: &T,
    mut observe: impl FnMut() -> Result<T>,
) -> Result<()> {
    let mut last = None;
    let result = wait_until(what, || Ok(last.insert(observe()?) == expected));
    let (expected, last) = (format!("{expected:?}"), format!("{last:?}"));
    result.with_context(|| format!("expected {expected:.2000}\nlast saw {last:.2000}"))
}
