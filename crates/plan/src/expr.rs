//! Typed expressions. The compiler has made every conversion explicit.

use serde::{Deserialize, Serialize};
use weir_types::{OwnedValue, SqlType, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    #[serde(rename = "type")]
    pub ty: SqlType,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Expr>,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: SqlType) -> Self {
        Self { ty, kind }
    }

    pub fn literal(value: Value<'_>, ty: SqlType) -> Self {
        Self::new(ExprKind::Literal(OwnedValue::new(value)), ty)
    }
}
