//! A plan under construction, with what is known of its rows' keys and where they are.

use std::collections::BTreeMap;

use weir_plan::{Call, Expr, ExprKind, Format, FormatKind, KeyWindow, Node, Purpose};
use weir_plan::{Plan, Relation, Scan, ScanColumn, Sink};
use weir_types::SqlType;

use super::prune;
use crate::error::{Result, Span};
use crate::typing::scope::{Role, Scope};

pub(super) struct Flow {
    pub node: Node,
    /// How many columns its key has.
    pub key_len: usize,
    pub window: Option<KeyWindow>,
    /// The columns that equal a part of the key in every row. Reading the key in their place keeps
    /// them out of shuffles and stores.
    pub in_key: BTreeMap<usize, ExprKind>,
    pub placement: Placement,
}

/// Whether rows with equal keys are in one task.
#[derive(Clone, PartialEq)]
pub(super) enum Placement {
    Scattered,
    /// They are where a topic with keys in this format has them.
    Source(Format),
    /// They came through shuffles, which can put them beside any topic's.
    Shuffled,
}

/// The plan that keeps a table's topic readable by pull queries.
pub(crate) fn materialize(relation: &Relation) -> Plan {
    let mut scope = Scope::default();
    scope.add_source(&relation.name, relation);
    let is_stored = |&at: &usize| matches!(scope.columns[at].role, Role::Value | Role::Header);
    let row = (0..scope.columns.len()).filter(is_stored).map(|at| scope.read(at)).collect();
    let root = prune::project(Flow::scan(&scope, 0, false).gather().node, row);
    Plan::new(root, Sink::Materialize(relation.clone()))
}

/// Whether equal keys in a relation's topic have equal bytes, and so one partition.
fn has_stable_key_bytes(relation: &Relation, is_own: bool) -> bool {
    let format = &relation.key_format;
    let is_structured = !format.unwrapped || relation.schema.keys().any(|it| it.ty.is_structured());
    let spelt_by_others = format.kind == FormatKind::Json && is_structured && !is_own;
    !format.kind.is_framed() && !spelt_by_others
}

impl Flow {
    /// `is_own` says that a query of the same catalog writes the source.
    pub fn scan(scope: &Scope<'_>, index: usize, is_own: bool) -> Self {
        let (source, relation) = (&scope.sources[index], scope.sources[index].relation);
        let keys = source.keys.iter().map(|at| at - source.columns.start);
        let mut in_key: BTreeMap<_, _> = keys.zip((0..).map(ExprKind::Key)).collect();
        let key_len = in_key.len();
        in_key.extend(source.scan.iter().enumerate().filter_map(|(at, column)| match column {
            ScanColumn::WindowStart => Some((at, ExprKind::WindowStart)),
            ScanColumn::WindowEnd => Some((at, ExprKind::WindowEnd)),
            _ => None,
        }));
        let placement = match has_stable_key_bytes(relation, is_own) {
            true => Placement::Source(Format { full_name: None, ..relation.key_format.clone() }),
            false => Placement::Scattered,
        };
        let node =
            Node::Scan(Scan { source: relation.clone(), columns: source.scan.clone() }.into());
        Self { node, key_len, window: relation.window, in_key, placement }
    }

    /// Reads from the key whatever the key has.
    pub fn use_key(&self, expr: &mut Expr) {
        expr.replace_columns(&|at| self.in_key.get(&at).cloned().unwrap_or(ExprKind::Column(at)));
    }

    /// Whether these expressions are the key already.
    pub fn is_keyed_by(&self, key: &[Expr]) -> bool {
        let is_part = |(index, part): (usize, &Expr)| match part.kind {
            ExprKind::Column(at) => self.in_key.get(&at) == Some(&ExprKind::Key(index)),
            _ => false,
        };
        key.len() == self.key_len && key.iter().enumerate().all(is_part)
    }

    pub fn filter(self, predicate: Option<Expr>) -> Self {
        let Some(mut predicate) = predicate else { return self };
        self.use_key(&mut predicate);
        Self { node: Node::Filter { input: self.node.into(), predicate }, ..self }
    }

    /// Replaces the row.
    pub fn project(self, columns: Vec<Expr>) -> Self {
        let in_key = columns.iter().enumerate().filter_map(|(at, column)| match column.kind {
            ExprKind::Key(_) | ExprKind::WindowStart | ExprKind::WindowEnd => {
                Some((at, column.kind.clone()))
            }
            _ => None,
        });
        let in_key = in_key.collect();
        Self { node: Node::Project { input: self.node.into(), columns }, in_key, ..self }
    }

    /// Deletes a table's rows when they are `ttl` old.
    pub fn expire(self, ttl: i64) -> Self {
        Self { node: Node::Expire { input: self.node.into(), ttl }, ..self }
    }

    /// Whether a node that passes `test` gives its rows, with no shuffle since.
    pub fn has_in_stage(&self, test: fn(&Node) -> bool) -> bool {
        fn has(node: &Node, test: fn(&Node) -> bool) -> bool {
            !matches!(node, Node::Shuffle { .. } | Node::Broadcast { .. })
                && (test(node) || node.inputs().into_iter().any(|input| has(input, test)))
        }
        has(&self.node, test)
    }

    pub fn explode(self, mut calls: Vec<Call>) -> Self {
        if calls.is_empty() {
            return self;
        }
        calls.iter_mut().flat_map(|call| &mut call.arguments).for_each(|it| self.use_key(it));
        Self { node: Node::Explode { input: self.node.into(), calls }, ..self }
    }

    pub fn rekey(self, key: Vec<Expr>, purpose: Purpose) -> Self {
        let stays = self.is_keyed_by(&key) && self.window.is_none() && !key.is_empty();
        let in_key = key.iter().enumerate().filter_map(|(index, part)| match part.kind {
            ExprKind::Column(at) => Some((at, ExprKind::Key(index))),
            _ => None,
        });
        let in_key = in_key.collect();
        let key: Vec<_> = key.into_iter().map(|part| self.key_part(part)).collect();
        Self {
            key_len: key.len(),
            window: None,
            in_key,
            placement: if stays { self.placement } else { Placement::Scattered },
            node: Node::Rekey { input: self.node.into(), key, purpose },
        }
    }

    /// Equal decimals have equal bytes only at one scale, which a column has and a result may not.
    pub fn key_part(&self, mut part: Expr) -> Expr {
        let is_exact = matches!(part.kind, ExprKind::Column(_) | ExprKind::Cast(_))
            || !part.ty.contains(&|ty| matches!(ty, SqlType::Decimal { .. }));
        self.use_key(&mut part);
        let ty = part.ty.clone();
        if is_exact { part } else { Expr::new(ExprKind::Cast(part.into()), ty) }
    }

    /// Brings equal keys together, unless they are already.
    pub fn gather(self) -> Self {
        if self.placement == Placement::Scattered { self.shuffle() } else { self }
    }

    pub fn shuffle(self) -> Self {
        let node = Node::Shuffle { input: self.node.into() };
        Self { node, placement: Placement::Shuffled, ..self }
    }

    pub fn check_unwindowed(&self, span: Span) -> Result<()> {
        match self.window {
            None => Ok(()),
            Some(_) => Err(span
                .invalid("the rows of a windowed source cannot take another key")
                .fix("use its key column")),
        }
    }
}
