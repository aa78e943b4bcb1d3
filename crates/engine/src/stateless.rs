//! The operators that keep nothing: filters, projections, new keys and table functions.

use std::rc::Rc;

use weir_plan::{Node, Plan, Purpose, RelationKind};
use weir_types::{Arena, Value};

use crate::BuildError;
use crate::expression::{Expression, Failures, Scope, compile_all};
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::table::Edition;

enum Step {
    Filter(Expression),
    Project(Box<[Expression]>),
}

/// A run of filters and projections, which may be empty.
#[derive(Default)]
pub(crate) struct View {
    steps: Vec<Step>,
    filters: bool,
    /// Set if it gives the rows of a plan's table, and would not give the same ones twice.
    pub varies: Option<Edition>,
}

impl View {
    /// The view that ends at `node`, and the node below it.
    fn ending_at(node: &Node) -> Result<(Self, &Node), BuildError> {
        let (input, step) = match node {
            Node::Filter { input, predicate } => {
                (input, Step::Filter(Expression::compile(predicate)?))
            }
            Node::Project { input, columns } => (input, Step::Project(compile_all(columns)?)),
            _ => return Ok((Self::default(), node)),
        };
        let (mut view, below) = Self::ending_at(input)?;
        view.filters |= matches!(step, Step::Filter(_));
        view.steps.push(step);
        Ok((view, below))
    }

    /// The same, where `node` is a part of `plan`, and perhaps its root.
    pub fn within<'a>(plan: &Plan, node: &'a Node) -> Result<(Self, &'a Node), BuildError> {
        let (view, below) = Self::ending_at(node)?;
        let table = plan.sink.table().filter(|_| std::ptr::eq(node, &plan.root) && varies(node));
        Ok((Self { varies: table.map(|table| Edition::of(&table.schema)), ..view }, below))
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn filters(&self) -> bool {
        self.filters
    }

    /// The change's row as the view shows it, if it has one that passes.
    #[inline]
    pub fn apply<'a>(&'a self, change: &Change<'a>, failures: &Failures) -> Option<Row<'a>> {
        self.steps.iter().try_fold(change.row?, |row, step| {
            let scope = Scope::new(change, failures).with_row(row);
            match step {
                Step::Filter(predicate) => predicate.passes(&scope).then_some(row),
                Step::Project(columns) => Some(scope.values(columns)),
            }
        })
    }
}

/// Whether the view that ends at `node` reads the clock or chance.
fn varies(node: &Node) -> bool {
    let (input, exprs) = match node {
        Node::Filter { input, predicate } => (input, std::slice::from_ref(predicate)),
        Node::Project { input, columns } => (input, &columns[..]),
        _ => return false,
    };
    exprs.iter().any(|expr| expr.varying_call().is_some()) || varies(input)
}

/// A view on its own. In a table, a row that does not pass becomes a deletion: the operator that
/// stores the rows knows whether there was one to delete.
#[derive(Clone)]
pub(crate) struct Select(pub Rc<View>, pub RelationKind);

impl Operator for Select {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Self(view, kind) = self;
        match view.apply(change, next.failures) {
            None if view.filters && *kind == RelationKind::Stream => Ok(()),
            row => next.push(&Change { row, ..*change }),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Rekey(pub Rc<[Expression]>, pub Purpose);

impl Operator for Rekey {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Self(key, purpose) = self;
        let key = match purpose {
            Purpose::Partition => Some(next.scope(change).values(key)),
            Purpose::Group => group_key(key, change, next.failures),
        };
        key.map_or(Ok(()), |key| next.push(&Change { key, window: None, ..*change }))
    }
}

/// The group that a change's row is in. A NULL in its key puts it in none.
#[inline]
pub(crate) fn group_key<'a>(
    key: &'a [Expression],
    change: &Change<'a>,
    failures: &Failures,
) -> Option<Row<'a>> {
    change.row?;
    Some(Scope::new(change, failures).values(key)).filter(|key| !key.iter().any(Value::is_null))
}

#[derive(Clone)]
pub(crate) struct Explode(pub Rc<[Expression]>);

impl Operator for Explode {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Some(row) = change.row else { return Ok(()) };
        let lists = next.scope(change).values(&self.0);
        let count = lists.iter().map(|list| elements(list).len()).max().unwrap_or(0);
        // A long list reuses an arena for each of its rows, so it takes no more memory than one.
        let mut arena = Arena::new();
        for index in 0..count {
            let appended = |at: usize| match at.checked_sub(row.len()) {
                None => row[at],
                Some(list) => elements(&lists[list]).get(index).copied().unwrap_or_default(),
            };
            let own = if count > SHORT_LIST { &arena } else { change.arena };
            let row = own.alloc_slice_fill_with(row.len() + lists.len(), appended);
            next.push(&Change { row: Some(row), arena: own, ..*change })?;
            arena.reset();
        }
        Ok(())
    }
}

/// A list that is not worth allocating an arena for.
const SHORT_LIST: usize = 64;

fn elements<'a>(list: &Value<'a>) -> Row<'a> {
    if let Value::Array(elements) = list { elements } else { &[] }
}
