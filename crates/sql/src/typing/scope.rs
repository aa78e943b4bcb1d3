//! The columns that a query's expressions can name.

use std::collections::HashMap;
use std::ops::Range;

use weir_plan::{Expr, ExprKind, Relation, RelationKind, ScanColumn, TimeSource};
use weir_types::{ColumnKind, SqlType};

use crate::error::Result;
use crate::syntax::ast::Name;

pub const ROW_TIME: &str = "ROWTIME";
pub const WINDOW_START: &str = "WINDOWSTART";
pub const WINDOW_END: &str = "WINDOWEND";

/// The columns that every record has, and those that a windowed one has, with no declaration.
const IMPLICIT: [(&str, SqlType, ScanColumn, Role); 5] = [
    (ROW_TIME, SqlType::BigInt, ScanColumn::RowTime, Role::Pseudo),
    ("ROWPARTITION", SqlType::Int, ScanColumn::RowPartition, Role::Pseudo),
    ("ROWOFFSET", SqlType::BigInt, ScanColumn::RowOffset, Role::Pseudo),
    (WINDOW_START, SqlType::BigInt, ScanColumn::WindowStart, Role::Bound),
    (WINDOW_END, SqlType::BigInt, ScanColumn::WindowEnd, Role::Bound),
];

pub fn is_reserved(name: &str) -> bool {
    reserved_role(name).is_some()
}

pub fn reserved_role(name: &str) -> Option<Role> {
    IMPLICIT.iter().find(|(reserved, ..)| *reserved == name).map(|(.., role)| *role)
}

/// Every column of every source, from left to right: the row of a plan before it is pruned.
#[derive(Default)]
pub struct Scope<'a> {
    pub sources: Vec<Source<'a>>,
    pub columns: Vec<Column>,
    by_name: HashMap<String, Vec<usize>>,
}

pub struct Source<'a> {
    pub alias: String,
    pub name: String,
    pub kind: RelationKind,
    /// For a subquery, the first that it reads.
    pub relation: &'a Relation,
    /// Its positions in the scope, and where in a record each is found, unless it is a subquery.
    pub columns: Range<usize>,
    pub scan: Vec<ScanColumn>,
    /// The positions of its key's parts.
    pub keys: Vec<usize>,
    /// For a subquery, the positions of what it selects.
    pub selected: Option<Range<usize>>,
}

pub struct Column {
    pub name: String,
    pub ty: SqlType,
    pub role: Role,
    /// None for the key that a join makes when no source's column can be it.
    pub source: Option<usize>,
    /// It tells the order in which rows arrive: it is their time or their offset, under any name.
    pub is_arrival: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Key,
    Value,
    Header,
    Pseudo,
    Bound,
    /// A part of a subquery's key that it does not select, and that nothing can name.
    Hidden,
}

impl<'a> Scope<'a> {
    pub fn add_source(&mut self, alias: &str, relation: &'a Relation) {
        let (index, start) = (self.sources.len(), self.columns.len());
        let declared = relation.schema.columns.iter().enumerate().map(|(index, column)| {
            let role = match column.kind {
                ColumnKind::Key => Role::Key,
                ColumnKind::Value => Role::Value,
                ColumnKind::Headers | ColumnKind::Header(_) => Role::Header,
            };
            (column.name.as_str(), column.ty.clone(), ScanColumn::Column(index), role)
        });
        let implicit = IMPLICIT.into_iter().filter(|(name, _, _, role)| {
            relation.schema.column(name).is_none()
                && (*role == Role::Pseudo || relation.window.is_some())
        });
        let mut scan = Vec::new();
        for (name, ty, found, role) in declared.chain(implicit) {
            let is_arrival = matches!(found, ScanColumn::RowTime | ScanColumn::RowOffset)
                || matches!(&relation.time, TimeSource::Column { name: time, .. } if time == name);
            self.add(Column { name: name.to_owned(), ty, role, source: Some(index), is_arrival });
            scan.push(found);
        }
        let columns = start..self.columns.len();
        self.sources.push(Source {
            alias: alias.to_owned(),
            name: relation.name.clone(),
            kind: relation.kind,
            relation,
            keys: columns.clone().filter(|&at| self.columns[at].role == Role::Key).collect(),
            columns,
            scan,
            selected: None,
        });
    }

