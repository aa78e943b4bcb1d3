//! Compiles the nodes whose state is a table of results: aggregates, rankings, table joins, kept rows.

use std::rc::Rc;

use weir_plan::{Aggregate, Emit, Join, Node, RelationKind, Step, WindowShape};

use crate::BuildError;
use crate::aggregate::{
    Calls, Groups, Hops, PaneRules, SessionRules, Sessions, TimeWindows, WindowRules,
};
use crate::build::{Recipe, sides};
use crate::columns::Columns;
use crate::flow::{Operator, Outcome};
use crate::join::{Answers, Settle, Tables};
use crate::rank::{Rank, RankedRows, Ranking};
use crate::state::{Opener, Rows};
use crate::stateless::View;
use crate::table::{Keep, KeyLayout, Layout, Readable, Release, Shape};

/// A node that holds its results, with the filters and projections above it.
pub(crate) struct Holder {
    pub recipe: Recipe,
    pub rows: Rc<dyn Readable>,
}

impl Holder {
    fn of<O: Operator + 'static>(
        rows: Rc<dyn Readable>,
        open: impl Fn(&mut Opener<'_>) -> Outcome<O> + 'static,
    ) -> Self {
        Self { recipe: Recipe::stateful(open), rows }
    }

    /// Whether `node` is one, perhaps below filters and projections.
    pub fn ends_at(node: &Node) -> bool {
        match node {
            Node::Filter { input, .. } | Node::Project { input, .. } => Self::ends_at(input),
            Node::Aggregate(_) | Node::Rank(_) => true,
            Node::Join(join) => join.left.kind() == RelationKind::Table,
            Node::ForeignKeyJoin(join) => join.step == Step::Settle,
            _ => false,
        }
    }

    /// For a node that [`Self::ends_at`] accepts, and the view above it.
    pub fn new(node: &Node, view: View, coalesce: bool) -> Result<Self, BuildError> {
        let keys = KeyLayout::of(&Columns::of(node)?);
        let (layout, release) = (Layout::Plain(keys), Release::new(Emit::Changes, coalesce));
        Ok(match node {
            Node::Aggregate(aggregate) => return Self::aggregate(node, aggregate, view, coalesce),
            Node::Rank(rank) => {
                let ranking = Rc::new(Ranking::new(rank)?);
                let shape = Rc::new(Shape { content: RankedRows, layout, view, release });
                Self::of(shape.clone(), move |at| Rank::open(shape.clone(), ranking.clone(), at))
            }
            Node::Join(join) => {
                let Join { left, right, kind, .. } = &**join;
                let content = sides(left, right, *kind)?;
                let shape = Rc::new(Shape { content, layout, view, release });
                Self::of(shape.clone(), move |at| Tables::open(shape.clone(), keys, at))
            }
            _ => {
                let shape = Rc::new(Shape { content: Answers, layout, view, release });
                Self::of(shape.clone(), move |at| Settle::open(shape.clone(), keys, at))
            }
        })
    }

    /// Stores the rows of a node that is not a holder itself.
    pub fn keeping(node: &Node, coalesce: bool) -> Result<Self, BuildError> {
        let keys = KeyLayout::of(&Columns::of(node)?);
        let (layout, release) = (Layout::Plain(keys), Release::new(Emit::Changes, coalesce));
        let shape = Rc::new(Shape { content: Rows, layout, view: View::default(), release });
        let filtered = is_filtered(node);
        Ok(Self::of(shape.clone(), move |at| Keep::open(shape.clone(), keys, filtered, at)))
    }

    fn aggregate(
        node: &Node,
        aggregate: &Aggregate,
        view: View,
        coalesce: bool,
    ) -> Result<Self, BuildError> {
        let (input, output) = (Columns::of(&aggregate.input)?, Columns::of(node)?);
        let content = Calls::new(aggregate)?;
        let emit = aggregate.window.map_or(Emit::Changes, |window| window.emit);
        let release = Release::new(emit, coalesce);
        let shape = |layout| Rc::new(Shape { content, layout, view, release });
        let retracts = aggregate.input.kind() == RelationKind::Table;
        let ttl = aggregate.ttl;
        let Some(window) = aggregate.window else {
            let shape = shape(Layout::Plain(KeyLayout::of(&output)));
            return Ok(Self::of(shape.clone(), move |at| {
                Groups::open(shape.clone(), retracts, ttl, at)
            }));
        };
        if retracts {
            return Err(BuildError::plan("it aggregates a table in windows"));
        }
        let columns = output.key.len();
        Ok(match window.shape {
            WindowShape::Time { size, advance } => {
                let hops = Hops::new(size, advance, window.grace)?;
                let segments = hops.segments(&window, columns);
                let shape = shape(Layout::Windows(segments));
                let calls = Calls::new(aggregate)?;
                let copies = (size / advance) as usize + 1;
                let panes = (calls.combines && release != Release::AtOnce && hops.are_many())
                    .then(|| Rc::new(PaneRules { calls, hops: Some(hops), copies }));
                let rules =
                    WindowRules { shape: shape.clone(), hops, segments, panes, input, output };
                let rules = Rc::new(rules);
                Self::of(shape, move |at| TimeWindows::open(rules.clone(), at))
            }
            WindowShape::Session { gap } => {
                let open_for = gap.saturating_add(window.grace);
                let retention = window.retention.max(open_for);
                let shape = shape(Layout::Sessions { columns, retention });
                let rules =
                    Rc::new(SessionRules { shape: shape.clone(), gap, open_for, retention, input });
                Self::of(shape, move |at| Sessions::open(rules.clone(), at))
            }
        })
    }
}

/// Whether `node` can give a deletion for a row that it never gave, because a filter dropped it.
pub(crate) fn is_filtered(node: &Node) -> bool {
    !Holder::ends_at(node)
        && (matches!(node, Node::Filter { .. }) || node.inputs().into_iter().any(is_filtered))
}
