//! Prints rows in batches, as a table, JSON Lines or CSV.

use std::io::{self, Write};

use anyhow::Result;
use dialoguer::console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use weir_cases::Json;

const GAP: &str = "  ";
/// A column is never cut to less than this, even if lines then wrap.
const NARROWEST: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    Table,
    Json,
    Csv,
}

pub struct Printer {
    style: Style,
    names: Vec<String>,
    /// Of the widest cell so far. Empty until the header is printed.
    widths: Vec<usize>,
}

impl Printer {
    pub fn new(style: Style, names: impl IntoIterator<Item = String>) -> Self {
        Self { style, names: names.into_iter().collect(), widths: Vec::new() }
    }

    /// The header waits for the first rows, which give it its widths.
    pub fn print(&mut self, rows: &[Vec<Json>]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.write(rows) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(&[])
    }

    fn write(&mut self, rows: &[Vec<Json>]) -> Result<()> {
        let header = self.widths.is_empty().then(|| self.names.clone());
        self.widths.resize(self.names.len(), 0);
        let lines = |spell: fn(&Json) -> String| {
            header.into_iter().chain(rows.iter().map(move |row| row.iter().map(spell).collect()))
        };
        let text = match self.style {
            Style::Table => {
                let columns = Term::stdout().size_checked().map(|(_, columns)| columns.into());
                self.table(lines(visible).collect(), columns).into_bytes()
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

    /// With a terminal's `columns`, the widest cells are cut until a line fits.
    fn table(&mut self, lines: Vec<Vec<String>>, columns: Option<usize>) -> String {
        for line in &lines {
            for (width, cell) in self.widths.iter_mut().zip(line) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let length =
            |cap: usize| self.widths.iter().map(|&it| it.min(cap) + GAP.len()).sum::<usize>();
        let cap = columns.map_or(usize::MAX, |columns| {
            (NARROWEST..=columns)
                .rfind(|&cap| length(cap) <= columns + GAP.len())
                .unwrap_or(NARROWEST)
        });
        let fit = |(cell, &width): (&String, &usize)| {
            let cut = if measure_text_width(cell) > cap {
                truncate_str(cell, cap, "…")
            } else {
                cell.into()
            };
            pad_str(&cut, width.min(cap), Alignment::Left, None).into_owned()
        };
        let join = |line: &Vec<String>| {
            line.iter().zip(&self.widths).map(fit).collect::<Vec<_>>().join(GAP)
        };
        lines.iter().map(|line| join(line).trim_end().to_owned() + "\n").collect()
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
    fn only_the_widest_cells_are_cut_to_fit() {
        let mut printer = Printer { style: Style::Table, names: Vec::new(), widths: vec![0; 2] };
        let lines = [["ID", "NOTE"], ["港口", "a rather long note"]]
            .map(|it| it.map(String::from).to_vec());
        assert_eq!(printer.table(lines.to_vec(), Some(15)), "ID    NOTE\n港口  a rather…\n");
        assert_eq!(printer.table(lines.to_vec(), None), "ID    NOTE\n港口  a rather long note\n");
    }

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        assert_eq!(visible(&Json::String("a\x1b[2J\n".into())), "a\\u{1b}[2J\\n");
    }
}
