//! Plans GROUP BY, and makes SELECT and HAVING read its results.

use std::collections::HashMap;

use weir_plan::{Aggregate, Emit, Expr, ExprKind, Node, Purpose, RelationKind};

use super::flow::Flow;
use super::{KeyPart, Output, Planner, window};
use crate::error::{Result, Span};

impl Planner<'_> {
    pub(super) fn aggregate(
        &self,
        flow: Flow,
        key: &[KeyPart],
        outputs: &mut [Output],
        mut having: Option<Expr>,
    ) -> Result<Flow> {
        let select = self.select;
        // A constant in an expression stays one, though the query groups by it.
        let groups = key.iter().map(|part| &part.value).zip(0..);
        let groups = groups.filter(|(value, _)| !value.columns().is_empty()).collect();
        for output in outputs {
            self.regroup(&mut output.value, &groups, output.span)?;
        }
        if let (Some(predicate), Some(written)) = (&mut having, &select.having) {
            self.regroup(predicate, &groups, written.span)?;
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

        let key = key.iter().map(|part| part.value.clone()).collect();
        let flow = flow.rekey(key, Purpose::Group).gather();
        let calls = self.binder.calls.all.clone();
        let node = Node::Aggregate(Aggregate { input: flow.node, calls, window, ttl: None }.into());
        Ok(Flow { node, window: key_window, in_key: Default::default(), ..flow }.filter(having))
    }

    /// Makes an expression read the aggregate's key and row in place of its source's columns.
    pub(super) fn regroup(&self, expr: &mut Expr, groups: &HashMap<&Expr, usize>, span: Span) -> Result<()> {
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
