//! The bounds of a window, which follow the bytes of a windowed key.

use weir_plan::KeyWindow;
use weir_types::{Timestamp, Window};

use crate::DecodeError;

/// Parts a windowed key into the key's own bytes and its window.
pub fn split_window(bytes: &[u8], kind: KeyWindow) -> Result<(&[u8], Window), DecodeError> {
    let (key, start) = split_time(bytes)?;
    let (key, end) = match kind {
        KeyWindow::Tumbling { size } | KeyWindow::Hopping { size } => (key, start.plus(size)),
        KeyWindow::Session => split_time(key)?,
    };
    Ok((key, Window { start, end }))
}

/// Appends the window to a key's own bytes.
pub fn write_window(window: Window, kind: KeyWindow, out: &mut Vec<u8>) {
    if kind == KeyWindow::Session {
        out.extend_from_slice(&window.end.0.to_be_bytes());
    }
    out.extend_from_slice(&window.start.0.to_be_bytes());
}

fn split_time(bytes: &[u8]) -> Result<(&[u8], Timestamp), DecodeError> {
    let short = || DecodeError::Invalid("the key is too short to end in a window".into());
    let (rest, time) = bytes.split_last_chunk().ok_or_else(short)?;
    Ok((rest, Timestamp(i64::from_be_bytes(*time))))
}
