//! The columns of a stream, a table or a result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Field, SqlType};

/// Columns in the order that `SELECT *` lists them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: SqlType,
    pub kind: ColumnKind,
}

/// The part of a record that holds a column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ColumnKind {
    Key,
    Value,
    /// Every header, as an array of key and value.
    Headers,
    /// The last header of this name.
    Header(String),
}

impl Schema {
    pub fn keys(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.kind == ColumnKind::Key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.kind == ColumnKind::Value)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}

impl Column {
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.ty.clone())
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field().fmt(f)?;
        match &self.kind {
            ColumnKind::Key => f.write_str(" KEY"),
            ColumnKind::Value => Ok(()),
            ColumnKind::Headers => f.write_str(" HEADERS"),
            ColumnKind::Header(name) => write!(f, " HEADER('{}')", name.replace('\'', "''")),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.columns.iter().map(Column::to_string).collect();
        f.write_str(&columns.join(", "))
    }
}
