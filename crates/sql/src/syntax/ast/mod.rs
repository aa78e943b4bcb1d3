//! The syntax tree. Whatever an error can point at has a span.

mod expr;

use std::sync::Arc;

use weir_plan::{Emit, JoinKind, RelationKind};
use weir_types::{ColumnKind, SqlType};

pub use self::expr::{Expr, ExprKind};
use crate::effect::{Describe, Show};
use crate::error::Span;

/// In upper case, unless it was quoted.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub enum Command {
    Create(Create),
    Insert {
        target: Name,
        properties: Vec<Property>,
        select: Box<Select>,
    },
    InsertValues {
        target: Name,
        columns: Vec<Name>,
        values: Vec<Expr>,
    },
    Drop {
        kind: RelationKind,
        name: Name,
        if_exists: bool,
        delete_topic: bool,
    },
    CreateType {
        name: Name,
        ty: Type,
        if_not_exists: bool,
    },
    DropType {
        name: Name,
        if_exists: bool,
    },
    Select(Box<Select>),
    /// `SET`, or with no value `UNSET`.
    Set {
        name: Name,
        value: Option<String>,
    },
    /// `DEFINE`, or with no value `UNDEFINE`.
    Define {
        name: Name,
        value: Option<String>,
    },
    Show(Show),
    Describe(Describe),
    DescribeRelation {
        name: Name,
        extended: bool,
    },
    DescribeFunction(Name),
    ExplainQuery(Name),
    Explain {
        command: Box<Command>,
        span: Span,
    },
    Terminate(Option<Name>),
    Alter(Name),
}

#[derive(Debug)]
pub struct Create {
    pub kind: RelationKind,
    pub name: Name,
    pub or_replace: bool,
    pub if_not_exists: bool,
    /// `CREATE SOURCE`: the topic is only read.
    pub read_only: bool,
    pub properties: Vec<Property>,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    Columns(Vec<ColumnDefinition>),
    Select(Box<Select>),
}

#[derive(Debug)]
pub struct ColumnDefinition {
    pub name: Name,
    pub ty: Type,
    pub kind: ColumnKind,
    /// Written `PRIMARY KEY`.
    pub primary: bool,
}

/// An entry of a WITH clause. Its value is the literal's text.
#[derive(Debug)]
pub struct Property {
    pub name: Name,
    pub value: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeKind {
    Scalar(SqlType),
    /// From `CREATE TYPE`.
    Named(String),
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(Name, Type)>),
}

#[derive(Debug)]
pub struct Select {
    /// The aliases that a hint names.
    pub broadcast: Vec<Name>,
    pub items: Vec<Item>,
    pub from: Source,
    pub joins: Vec<Join>,
    pub window: Option<Window>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub partition_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub ttl: Option<Duration>,
    pub order_by: Vec<SortKey>,
    pub emit: Option<(Emit, Span)>,
    pub limit: Option<(u64, Span)>,
    /// From SELECT to the last item.
    pub span: Span,
}

#[derive(Debug)]
pub enum Item {
    /// `*`, or `source.*`.
    All {
        source: Option<Name>,
        span: Span,
    },
    /// `value->*`.
    Fields(Expr),
    One {
        value: Expr,
        alias: Option<Name>,
    },
}

#[derive(Debug)]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
    /// Unless NULLS FIRST is written, they are last, whichever way the rest are sorted.
    pub nulls_first: bool,
}

#[derive(Debug)]
pub struct Source {
    pub name: Name,
    /// Its name, if it has no other.
    pub alias: Name,
    pub origin: Origin,
}

#[derive(Debug)]
pub enum Origin {
    /// The stream or table of the source's name.
    Catalog,
    /// A subquery, or a query of WITH, which each source that names it shares.
    Query(Arc<Select>),
    /// UNION ALL, which is parsed as `SELECT *` from this.
    Union(Vec<Select>),
}

#[derive(Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub source: Source,
    pub within: Option<Within>,
    pub on: Expr,
    /// The keywords.
    pub span: Span,
}

#[derive(Debug)]
pub struct Within {
    pub before: Duration,
    pub after: Duration,
    pub grace: Option<Duration>,
}

#[derive(Debug)]
pub struct Window {
    pub shape: Shape,
    /// A session's gap, or a time window's size.
    pub size: Duration,
    pub retention: Option<Duration>,
    pub grace: Option<Duration>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Tumbling,
    Hopping { advance: Duration },
    Session,
}

#[derive(Clone, Copy, Debug)]
pub struct Duration {
    pub millis: i64,
    pub span: Span,
}

impl Select {
    /// With no clause but FROM.
    pub fn new(items: Vec<Item>, from: Source, span: Span) -> Box<Self> {
        Box::new(Self {
            broadcast: Vec::new(),
            items,
            from,
            joins: Vec::new(),
            window: None,
            filter: None,
            group_by: Vec::new(),
            partition_by: Vec::new(),
            having: None,
            qualify: None,
            ttl: None,
            order_by: Vec::new(),
            emit: None,
            limit: None,
            span,
        })
    }

    /// What FROM and its joins name, from left to right.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.from].into_iter().chain(self.joins.iter().map(|join| &join.source))
    }

    /// The streams and tables that it and its subqueries read, as often as they read each.
    pub fn reads(&self) -> Vec<&Name> {
        let reads = self.sources().flat_map(|source| match &source.origin {
            Origin::Catalog => vec![&source.name],
            origin => origin.selects().iter().flat_map(Select::reads).collect(),
        });
        reads.collect()
    }

    /// How many SELECTs it has, once each query of WITH is written out where it is read.
    pub fn size(&self) -> usize {
        let inner = self.sources().flat_map(|source| source.origin.selects()).map(Select::size);
        usize::from(!matches!(self.from.origin, Origin::Union(_))) + inner.sum::<usize>()
    }
}

impl Origin {
    pub fn selects(&self) -> &[Select] {
        match self {
            Self::Catalog => &[],
            Self::Query(select) => std::slice::from_ref(select),
            Self::Union(selects) => selects,
        }
    }
}
