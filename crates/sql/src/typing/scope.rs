//! The columns that a query's expressions can name.

use std::collections::HashMap;
use std::ops::Range;

use weir_plan::{Expr, ExprKind, Relation, ScanColumn};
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
    IMPLICIT.iter().any(|(reserved, ..)| *reserved == name)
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
    pub relation: &'a Relation,
    /// Its positions in the scope, and where in a record each is found.
    pub columns: Range<usize>,
    pub scan: Vec<ScanColumn>,
}

pub struct Column {
    pub name: String,
    pub ty: SqlType,
    pub role: Role,
    /// None for the key that a join makes when no source's column can be it.
    pub source: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Key,
    Value,
    Header,
    Pseudo,
    Bound,
}

impl<'a> Scope<'a> {
    pub fn add_source(&mut self, alias: &str, relation: &'a Relation) {
        let (source, start) = (Some(self.sources.len()), self.columns.len());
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
            self.add(Column { name: name.to_owned(), ty, role, source });
            scan.push(found);
        }
        let columns = start..self.columns.len();
        self.sources.push(Source { alias: alias.to_owned(), relation, columns, scan });
    }

    pub fn add(&mut self, column: Column) -> usize {
        self.by_name.entry(column.name.clone()).or_default().push(self.columns.len());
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
            match self.sources.iter().find(|source| source.relation.name == alias.text) {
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
                let sources: Vec<_> = sources.map(|(_, it)| it.relation.name.as_str()).collect();
                let columns = self.columns.iter().filter(|column| within(column.source));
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
