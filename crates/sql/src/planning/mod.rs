//! Turns a SELECT into the operators of a plan.
//!
//! The plan is first built with every column in every row, so that a column's position in the
//! scope is its position in the row. [`prune`] then takes out those that nothing reads.

mod bounds;
mod flow;
mod group;
mod join;
mod names;
mod output;
mod prune;
pub(crate) mod pull;
mod selection;
mod window;

use std::collections::HashSet;

use weir_functions::Kind;
use weir_plan::{Emit, Expr, ExprKind, KeyWindow, Node, Purpose, RelationKind};
use weir_types::SqlType;

use self::flow::Flow;
pub(crate) use self::flow::materialize;
pub(crate) use self::output::Output;
use crate::Environment;
use crate::error::{Result, Span};
use crate::session::Session;
use crate::syntax::ast::{self, Select};
use crate::typing::scope::{Role, Scope};
use crate::typing::{Binder, Place, boolean};

/// The most sources of one query. It keeps a plan's stages few enough for a byte to number them.
const SOURCES: usize = 32;

/// Who takes a query's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// A topic, whose key is not repeated in its value.
    Topic,
    Caller,
}

/// A query, up to the choice of the columns that its root gives.
pub(crate) struct Query {
    input: Node,
    pub outputs: Vec<Output>,
    /// The parts of the rows' key, as far as the reader needs them named.
    pub key: Vec<KeyPart>,
    pub window: Option<KeyWindow>,
    /// `PARTITION BY NULL`.
    pub drops_key: bool,
}

/// A part of the key that an item of SELECT can stand for.
pub(crate) struct KeyPart {
    value: Expr,
    /// What an error calls it, and where it points.
    pub description: String,
    pub span: Span,
}

struct Planner<'a> {
    session: &'a Session,
    environment: &'a dyn Environment,
    select: &'a Select,
    reader: Reader,
    binder: Binder<'a>,
}

pub(crate) fn plan(
    session: &Session,
    environment: &dyn Environment,
    select: &Select,
    reader: Reader,
) -> Result<Query> {
    let mut binder = binder(session, select)?;
    binder.retracts = binder.scope.sources[0].relation.kind == RelationKind::Table;
    Planner { session, environment, select, reader, binder }.query()
}

fn binder<'a>(session: &'a Session, select: &Select) -> Result<Binder<'a>> {
    let mut scope = Scope::default();
    for ast::Source { name, alias } in select.sources() {
        let relation = &session.entry(name)?.relation;
        if scope.sources.len() == SOURCES {
            return Err(name
                .span
                .invalid(format!("a query reads at most {SOURCES} sources"))
                .fix("split it into several queries"));
        }
        if scope.sources.iter().any(|source| source.relation.name == name.text) {
            return Err(name
                .span
                .invalid(format!("{} cannot be joined to itself", name.text))
                .fix("copy it with CREATE … AS SELECT, and join the copy"));
        }
        if scope.sources.iter().any(|source| source.alias == alias.text) {
            return Err(alias.span.invalid(format!("two sources are called {}", alias.text)));
        }
        scope.add_source(&alias.text, relation);
    }
    let mut binder = Binder::new(session, scope);
    binder.windowed = select.window.is_some();
    Ok(binder)
}

