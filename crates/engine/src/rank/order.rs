//! Turns a row into its position: bytes that sort as ORDER BY does.

use weir_plan::{Rank, RelationKind, SortKey, Ties};
use weir_types::{Value, key};

use crate::BuildError;
use crate::expression::{Expression, Failures, Scope};
use crate::flow::{Change, Row};

/// Appends one value of an ORDER BY to a position.
#[inline]
pub fn write_sorted(value: Value<'_>, descending: bool, nulls_first: bool, out: &mut Vec<u8>) {
    out.push(u8::from(value.is_null() != nulls_first));
    let start = out.len();
    key::write(&[value], out);
    // No key is a prefix of another, so their complements sort in reverse.
    if descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// What all tasks share of a ranking.
pub(crate) struct Ranking {
    order: Vec<(Expression, SortKey)>,
    pub ties: Ties,
    pub limit: u32,
    pub is_numbered: bool,
    /// The input is a table, and a change's note is the row that leaves its group.
    pub retracts: bool,
    pub ttl: Option<i64>,
}

impl Ranking {
    pub fn new(rank: &Rank) -> Result<Self, BuildError> {
        let compile = |key: &SortKey| Ok((Expression::key(&key.value)?, key.clone()));
        Ok(Self {
            order: rank.order.iter().map(compile).collect::<Result<_, BuildError>>()?,
            ties: rank.ties,
            limit: rank.limit,
            is_numbered: rank.is_numbered(),
            retracts: rank.input.kind() == RelationKind::Table,
            ttl: rank.ttl,
        })
    }

    /// Replaces what `out` holds. Two rows of a table have the same position only if they are equal.
    #[inline]
    pub fn position<'a>(
        &'a self,
        row: Row<'a>,
        change: &Change<'a>,
        failures: &Failures,
        out: &mut Vec<u8>,
    ) {
        out.clear();
        let scope = Scope::new(change, failures).with_row(row);
        for (expression, key) in &self.order {
            write_sorted(expression.value(&scope), key.descending, key.nulls_first, out);
        }
        if self.retracts {
            key::write(row, out);
        }
    }
}
