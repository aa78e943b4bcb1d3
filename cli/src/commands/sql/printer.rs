//! Prints rows in batches, as a table, JSON Lines or CSV.

use std::io::{self, Write};

use anyhow::Result;
use dialoguer::console::Term;
use weir_cases::Json;

use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    Table,
    Json,
    Csv,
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
    pub fn print(&mut self, rows: &[Vec<Json>]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.write(rows) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(&[])
    }

    fn write(&mut self, rows: &[Vec<Json>]) -> Result<()> {
        let header = (!self.has_header).then(|| self.names.clone());
        self.has_header = true;
        let lines = |spell: fn(&Json) -> String| {
            header.into_iter().chain(rows.iter().map(move |row| row.iter().map(spell).collect()))
        };
        let text = match self.style {
            Style::Table => {
                let columns = Term::stdout().size_checked().map(|(_, columns)| columns.into());
                self.table.lay_out(&lines(visible).collect::<Vec<_>>(), columns).into_bytes()
            }
            Style::Json => {
                let object = |row: &Vec<Json>| {
                    Json::Object(self.names.iter().cloned().zip(row.clone()).collect())
                };
                rows.iter().flat_map(|row| format!("{}\n", object(row)).into_bytes()).collect()
            }
            Style::Csv => {
                let mut csv = csv::Writer::from_writer(Vec::new());
                let cell =
                    |value: &Json| if value.is_null() { String::new() } else { value.text() };
                lines(cell).try_for_each(|line: Vec<String>| csv.write_record(line))?;
                csv.into_inner()?
            }
        };
        Ok(io::stdout().write_all(&text)?)
    }
}

/// A record's text must not be able to move the cursor.
fn visible(value: &Json) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    value.text().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        assert_eq!(visible(&Json::String("a\x1b[2J\n".into())), "a\\u{1b}[2J\\n");
    }
}