impl Planner<'_> {
    fn query(mut self) -> Result<Query> {
        let select = self.select;
        let mut joins = self.conditions()?;
        let viable = self.viable_keys(&mut joins);
        let filter = select.filter.as_ref();
        let filter =
            filter.map(|it| self.binder.predicate(it, Place::Filter("WHERE"))).transpose()?;
        let partition = self.keys(&select.partition_by, "PARTITION BY")?;
        let groups = self.keys(&select.group_by, "GROUP BY")?;
        let mut outputs = output::expand(&mut self.binder, select, &partition, self.reader)?;
        let having = select.having.as_ref();
        let having = having.map(|it| self.binder.predicate(it, Place::Having)).transpose()?;
        self.check_clauses()?;

        let (early, late) = self.split_filter(filter);
        let mut flow = self.joined(self.scan(0).filter(early), joins)?.filter(late);
        let aggregates = self.binder.calls.of(Kind::Aggregate).is_some();
        let drops_key = matches!(&partition[..], [only] if only.value.ty == SqlType::Null);
        let key = if aggregates {
            groups
        } else if !partition.is_empty() {
            let key = if drops_key { Vec::new() } else { partition };
            flow = self.partition(flow, &key)?;
            key
        } else if self.reader == Reader::Topic {
            self.inherited_key(viable, &outputs)
        } else {
            Vec::new()
        };
        output::match_keys(&mut outputs, &key);
        if aggregates {
            flow = self.aggregate(flow, &key, &mut outputs, having)?;
        } else {
            flow = flow.explode(self.binder.calls.all);
            outputs.iter_mut().for_each(|output| flow.use_key(&mut output.value));
        }
        Ok(Query { input: flow.node, outputs, key, window: flow.window, drops_key })
    }

    /// Refuses clauses that do not go together.
    fn check_clauses(&self) -> Result<()> {
        let (select, calls) = (self.select, &self.binder.calls);
        let aggregate = calls.of(Kind::Aggregate);
        if let Some(key) = select.order_by.first() {
            return Err(key
                .value
                .span
                .invalid("only a pull query can have ORDER BY, since other queries never end")
                .fix("for the top rows, use QUALIFY ROW_NUMBER() OVER (ORDER BY …) <= n"));
        }
        if let (Some((Emit::Final, span)), None) = (select.emit, &select.window) {
            return Err(span
                .invalid("EMIT FINAL needs a windowed aggregation")
                .fix("add a WINDOW clause, or use EMIT CHANGES"));
        }
        if let (Some(_), Some(partition)) = (aggregate, select.partition_by.first()) {
            return Err(partition
                .span
                .invalid("an aggregation's key is its GROUP BY")
                .fix("remove PARTITION BY"));
        }
        if let (Some(span), [], Reader::Topic) = (aggregate, &select.group_by[..], self.reader) {
            return Err(span
                .invalid("an aggregate needs GROUP BY, which gives the table its key")
                .fix("for one total, select a constant and GROUP BY it"));
        }
        if let (Some(span), RelationKind::Table) =
            (calls.of(Kind::Table), self.binder.scope.sources[0].relation.kind)
        {
            return Err(span
                .invalid("a table has one row for each key, so it takes no table function")
                .fix("declare a stream on its topic, and read that"));
        }
        let clauses = [
            ("GROUP BY", select.group_by.first().map(|it| it.span)),
            ("WINDOW", select.window.as_ref().map(|it| it.span)),
            ("HAVING", select.having.as_ref().map(|it| it.span)),
        ];
        match clauses.into_iter().find_map(|(clause, span)| Some((clause, span?))) {
            Some((clause, span)) if aggregate.is_none() => Err(span
                .invalid(format!("{clause} needs an aggregate function in SELECT or HAVING"))
                .fix("add one, such as COUNT(*) or LATEST_BY_OFFSET")),
            _ => Ok(()),
        }
    }

    /// Binds the expressions of GROUP BY or PARTITION BY.
    fn keys(&mut self, keys: &[ast::Expr], clause: &'static str) -> Result<Vec<KeyPart>> {
        let mut seen = HashSet::new();
        let bind = |key: &ast::Expr| {
            let (value, span) = (self.binder.bind(key, Place::Row(clause))?, key.span);
            if !seen.insert(value.clone()) {
                return Err(span.invalid(format!("{clause} has this twice")).fix("remove one"));
            }
            if value.ty != SqlType::Null || keys.len() > 1 || clause == "GROUP BY" {
                check_key_type(&value.ty, span)?;
            }
            Ok(KeyPart { value, description: format!("this expression of {clause}"), span })
        };
        keys.iter().map(bind).collect()
    }

    fn partition(&self, flow: Flow, key: &[KeyPart]) -> Result<Flow> {
        let values: Vec<_> = key.iter().map(|part| part.value.clone()).collect();
        if flow.is_keyed_by(&values) {
            return Ok(flow);
        }
        let span = self.select.partition_by[0].span;
        if flow.node.kind() == RelationKind::Table {
            return Err(span
                .invalid("a table's rows cannot take another key")
                .fix("use GROUP BY, which says what becomes of rows with equal keys"));
        }
        flow.check_unwindowed(span)?;
        Ok(flow.rekey(values, Purpose::Partition))
    }

    /// The key of a query that names none: its source's, or its last join's.
    fn inherited_key(&self, viable: Option<Vec<usize>>, outputs: &[Output]) -> Vec<KeyPart> {
        let (scope, span) = (&self.binder.scope, self.select.span);
        let part = |column, names: &[usize]| {
            let names: Vec<_> = names.iter().map(|&name| scope.qualified(name, '.')).collect();
            KeyPart { value: scope.read(column), description: names.join(" or "), span }
        };
        let Some(viable) = viable else {
            return scope.with_role(0, Role::Key).map(|key| part(key, &[key])).collect();
        };
        let selected =
            |&key: &usize| outputs.iter().any(|it| it.value.kind == ExprKind::Column(key));
        vec![part(viable.iter().copied().find(selected).unwrap_or(viable[0]), &viable)]
    }

    /// Splits WHERE into what can be tested before the joins, and the rest. Only a stream that is
    /// looked up in tables is filtered early: before other joins, it would change what is stored.
    fn split_filter(&self, filter: Option<Expr>) -> (Option<Expr>, Option<Expr>) {
        let sources = &self.binder.scope.sources;
        let streams = sources.iter().filter(|source| source.relation.kind == RelationKind::Stream);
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
        self.input.kind()
    }

    /// The plan's root, whose row is `columns`.
    pub fn root(self, columns: Vec<Expr>) -> Node {
        prune::project(self.input, columns)
    }

    /// Converts the key, as a sink with wider decimals needs.
    pub fn rekey(mut self, key: Vec<Expr>) -> Self {
        self.input = Node::Rekey { input: self.input.into(), key, purpose: Purpose::Partition };
        self
    }
}

pub(crate) fn check_key_type(ty: &SqlType, span: Span) -> Result<()> {
    if ty.contains(&|part| matches!(part, SqlType::Map(..))) {
        return Err(span
            .invalid(format!("a key cannot be {ty}, since equal maps can have different bytes"))
            .fix("use a STRUCT, or one of the map's values"));
    }
    check_column_type(ty, span)
}

pub(crate) fn check_column_type(ty: &SqlType, span: Span) -> Result<()> {
    match ty.contains(&|part| *part == SqlType::Null) {
        true => Err(span
            .invalid("a bare NULL has no type")
            .fix("give it one, as in CAST(NULL AS STRING)")),
        false => Ok(()),
    }
}
