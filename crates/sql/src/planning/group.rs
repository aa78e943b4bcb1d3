//! Plans GROUP BY, and makes SELECT and HAVING read its results.

use std::collections::HashMap;

use weir_plan::{Aggregate, Emit, Expr, ExprKind, Node, Purpose, RelationKind};

use super::flow::Flow;
use super::{KeyPart, Output, Planner, Reader, key, output, window};
use crate::error::{Result, Span};

impl Planner<'_> {
    /// `others` are the expressions besides SELECT and HAVING that read the result.
    pub(super) fn aggregate(
        &self,
        flow: Flow,
        key: &mut Vec<KeyPart>,
        outputs: &mut [Output],
        mut having: Option<Expr>,
        others: Vec<(&mut Expr, Span)>,
    ) -> Result<Flow> {
        let select = self.select;
        output::match_keys(outputs, key);
        // A constant in an expression stays one, though the query groups by it.
        let groups = key.iter().map(|part| &part.value).zip(0..);
        let groups = groups.filter(|(value, _)| !value.columns().is_empty()).collect();
        let selected = outputs.iter_mut().map(|output| (&mut output.value, output.span));
        let tested = having.as_mut().zip(select.having.as_ref().map(|written| written.span));
        for (expr, span) in selected.chain(tested).chain(others) {
            self.regroup(expr, &groups, span)?;
        }
        if key.is_empty() && self.reader != Reader::Caller {
            key.push(KeyPart::constant(select.span));
        }
        if let (Some(window), RelationKind::Table) = (&select.window, flow.node.kind()) {
            return Err(window
                .span
                .invalid("a table's rows cannot be put in windows")
                .fix("declare a stream on its topic, and aggregate that"));
        }
        let emit = select.emit.map_or(Emit::Changes, |(emit, _)| emit);
        let window = select.window.as_ref().map(|it| window::windowing(it, emit)).transpose()?;
        let (window, key_window) = window.unzip();

        let flow = flow.rekey(key::values(key), Purpose::Group).gather();
        let calls = self.binder.calls.all.clone();
        let ttl = self.stream_ttl().filter(|_| window.is_none());
        let node = Node::Aggregate(Aggregate { input: flow.node, calls, window, ttl }.into());
        Ok(Flow { node, window: key_window, in_key: Default::default(), ..flow }.filter(having))
    }

    /// Makes an expression read the aggregate's key and row in place of its source's columns.
    pub(super) fn regroup(
        &self,
        expr: &mut Expr,
        groups: &HashMap<&Expr, usize>,
        span: Span,
    ) -> Result<()> {
        let scope = &self.binder.scope;
        expr.kind = match (groups.get(&*expr), &expr.kind) {
            (Some(&index), _) => ExprKind::Key(index),
            (None, &ExprKind::Column(at)) if at >= scope.columns.len() => {
                ExprKind::Column(at - scope.columns.len())
            }
            (None, &ExprKind::Column(at)) => {
                let name = scope.qualified(at, '.');
                return Err(span
                    .invalid(format!("{name} is neither in GROUP BY nor inside an aggregate"))
                    .fix(format!("add it to GROUP BY, or use LATEST_BY_OFFSET({name})")));
            }
            _ => {
                let mut children = expr.children_mut().into_iter();
                return children.try_for_each(|child| self.regroup(child, groups, span));
            }
        };
        Ok(())
    }
}
