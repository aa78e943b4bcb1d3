//! Turns a SELECT into the operators of a plan.
//!
//! The plan is first built with every column in every row, so that a column's position in the
//! scope is its position in the row. [`prune`] then takes out those that nothing reads.

mod bounds;
mod clauses;
mod condition;
mod flow;
mod group;
mod join;
mod key;
mod names;
mod output;
mod prune;
pub(crate) mod pull;
mod rank;
mod selection;
mod source;
mod subquery;
mod ttl;
mod union;
mod window;

use std::cell::Cell;

use weir_functions::Kind;
use weir_plan::{Expr, ExprKind, KeyWindow, Node, Purpose, RelationKind};
use weir_types::SqlType;

use self::flow::Flow;
pub(crate) use self::flow::materialize;
pub(crate) use self::key::{KeyPart, check_key_type};
pub(crate) use self::output::Output;
use self::rank::{Bounds, Numbering};
use self::source::binder;
use crate::Environment;
use crate::error::{Result, Span};
use crate::session::Session;
use crate::syntax::ast::Select;
use crate::typing::types::Budget;
use crate::typing::{Binder, Place, boolean};

/// The most sources of one query. It keeps a plan's stages few enough for a byte to number them.
const SOURCES: usize = 32;

/// Who takes a query's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A topic, whose key is not repeated in its value.
    Topic,
    Caller,
    /// The query around it.
    Outer,
    /// A union, which names the columns and settles their types.
    Union,
}

/// A query, up to the choice of the columns that its root gives.
pub(crate) struct Query {
    flow: Flow,
    pub outputs: Vec<Output>,
    /// The parts of the rows' key, as far as the reader needs them named.
    pub key: Vec<KeyPart>,
    /// `PARTITION BY NULL`.
    pub drops_key: bool,
}

/// What all the SELECTs of a statement share.
struct Context<'a> {
    session: &'a Session,
    environment: &'a dyn Environment,
    budget: Cell<Budget>,
}

/// Plans one SELECT.
struct Planner<'a> {
    context: &'a Context<'a>,
    select: &'a Select,
    reader: Reader,
    binder: Binder<'a>,
    /// The key of the first source.
    source_key: Vec<KeyPart>,
}

pub(crate) fn plan(
    session: &Session,
    environment: &dyn Environment,
    select: &Select,
    reader: Reader,
) -> Result<Query> {
    if let Some(name) = select.reads().get(SOURCES) {
        return Err(name
            .span
            .invalid(format!("a query reads at most {SOURCES} sources"))
            .fix("split it into several queries"));
    }
    let query = Context::new(session, environment).select(select, reader, Bounds::default())?;
    Ok(if reader == Reader::Topic { query.for_topic() } else { query })
}

impl<'a> Context<'a> {
    fn new(session: &'a Session, environment: &'a dyn Environment) -> Self {
        Self { session, environment, budget: Cell::default() }
    }

    /// `outer` is what the query around this one asks of its columns.
    fn select(&self, select: &Select, reader: Reader, outer: Bounds<'_>) -> Result<Query> {
        let (scope, flows, source_key) = self.sources(select)?;
        let mut binder = Binder::new(self.session, scope);
        binder.windowed = select.window.is_some();
        binder.retracts = binder.scope.sources[0].kind == RelationKind::Table;
        binder.budget = self.budget.get();
        let mut planner = Planner { context: self, select, reader, binder, source_key };
        let query = planner.query(flows, outer)?;
        self.budget.set(planner.binder.budget);
        Ok(query)
    }
}

