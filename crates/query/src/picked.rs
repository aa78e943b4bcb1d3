//! A result that shows some of a table's columns as they are stored, and so needs no compiling.

use std::sync::Arc;

use weir_plan::{ExprKind, Relation};
use weir_types::{Arena, Column, ColumnKind, Schema, SqlType, Value};

use crate::response::Heading;
use crate::wire::Row;

pub(crate) struct Picked {
    pub heading: Arc<Heading>,
    picks: Vec<Pick>,
}

#[derive(Clone, Copy)]
enum Pick {
    Key(usize),
    Other(usize),
    RowTime,
    WindowStart,
    WindowEnd,
}

impl Picked {
    /// A table's key, its windows' bounds if it has any, and its other columns.
    pub fn whole(relation: &Relation) -> Self {
        let bound =
            |name: &str| Column { name: name.into(), ty: SqlType::BigInt, kind: ColumnKind::Key };
        let bounds =
            [(bound("WINDOWSTART"), Pick::WindowStart), (bound("WINDOWEND"), Pick::WindowEnd)];
        let others = relation.schema.columns.iter().filter(|it| it.kind != ColumnKind::Key);
        let (columns, picks) = (relation.schema.keys().cloned().zip((0..).map(Pick::Key)))
            .chain(bounds.into_iter().filter(|_| relation.window.is_some()))
            .chain(others.cloned().zip((0..).map(Pick::Other)))
            .unzip();
        Self { heading: Heading::new(Schema { columns }), picks }
    }

    /// `None` if the query computes any of its columns.
    pub fn by(query: &weir_sql::Pull) -> Option<Self> {
        let picks = query.selection.projection.iter().map(|shown| match shown.kind {
            ExprKind::Key(index) => Some(Pick::Key(index)),
            ExprKind::Column(index) => Some(Pick::Other(index)),
            ExprKind::RowTime => Some(Pick::RowTime),
            ExprKind::WindowStart => Some(Pick::WindowStart),
            ExprKind::WindowEnd => Some(Pick::WindowEnd),
            _ => None,
        });
        let picks = picks.collect::<Option<_>>()?;
        Some(Self { heading: Heading::new(query.columns.clone()), picks })
    }

    pub fn show<'a>(&self, row: &Row<'a>, arena: &'a Arena) -> &'a [Value<'a>] {
        let value = |pick: &Pick| match *pick {
            Pick::Key(index) => row.key.get(index).copied(),
            Pick::Other(index) => row.values.get(index).copied(),
            Pick::RowTime => Some(Value::BigInt(row.timestamp.0)),
            Pick::WindowStart => row.window.map(|it| Value::BigInt(it.start.0)),
            Pick::WindowEnd => row.window.map(|it| Value::BigInt(it.end.0)),
        };
        arena.alloc_slice_fill_iter(self.picks.iter().map(|pick| value(pick).unwrap_or_default()))
    }
}
