//! Makes a pull query's result of the rows that it reads, from whichever partitions they come.

mod groups;
mod sorter;

use weir_engine::Evaluator;
use weir_plan::{Expr, ExprKind};
use weir_sql::Selection;
use weir_types::{Arena, Value};

use self::groups::Groups;
use self::sorter::Sorter;
use crate::wire::Row;
use crate::{Error, ErrorKind, Response};

/// The most that a query holds of groups and of rows in order, and the most that its expressions
/// may make of one page.
const HELD_BYTES: usize = 32 << 20;
/// What is held is written out in pieces of about this size.
const PIECE_BYTES: usize = 64 << 10;
/// What an entry of a map takes, apart from the bytes that it points to.
const ENTRY_BYTES: usize = 80;

pub(crate) struct Selector {
    predicate: Option<Evaluator>,
    groups: Option<Groups>,
    sorter: Option<Sorter>,
    projection: Vec<Evaluator>,
    limit: u64,
    /// Whether it calls no function and holds nothing, so that its time is bounded by its input.
    pub is_quick: bool,
}

impl Selector {
    pub fn new(selection: &Selection, limit: u64) -> Result<Self, Error> {
        let Selection { predicate, grouping, order, projection } = selection;
        let are_plain = projection.len() <= 256 && predicate.iter().chain(projection).all(is_plain);
        Ok(Self {
            predicate: predicate.as_ref().map(evaluator).transpose()?,
            groups: grouping.as_ref().map(Groups::new).transpose()?,
            sorter: (!order.is_empty()).then(|| Sorter::new(order, limit)).transpose()?,
            projection: evaluators(projection)?,
            limit,
            is_quick: are_plain && !selection.summarizes(),
        })
    }

    /// Whether it gives nothing until it has seen every row.
    pub fn summarizes(&self) -> bool {
        self.groups.is_some() || self.sorter.is_some()
    }

    /// Whether each row that it is given becomes one of the result.
    pub fn passes_all(&self) -> bool {
        self.predicate.is_none() && !self.summarizes()
    }

    /// The bytes that it holds. None are left once it has written its whole result.
    pub fn size(&self) -> usize {
        self.groups.as_ref().map_or(0, Groups::size) + self.sorter.as_ref().map_or(0, Sorter::size)
    }

    pub fn add(&mut self, row: &Row<'_>, arena: &Arena, out: &mut Response) -> Result<(), Error> {
        if !row.passes(self.predicate.as_ref(), arena) {
            return Ok(());
        }
        match &mut self.groups {
            Some(groups) => groups.add(row, arena)?,
            None => self.show(row, arena, out),
        }
        self.check_size(out)
    }

    /// Writes a piece of what it holds, after the last row has been added.
    pub fn write_more(&mut self, out: &mut Response) -> Result<(), Error> {
        let (full, mut arena) = (out.waiting() + PIECE_BYTES, Arena::new());
        while self.has_more(out) && out.waiting() < full {
            arena.reset();
            match (&mut self.groups, &mut self.sorter) {
                (Some(groups), _) if groups.size() > 0 => {
                    groups.take(&arena)?.inspect(|row| self.show(row, &arena, out));
                }
                (_, Some(sorter)) => out.row(sorter.take(&arena)?),
                _ => break,
            }
            self.check_size(out)?;
        }
        Ok(())
    }

    pub fn has_more(&self, out: &Response) -> bool {
        self.size() > 0 && out.rows() < self.limit
    }

    fn show(&mut self, row: &Row<'_>, arena: &Arena, out: &mut Response) {
        let shown = || row.eval_all(&self.projection, arena);
        match &mut self.sorter {
            Some(sorter) => sorter.add(row, arena, shown),
            None if out.rows() < self.limit => out.row(shown()),
            None => {}
        }
    }

    fn check_size(&self, out: &Response) -> Result<(), Error> {
        let (what, fix) = if out.waiting() > HELD_BYTES {
            ("one page of rows gives", "select less of each row")
        } else if self.size() <= HELD_BYTES {
            return Ok(());
        } else if self.sorter.as_ref().is_some_and(|sorter| sorter.size() > 0) {
            ("the rows of ORDER BY take", "give a smaller LIMIT, or select less of each row")
        } else {
            ("the groups take", "narrow the query with WHERE, or make a table of it")
        };
        let limit = HELD_BYTES >> 20;
        Err(ErrorKind::TooLarge
            .because(format_args!("{what} more than the limit of {limit} MiB; {fix}")))
    }
}

impl<'a> Row<'a> {
    fn eval(&self, expr: &'a Evaluator, arena: &'a Arena) -> Value<'a> {
        expr.eval(self.key, self.window, self.values, self.timestamp, arena)
    }

    fn eval_all(&self, exprs: &'a [Evaluator], arena: &'a Arena) -> &'a [Value<'a>] {
        arena.alloc_slice_fill_iter(exprs.iter().map(|expr| self.eval(expr, arena)))
    }

    fn passes(&self, test: Option<&'a Evaluator>, arena: &'a Arena) -> bool {
        test.is_none_or(|test| self.eval(test, arena) == Value::Boolean(true))
    }
}

pub(crate) fn evaluator(expr: &Expr) -> Result<Evaluator, Error> {
    Evaluator::new(expr).map_err(|error| ErrorKind::BadStatement.because(error))
}

pub(crate) fn evaluators(exprs: &[Expr]) -> Result<Vec<Evaluator>, Error> {
    exprs.iter().map(evaluator).collect()
}

fn is_plain(expr: &Expr) -> bool {
    use ExprKind::*;
    match &expr.kind {
        Literal(_) | Column(_) | Key(_) | RowTime | WindowStart | WindowEnd => true,
        Compare { left, right, .. } => is_plain(left) && is_plain(right),
        Cast(operand) => is_plain(operand),
        And(operands) => operands.len() <= 16 && operands.iter().all(is_plain),
        _ => false,
    }
}
