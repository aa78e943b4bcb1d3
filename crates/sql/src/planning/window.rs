//! Checks windows, and fills in their defaults.

use weir_plan::{Emit, JoinKind, KeyWindow, Padding, WindowShape, Windowing, Within};
use weir_types::limits;

use crate::error::Result;
use crate::syntax::ast::{self, Duration, Shape};

const DEFAULT_GRACE: i64 = 24 * 60 * 60 * 1000;

/// How rows are aggregated, and what the result's keys end in.
pub(super) fn windowing(window: &ast::Window, emit: Emit) -> Result<(Windowing, KeyWindow)> {
    let size = positive(window.size)?;
    let (shape, key) = match window.shape {
        Shape::Session => (WindowShape::Session { gap: size }, KeyWindow::Session),
        Shape::Tumbling => {
            (WindowShape::Time { size, advance: size }, KeyWindow::Tumbling { size })
        }
        Shape::Hopping { advance } => {
            (WindowShape::Time { size, advance: hop(size, advance)? }, KeyWindow::Hopping { size })
        }
    };
    let stated = window.grace.map(|grace| grace.millis);
    let grace = stated.unwrap_or(if emit == Emit::Final { 0 } else { DEFAULT_GRACE });
    if let Some(short) = window.retention.filter(|it| it.millis < size + stated.unwrap_or(0)) {
        return Err(short
            .span
            .invalid("RETENTION would drop windows that are still open")
            .fix("make it at least the window's size plus its grace period"));
    }
    // A retention that ksqlDB's shorter default grace allows must not cut this one short.
    let retention = window.retention.map_or(0, |it| it.millis).max(size + grace);
    Ok((Windowing { shape, grace, retention, emit }, key))
}

pub(super) fn positive(duration: Duration) -> Result<i64> {
    match duration.millis {
        0 => Err(duration.span.invalid("this must be longer than zero")),
        millis => Ok(millis),
    }
}

fn hop(size: i64, advance: Duration) -> Result<i64> {
    let (span, advance) = (advance.span, positive(advance)?);
    if advance > size {
        return Err(span
            .invalid("windows that advance by more than their size leave records out")
            .fix("make ADVANCE BY no longer than SIZE"));
    }
    let (windows, limit) = ((size + advance - 1) / advance, limits::WINDOWS_PER_RECORD);
    if windows > limit {
        return Err(span
            .invalid(format!(
                "each record would fall in {windows} windows, past the limit of {limit}"
            ))
            .fix("make ADVANCE BY longer"));
    }
    Ok(advance)
}

pub(super) fn within(within: &ast::Within, kind: JoinKind) -> Within {
    let (mut before, mut after) = (within.before.millis, within.after.millis);
    // ksqlDB runs a RIGHT JOIN as a LEFT JOIN from the other side, with the bounds as written.
    if kind == JoinKind::Right {
        (before, after) = (after, before);
    }
    let (grace, padding) = match within.grace {
        Some(grace) => (grace.millis, Padding::AfterGrace),
        None => (DEFAULT_GRACE, Padding::AtOnce),
    };
    Within { before, after, grace, padding }
}
