//! Says which of a SELECT's state its TTL is for.

use weir_plan::{ExprKind, KeyWindow, Node, RelationKind, WindowShape, Windowing};

use super::flow::Flow;
use super::{KeyPart, Planner, window};
use crate::error::Result;

impl Planner<'_> {
    pub(super) fn check_ttl(&self, is_numbered: bool) -> Result<()> {
        let Some(ttl) = self.select.ttl else { return Ok(()) };
        window::positive(ttl)?;
        if is_numbered || self.reads_table() {
            return Ok(());
        }
        if self.select.window.is_some() {
            return Err(ttl
                .span
                .invalid("windows expire without TTL")
                .fix("give WINDOW a RETENTION"));
        }
        match self.aggregates() {
            true => Ok(()),
            false => Err(ttl
                .span
                .invalid("TTL is for an aggregate, for ROW_NUMBER(), or for a table in FROM")
                .fix("to expire a joined table's rows, join (SELECT * FROM name TTL …)")),
        }
    }

    fn reads_table(&self) -> bool {
        self.binder.scope.sources[0].kind == RelationKind::Table
    }

    /// The TTL of a query of a stream, which is that of its groups.
    pub(super) fn stream_ttl(&self) -> Option<i64> {
        self.select.ttl.filter(|_| !self.reads_table()).map(|ttl| ttl.millis)
    }

    /// Expires the rows of the first source, if it is a table and they are not windows to be ranked.
    pub(super) fn expire_source(&self, source: Flow, is_numbered: bool) -> Flow {
        let ranks_windows = is_numbered && source.window.is_some() && !self.aggregates();
        match self.select.ttl.filter(|_| self.reads_table() && !ranks_windows) {
            Some(ttl) => source.expire(ttl.millis),
            None => source,
        }
    }

    /// The rows to rank, and the TTL of their groups.
    pub(super) fn expire_ranked(
        &self,
        rows: Flow,
        partition: &[KeyPart],
    ) -> Result<(Flow, Option<i64>)> {
        let Some(ttl) = self.select.ttl else { return Ok((rows, None)) };
        if rows.node.kind() == RelationKind::Stream {
            return Ok((rows, Some(ttl.millis)));
        }
        // Other tables have expired already. Windows end with no tombstone.
        if rows.window.is_none() {
            return Ok((rows, None));
        }
        let is_bound = |part: &KeyPart| {
            let mut value = part.value.clone();
            rows.use_key(&mut value);
            matches!(value.kind, ExprKind::WindowStart | ExprKind::WindowEnd)
        };
        match open_for(&rows.node).filter(|_| partition.iter().any(is_bound)) {
            None => Ok((rows.expire(ttl.millis), None)),
            Some(open) if ttl.millis < open => Err(ttl
                .span
                .invalid("TTL would delete the rankings of windows that are still open")
                .fix(
                    "make it at least the window's size plus its grace period, by default 24 hours",
                )),
            // A window's ranking goes before any of its rows, or the runners-up would win in turn.
            Some(open) => Ok((rows.expire(ttl.millis + open), Some(ttl.millis))),
        }
    }
}

/// How long after its start a window of these rows is known to change. A session has no such bound.
fn open_for(node: &Node) -> Option<i64> {
    match node {
        Node::Scan(scan) => match scan.source.window? {
            KeyWindow::Tumbling { size } | KeyWindow::Hopping { size } => Some(size),
            KeyWindow::Session => None,
        },
        Node::Aggregate(aggregate) => match aggregate.window? {
            Windowing { shape: WindowShape::Time { size, .. }, grace, .. } => Some(size + grace),
            Windowing { shape: WindowShape::Session { .. }, .. } => None,
        },
        _ => open_for(node.inputs()[0]),
    }
}
