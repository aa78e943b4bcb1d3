//! Plans ROW_NUMBER(): the top rows of each group, or the first of each key's duplicates.

use std::collections::HashMap;

use weir_plan::{Comparison, Expr, ExprKind, Node, Purpose, Rank, RelationKind, SortKey, Ties};
use weir_types::{Arena, SqlType, Value};

use super::flow::{Flow, Placement};
use super::{KeyPart, Output, Planner, Query, Reader, key, output};
use crate::error::{Result, Span};
use crate::syntax::ast::{self, ExprKind as Syntax, Item};
use crate::typing::numbering::{Over, number, replace_number};
use crate::typing::{Place, check_repeatable, constant};

/// The most places in a group. One row can move all of them.
const PLACES: u32 = 1000;

/// The WHERE of the query around a subquery, and what that calls the subquery.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds<'a> {
    pub filter: Option<&'a ast::Expr>,
    pub alias: &'a str,
}

pub(super) struct Numbering {
    partition: Vec<KeyPart>,
    order: Vec<SortKey>,
    /// The highest number that can pass.
    limit: u32,
    /// QUALIFY, unless it says no more than `limit` does.
    test: Option<Expr>,
    /// It keeps each key's first row of a stream, which no later row can replace.
    pub drops_duplicates: bool,
    span: Span,
}

impl Numbering {
    pub fn exprs(&mut self) -> impl Iterator<Item = (&mut Expr, Span)> {
        let rest = self.order.iter_mut().map(|key| &mut key.value).chain(&mut self.test);
        let partition = self.partition.iter_mut().map(|part| (&mut part.value, part.span));
        partition.chain(rest.map(|expr| (expr, self.span)))
    }
}

impl Planner<'_> {
    /// Binds QUALIFY, and says how rows are numbered, if they are.
    pub(super) fn numbering(&mut self, outer: Bounds<'_>) -> Result<Option<Numbering>> {
        let qualify = self.select.qualify.as_ref();
        let mut test = qualify.map(|it| self.binder.predicate(it, Place::Qualify)).transpose()?;
        let Some(Over { partition, order, span }) = self.binder.over.take() else {
            return qualify.map_or(Ok(None), |it| {
                Err(it.span.invalid("QUALIFY needs ROW_NUMBER()").fix("use WHERE or HAVING"))
            });
        };
        let scope = &self.binder.scope;
        let is_own = |expr: &ast::Expr| match &*expr.kind {
            Syntax::Column { source: None, name } => !scope.has(name) && self.is_number(name),
            other => matches!(other, Syntax::RowNumber { .. }),
        };
        let is_outers = |expr: &ast::Expr| {
            matches!(&*expr.kind, Syntax::Column { source, name }
                if self.is_number(name) && source.as_ref().is_none_or(|it| it.text == outer.alias))
        };
        let own = qualify.and_then(|test| highest(test, &is_own));
        let stated = own.into_iter().chain(outer.filter.and_then(|test| highest(test, &is_outers)));
        let limit = limit(stated.min(), span)?;
        if let Some(Syntax::Compare { comparison, .. }) = qualify.map(|it| &*it.kind) {
            test.take_if(|_| own.is_some_and(|own| own == 1 || *comparison != Comparison::Equal));
        }

        let is_stream = scope.sources[0].kind == RelationKind::Stream && !self.aggregates();
        let by_arrival = order.iter().all(|key| !key.descending && scope.is_arrival(&key.value));
        let drops_duplicates = is_stream && by_arrival && limit == 1;
        if order.is_empty() && !drops_duplicates {
            return Err(span
                .invalid("ranking rows needs an order")
                .fix("add ORDER BY inside OVER"));
        }
        let partition = key::stated(partition, "PARTITION BY")?;
        Ok(Some(Numbering { partition, order, limit, test, drops_duplicates, span }))
    }

    /// Whether SELECT gives ROW_NUMBER() this name.
    fn is_number(&self, name: &ast::Name) -> bool {
        self.select.items.iter().any(|item| {
            matches!(item, Item::One { value, alias: Some(alias) }
                if alias.text == name.text && matches!(*value.kind, Syntax::RowNumber { .. }))
        })
    }

    /// The rows go on under the key `kept`, if the query states no other.
    pub(super) fn deduplicate(
        &self,
        mut flow: Flow,
        Numbering { partition, mut test, span, .. }: Numbering,
        kept: Option<&[KeyPart]>,
        outputs: &mut [Output],
    ) -> Result<Flow> {
        let partition = key::values(&partition);
        let moves = partition.is_empty() || !flow.is_keyed_by(&partition);
        if moves {
            flow.check_unwindowed(span)?;
            flow = flow.rekey(partition, Purpose::Partition);
        }
        flow = flow.gather();
        flow.node = Node::Deduplicate { input: flow.node.into(), ttl: self.stream_ttl() };
        if let Some(kept) = kept.filter(|_| moves && self.reader != Reader::Caller) {
            flow = flow.rekey(key::values(kept), Purpose::Partition);
        }
        let exprs = outputs.iter_mut().map(|output| &mut output.value).chain(&mut test);
        exprs.for_each(|expr| replace_number(expr, &first()));
        Ok(flow.filter(test))
    }

    pub(super) fn rank(
        &self,
        flow: Flow,
        mut numbering: Numbering,
        mut outputs: Vec<Output>,
    ) -> Result<Query> {
        let (mut flow, ttl) = self.expire_ranked(flow, &numbering.partition)?;
        let is_newest_first =
            |key: &SortKey| key.descending && self.binder.scope.is_arrival(&key.value);
        let is_stream = flow.node.kind() == RelationKind::Stream;
        if !is_stream {
            let mut order = numbering.order.iter();
            order.try_for_each(|key| check_repeatable(&key.value, numbering.span))?;
        }
        let ties = match is_stream && numbering.order.iter().any(is_newest_first) {
            true => Ties::Later,
            false => Ties::Earlier,
        };
        if self.aggregates() {
            let selected = outputs.iter_mut().map(|output| &mut output.value);
            flow = flow.project(into_row(selected.chain(numbering.exprs().map(|(expr, _)| expr))));
        }
        let Numbering { partition: mut key, mut order, limit, mut test, span, .. } = numbering;
        output::match_keys(&mut outputs, &key);
        if key.is_empty() && limit == 1 {
            key.push(KeyPart::constant(span));
        }
        flow = flow.rekey(key::values(&key), Purpose::Group).gather();
        order.iter_mut().for_each(|key| flow.use_key(&mut key.value));
        let rank = Rank { input: flow.node, order, ties, limit, ttl };

        let mut place = first();
        if rank.is_numbered() {
            place = ExprKind::Key(key.len());
            let selected = outputs.iter_mut().filter(|output| output.value == number());
            selected.for_each(|output| output.key = Some(key.len()));
            key.push(KeyPart::made("ROW_NUMBER", number(), span));
            // A group's places are together, which is not where their whole keys belong.
            (flow.key_len, flow.placement) = (key.len(), Placement::Scattered);
        }
        flow.node = Node::Rank(rank.into());
        for expr in outputs.iter_mut().map(|output| &mut output.value).chain(&mut test) {
            replace_number(expr, &place);
            flow.use_key(expr);
        }
        Ok(Query { flow: flow.filter(test), outputs, key, drops_key: false })
    }
}

