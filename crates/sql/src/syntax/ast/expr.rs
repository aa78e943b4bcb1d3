//! Expressions as they are written.

use weir_plan::Comparison;

use super::{Name, SortKey, Type};
use crate::error::Span;

#[derive(Debug)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
    /// The levels below it. The parser bounds it, so that every walk of a tree may recurse.
    pub height: usize,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(weir_plan::Expr),
    Column {
        source: Option<Name>,
        name: Name,
    },
    /// A function or an operator.
    Call {
        name: Name,
        arguments: Vec<Expr>,
    },
    /// A call with DISTINCT or FILTER, which only an aggregate takes.
    Aggregate {
        name: Name,
        arguments: Vec<Expr>,
        distinct: bool,
        filter: Option<Expr>,
    },
    /// `ROW_NUMBER() OVER (…)`.
    RowNumber {
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    },
    Lambda {
        parameters: Vec<Name>,
        body: Expr,
    },
    Cast {
        value: Expr,
        ty: Type,
    },
    Compare {
        comparison: Comparison,
        left: Expr,
        right: Expr,
    },
    Between {
        value: Expr,
        low: Expr,
        high: Expr,
    },
    In {
        value: Expr,
        list: Vec<Expr>,
    },
    IsNull(Expr),
    Not(Expr),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Case {
        operand: Option<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    Field {
        of: Expr,
        name: Name,
    },
    Array(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Struct(Vec<(Name, Expr)>),
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        fn pairs(pairs: &[(Expr, Expr)]) -> impl Iterator<Item = &Expr> {
            pairs.iter().flat_map(|(first, second)| [first, second])
        }
        match self {
            Self::Literal(_) | Self::Column { .. } => vec![],
            Self::Lambda { body: only, .. }
            | Self::Cast { value: only, .. }
            | Self::Field { of: only, .. }
            | Self::IsNull(only)
            | Self::Not(only) => vec![only],
            Self::Compare { left, right, .. } => vec![left, right],
            Self::Between { value, low, high } => vec![value, low, high],
            Self::In { value, list } => [value].into_iter().chain(list).collect(),
            Self::Call { arguments: all, .. }
            | Self::And(all)
            | Self::Or(all)
            | Self::Array(all) => all.iter().collect(),
            Self::Aggregate { arguments, filter, .. } => arguments.iter().chain(filter).collect(),
            Self::RowNumber { partition, order } => {
                partition.iter().chain(order.iter().map(|key| &key.value)).collect()
            }
            Self::Case { operand, branches, otherwise } => {
                operand.iter().chain(pairs(branches)).chain(otherwise).collect()
            }
            Self::Map(entries) => pairs(entries).collect(),
            Self::Struct(fields) => fields.iter().map(|(_, value)| value).collect(),
        }
    }
}
