//! Prints rows in batches, as a table, JSON Lines or CSV.

use std::io::{self, Write};

use anyhow::Result;
use serde::Deserialize;
use weir_cases::Json;

use crate::commands::DELETED;
use crate::table::{Table, terminal_width};

/// What stands for the values of a deleted row, where a row cannot have one more column.
const GONE: &str = "<deleted>";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    Table,
    Json,
    Csv,
}

#[derive(Deserialize)]
pub struct Row {
    pub columns: Vec<Json>,
    /// It is the deletion of a table's row, and has only the key.
    #[serde(default)]
    pub tombstone: bool,
}

pub struct Printer {
    style: Style,
    names: Vec<String>,
    has_header: bool,
    table: Table,
}

impl Printer {
    pub fn new(style: Style, names: impl IntoIterator<Item = String>) -> Self {
        Self {
            style,
            names: names.into_iter().collect(),
            has_header: false,
            table: Table::default(),
        }
    }

    /// The header waits for the first rows, which give it its widths.
    pub fn print(&mut self, rows: &[Row]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.write(rows) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(&[])
    }

    fn write(&mut self, rows: &[Row]) -> Result<()> {
        let header = (!self.has_header).then(|| self.names.clone());
        self.has_header = true;
        let lines = |null| header.into_iter().chain(rows.iter().map(move |row| row.cells(null)));
        let text = match self.style {
            Style::Table => {
                self.table.lay_out(lines("null").collect(), terminal_width()).into_bytes()
            }
            Style::Json => {
                let line = |row: &Row| format!("{}\n", row.object(&self.names)).into_bytes();
                rows.iter().flat_map(line).collect()
            }
            Style::Csv => {
                let mut csv = csv::Writer::from_writer(Vec::new());
                lines("").try_for_each(|line| csv.write_record(line.into_iter().map(as_text)))?;
                csv.into_inner()?
            }
        };
        Ok(io::stdout().write_all(&text)?)
    }
}

impl Row {
    fn cells(&self, null: &str) -> Vec<String> {
        let null = if self.tombstone { GONE } else { null };
        let cell = |value: &Json| if value.is_null() { null.to_owned() } else { value.text() };
        self.columns.iter().map(cell).collect()
    }

    fn object(&self, names: &[String]) -> Json {
        let deleted = self.tombstone.then(|| (DELETED.to_owned(), Json::Bool(true)));
        Json::Object(names.iter().cloned().zip(self.columns.clone()).chain(deleted).collect())
    }
}

/// A spreadsheet would run a cell that starts like a formula, unless a quote comes first.
fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula && cell.parse::<f64>().is_err() { format!("'{cell}") } else { cell }
}