/// The number of a row that has no other beside it.
fn first() -> ExprKind {
    Expr::literal(Value::BigInt(1), SqlType::BigInt).kind
}

/// A row of all that `exprs` read, which they then read from there, so that the key can change.
fn into_row<'a>(exprs: impl Iterator<Item = &'a mut Expr>) -> Vec<Expr> {
    let (mut row, mut positions) = (Vec::new(), HashMap::new());
    let mut pending: Vec<_> = exprs.collect();
    pending.reverse();
    while let Some(expr) = pending.pop() {
        if let ExprKind::Column(_)
        | ExprKind::Key(_)
        | ExprKind::WindowStart
        | ExprKind::WindowEnd = expr.kind
        {
            let at = positions.entry(expr.clone()).or_insert_with(|| {
                row.push(expr.clone());
                row.len() - 1
            });
            expr.kind = ExprKind::Column(*at);
        } else {
            pending.extend(expr.children_mut());
        }
    }
    row
}

/// The highest number that passes `test`, if its form shows one.
fn highest(test: &ast::Expr, is_number: &impl Fn(&ast::Expr) -> bool) -> Option<i64> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
    match &*test.kind {
        Syntax::And(tests) => tests.iter().filter_map(|test| highest(test, is_number)).min(),
        Syntax::Between { value, high, .. } if is_number(value) => whole(high),
        Syntax::Compare { comparison, left, right } => match comparison {
            Equal | LessOrEqual if is_number(left) => whole(right),
            Equal | GreaterOrEqual if is_number(right) => whole(left),
            Less if is_number(left) => whole(right)?.checked_sub(1),
            Greater if is_number(right) => whole(left)?.checked_sub(1),
            _ => None,
        },
        _ => None,
    }
}

fn whole(expr: &ast::Expr) -> Option<i64> {
    let Syntax::Literal(literal) = &*expr.kind else { return None };
    match constant::literal(literal)?.get(&Arena::new()) {
        Value::Int(number) => Some(number.into()),
        Value::BigInt(number) => Some(number),
        _ => None,
    }
}

fn limit(highest: Option<i64>, span: Span) -> Result<u32> {
    let highest = highest.ok_or_else(|| {
        span.invalid(
            "ROW_NUMBER() needs a highest number, since a new row could change all the rest",
        )
        .fix("test it with `<= n` or `= 1`, in QUALIFY or in the WHERE of the query around this")
    })?;
    u32::try_from(highest).ok().filter(|limit| (1..=PLACES).contains(limit)).ok_or_else(|| {
        span.invalid(format!(
            "this keeps {highest} rows of each group, and the limit is from 1 to {PLACES}"
        ))
        .fix("test ROW_NUMBER() against another number")
    })
}