impl Planner<'_> {
    /// `sources` has the rows of each source.
    fn query(&mut self, sources: Vec<Flow>, outer: Bounds<'_>) -> Result<Query> {
        let select = self.select;
        let mut joins = self.conditions()?;
        let viable = self.viable_keys(&mut joins);
        let filter = select.filter.as_ref();
        let filter =
            filter.map(|it| self.binder.predicate(it, Place::Filter("WHERE"))).transpose()?;
        let partition = self.keys(&select.partition_by, "PARTITION BY")?;
        let mut groups = self.keys(&select.group_by, "GROUP BY")?;
        let mut outputs = output::expand(&mut self.binder, select, &partition, self.reader)?;
        let having = select.having.as_ref();
        let having = having.map(|it| self.binder.predicate(it, Place::Having)).transpose()?;
        let mut numbering = self.numbering(outer)?;
        self.check_clauses(numbering.as_ref())?;

        let (early, late) = self.split_filter(filter);
        let mut sources = sources.into_iter().map(|flow| self.placed(flow, numbering.is_some()));
        let first = sources.next().expect("FROM has a source");
        let first = self.expire_source(first, numbering.is_some());
        let mut flow = self.joined(first.filter(early), sources.zip(joins))?.filter(late);
        if self.aggregates() {
            let others = numbering.iter_mut().flat_map(Numbering::exprs).collect();
            flow = self.aggregate(flow, &mut groups, &mut outputs, having, others)?;
        }
        match numbering {
            Some(numbering) if !numbering.drops_duplicates => self.rank(flow, numbering, outputs),
            _ if self.aggregates() => Ok(Query { flow, outputs, key: groups, drops_key: false }),
            numbering => {
                let inherited = self.inherited_key(viable, &outputs);
                if let Some(numbering) = numbering {
                    let kept = Some(&inherited[..]).filter(|_| partition.is_empty());
                    flow = self.deduplicate(flow, numbering, kept, &mut outputs)?;
                }
                self.rows(flow, inherited, partition, outputs)
            }
        }
    }

    /// Finishes a query that neither aggregates nor ranks.
    fn rows(
        &self,
        mut flow: Flow,
        mut key: Vec<KeyPart>,
        partition: Vec<KeyPart>,
        mut outputs: Vec<Output>,
    ) -> Result<Query> {
        let drops_key = matches!(&partition[..], [only] if only.value.ty == SqlType::Null);
        let is_stated = !partition.is_empty();
        if is_stated {
            key = if drops_key { Vec::new() } else { partition };
            flow = self.partition(flow, &key)?;
        }
        // For other readers, a column of the side that an outer join lacks stays NULL.
        if is_stated || self.reader == Reader::Topic {
            output::match_keys(&mut outputs, &key);
        }
        let flow = flow.explode(self.binder.calls.all.clone());
        outputs.iter_mut().for_each(|output| flow.use_key(&mut output.value));
        Ok(Query { flow, outputs, key, drops_key })
    }

    fn aggregates(&self) -> bool {
        self.binder.calls.of(Kind::Aggregate).is_some()
    }

    /// A table's row replaces the last of its key, so whatever keeps rows must see both.
    fn placed(&self, source: Flow, is_numbered: bool) -> Flow {
        let keeps_rows = self.reader == Reader::Topic
            || self.binder.scope.is_join()
            || self.aggregates()
            || self.select.ttl.is_some()
            || is_numbered;
        if source.node.kind() == RelationKind::Table && keeps_rows {
            source.gather()
        } else {
            source
        }
    }

    /// Splits WHERE into what can be tested before the joins, and the rest. Only a stream that is
    /// looked up in tables is filtered early: before other joins, it would change what is stored.
    fn split_filter(&self, filter: Option<Expr>) -> (Option<Expr>, Option<Expr>) {
        let sources = &self.binder.scope.sources;
        let streams = sources.iter().filter(|source| source.kind == RelationKind::Stream);
        let tests = match filter {
            Some(_) if sources.len() == 1 || streams.count() != 1 => return (None, filter),
            Some(Expr { kind: ExprKind::And(tests), .. }) => tests,
            other => other.into_iter().collect(),
        };
        let is_early =
            |test: &Expr| test.columns().iter().all(|(at, _)| sources[0].columns.contains(at));
        let all = |mut tests: Vec<Expr>| match tests.len() {
            0 | 1 => tests.pop(),
            _ => Some(boolean(ExprKind::And(tests))),
        };
        let (early, late) = tests.into_iter().partition(is_early);
        (all(early), all(late))
    }
}

impl Query {
    pub fn kind(&self) -> RelationKind {
        self.flow.node.kind()
    }

    pub fn window(&self) -> Option<KeyWindow> {
        self.flow.window
    }

    /// Whether Weir has added a part to a key that has others, as it does a ranked row's number.
    pub fn extends_key(&self) -> bool {
        self.key.len() > 1 && self.key.iter().any(|part| part.made.is_some())
    }

    /// The plan's root, whose row is `columns`.
    pub fn root(self, columns: Vec<Expr>) -> Node {
        prune::project(self.flow.node, columns)
    }

    /// Converts the key, as a sink with wider decimals needs.
    pub fn rekey(mut self, key: Vec<Expr>) -> Self {
        let input = self.flow.node.into();
        self.flow.node = Node::Rekey { input, key, purpose: Purpose::Partition };
        self
    }

    /// Selects the parts of the key that Weir made, and puts a table's rows where readers seek them.
    fn for_topic(mut self) -> Self {
        key::select_made(&mut self.outputs, &self.key);
        if self.kind() == RelationKind::Table {
            self.flow = self.flow.gather();
        }
        self
    }
}

pub(crate) fn check_column_type(ty: &SqlType, span: Span) -> Result<()> {
    match ty.contains(&|part| *part == SqlType::Null) {
        true => Err(span
            .invalid("a bare NULL has no type")
            .fix("give it one, as in CAST(NULL AS STRING)")),
        false => Ok(()),
    }
}