    pub fn add(&mut self, column: Column) -> usize {
        if column.role != Role::Hidden {
            self.by_name.entry(column.name.clone()).or_default().push(self.columns.len());
        }
        self.columns.push(column);
        self.columns.len() - 1
    }

    pub fn is_join(&self) -> bool {
        self.sources.len() > 1
    }

    pub fn has(&self, name: &Name) -> bool {
        self.count(&name.text) > 0
    }

    /// How many columns have this name.
    pub fn count(&self, name: &str) -> usize {
        self.by_name.get(name).map_or(0, Vec::len)
    }

    pub fn read(&self, column: usize) -> Expr {
        Expr::new(ExprKind::Column(column), self.columns[column].ty.clone())
    }

    /// Whether an expression is the time or the offset of the first source's row.
    pub fn is_arrival(&self, expr: &Expr) -> bool {
        let ExprKind::Column(at) = expr.kind else { return false };
        self.columns.get(at).is_some_and(|column| column.is_arrival && column.source == Some(0))
    }

    /// A source's columns that have a role.
    pub fn with_role(&self, source: usize, role: Role) -> impl Iterator<Item = usize> {
        self.sources[source].columns.clone().filter(move |&at| self.columns[at].role == role)
    }

    /// In a join, a column's name after its source's alias and `separator`. Else its name.
    pub fn qualified(&self, column: usize, separator: char) -> String {
        let Column { name, source, .. } = &self.columns[column];
        match source.filter(|_| self.is_join()) {
            Some(source) => format!("{}{separator}{name}", self.sources[source].alias),
            None => name.clone(),
        }
    }

    pub fn source(&self, alias: &Name) -> Result<usize> {
        self.sources.iter().position(|source| source.alias == alias.text).ok_or_else(|| {
            let error = alias.span.invalid(format!("no source `{}` in this query", alias.text));
            match self.sources.iter().find(|source| source.name == alias.text) {
                Some(source) => error.fix(format!("use its alias, `{}`", source.alias)),
                None if self.has(alias) => error.fix("read a STRUCT's field with `->`"),
                None => error.suggest(&alias.text, self.sources.iter().map(|it| &it.alias)),
            }
        })
    }

    pub fn resolve(&self, source: Option<&Name>, name: &Name) -> Result<Expr> {
        let source = source.map(|alias| self.source(alias)).transpose()?;
        let within = |index: Option<usize>| source.is_none() || index == source;
        let named = self.by_name.get(&name.text).into_iter().flatten().copied();
        let found: Vec<_> = named.filter(|&at| within(self.columns[at].source)).collect();
        match found[..] {
            [only] => Ok(self.read(only)),
            [] if self.sources.is_empty() => Err(name
                .span
                .invalid(format!("`{}` names a column, and there is no row here", name.text))
                .fix("put text in single quotes")),
            [] => {
                let sources = self.sources.iter().enumerate().filter(|(at, _)| within(Some(*at)));
                let sources: Vec<_> = sources.map(|(_, it)| it.name.as_str()).collect();
                let columns =
                    self.columns.iter().filter(|it| within(it.source) && it.role != Role::Hidden);
                Err(name
                    .span
                    .invalid(format!("no column `{}` in {}", name.text, sources.join(" or ")))
                    .suggest(&name.text, columns.map(|column| &column.name)))
            }
            _ => {
                let choices: Vec<_> = found.iter().map(|&at| self.qualified(at, '.')).collect();
                Err(name
                    .span
                    .invalid(format!("the column `{}` is in more than one source", name.text))
                    .fix(format!("write {}", choices.join(" or "))))
            }
        }
    }
}
