//! Typed expressions. The compiler has made every conversion explicit.

use serde::{Deserialize, Serialize};
use weir_types::{OwnedValue, SqlType, Value};

/// With no arguments, these give another value each time.
const VARYING: [&str; 4] = ["RANDOM", "UUID", "UNIX_TIMESTAMP", "UNIX_DATE"];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    #[serde(rename = "type")]
    pub ty: SqlType,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ExprKind {
    Literal(OwnedValue),
    /// A column of the row.
    Column(usize),
    /// A column of the key, which a row that is NULL or deleted still has.
    Key(usize),
    /// The row's timestamp, as a BIGINT.
    RowTime,
    /// The bounds of the key's window, as BIGINTs.
    WindowStart,
    WindowEnd,
    /// A lambda's parameter, counting through all enclosing lambdas from the outermost.
    Parameter(usize),
    /// A scalar function, operator or cast, by its name in `weir-functions`. The types of the
    /// arguments choose the overload.
    Call {
        function: String,
        arguments: Vec<Expr>,
    },
    /// Only an argument of a call. Its `ty` is the body's.
    Lambda {
        parameters: Vec<SqlType>,
        body: Box<Expr>,
    },
    /// A conversion to this expression's type; NULL if it fails.
    Cast(Box<Expr>),
    /// Both operands have one type. False if either is NULL, apart from the two DISTINCT tests.
    Compare {
        comparison: Comparison,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Whether the value equals one of the list, all of one type.
    In {
        value: Box<Expr>,
        list: Vec<Expr>,
    },
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// The result that follows the first true condition.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// A field of a struct, by position.
    Field {
        of: Box<Expr>,
        index: usize,
    },
    Array(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Struct(Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Distinct,
    NotDistinct,
}

/// A call of an aggregate or table function, by its name in `weir-functions`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Expr>,
    /// Equal arguments count once, exactly. Only COUNT of one argument has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub distinct: bool,
    /// An aggregate takes in, and takes back, only the rows that pass it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<Expr>,
}

/// An expression of ORDER BY. Its type is one that `<` compares.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
    /// Where NULLs go, whichever way the rest are sorted.
    pub nulls_first: bool,
}

impl Call {
    /// All that it reads of a row.
    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter)
    }
}

/// Lists an expression's operands, shared or mutable as the expression is.
macro_rules! children {
    ($kind:expr, $iter:ident) => {
        match $kind {
            ExprKind::Literal(_)
            | ExprKind::Column(_)
            | ExprKind::Key(_)
            | ExprKind::RowTime
            | ExprKind::WindowStart
            | ExprKind::WindowEnd
            | ExprKind::Parameter(_) => vec![],
            ExprKind::Lambda { body: only, .. }
            | ExprKind::Field { of: only, .. }
            | ExprKind::Cast(only)
            | ExprKind::IsNull(only)
            | ExprKind::Not(only) => vec![only],
            ExprKind::Compare { left, right, .. } => vec![left, right],
            ExprKind::Call { arguments: all, .. }
            | ExprKind::And(all)
            | ExprKind::Or(all)
            | ExprKind::Array(all)
            | ExprKind::Struct(all) => all.$iter().collect(),
            ExprKind::In { value, list } => {
                let mut all: Vec<_> = list.$iter().collect();
                all.insert(0, value);
                all
            }
            ExprKind::Case { branches, otherwise } => {
                let mut all: Vec<_> = branches.$iter().flat_map(|(a, b)| [a, b]).collect();
                all.push(otherwise);
                all
            }
            ExprKind::Map(entries) => entries.$iter().flat_map(|(a, b)| [a, b]).collect(),
        }
    };
}

impl Expr {
    /// Its operands, from left to right.
    pub fn children(&self) -> Vec<&Expr> {
        children!(&self.kind, iter)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(&mut self.kind, iter_mut)
    }

    /// The columns of the row that it reads, with their types, as often as it reads them.
    pub fn columns(&self) -> Vec<(usize, &SqlType)> {
        match self.kind {
            ExprKind::Column(index) => vec![(index, &self.ty)],
            _ => self.children().into_iter().flat_map(Expr::columns).collect(),
        }
    }

    /// A function in it that gives another value each time, if there is one.
    pub fn varying_call(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Call { function, arguments } if arguments.is_empty() => {
                VARYING.into_iter().find(|it| it == function)
            }
            _ => self.children().into_iter().find_map(Expr::varying_call),
        }
    }

    /// Puts something else in the place of each column of the row.
    pub fn replace_columns(&mut self, with: &impl Fn(usize) -> ExprKind) {
        match self.kind {
            ExprKind::Column(index) => self.kind = with(index),
            _ => self.children_mut().into_iter().for_each(|child| child.replace_columns(with)),
        }
    }

    pub fn new(kind: ExprKind, ty: SqlType) -> Self {
        Self { ty, kind }
    }

    pub fn literal(value: Value<'_>, ty: SqlType) -> Self {
        Self::new(ExprKind::Literal(OwnedValue::new(value)), ty)
    }
}
