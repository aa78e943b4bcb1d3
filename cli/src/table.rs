//! Lays text out in columns.

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

const GAP: &str = "  ";
/// A column is never cut to less than this, even if lines then wrap.
const NARROWEST: usize = 4;

/// It takes lines in batches, and a column never gets narrower than it was.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

/// None if standard output is not a terminal.
pub fn terminal_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// Text from a record or a server must not be able to move the cursor.
pub fn visible(text: &str) -> String {
    text.chars().fold(String::new(), |mut shown, c| {
        if c.is_control() {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

impl Table {
    /// With a terminal's `columns`, the widest cells are cut until a line fits.
    pub fn lay_out(&mut self, mut lines: Vec<Vec<String>>, columns: Option<usize>) -> String {
        for line in &mut lines {
            self.widths.resize(line.len().max(self.widths.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(line) {
                *cell = visible(cell);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_widest_cells_are_cut_to_fit() {
        let lines = [["ID", "NOTE"], ["港口", "a rather long note"]]
            .map(|it| it.map(String::from).to_vec());
        let mut table = Table::default();
        assert_eq!(table.lay_out(lines.to_vec(), Some(15)), "ID    NOTE\n港口  a rather…\n");
        assert_eq!(table.lay_out(lines.to_vec(), None), "ID    NOTE\n港口  a rather long note\n");
    }

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        let lines = vec![vec!["a\x1b[2J\n".to_owned()]];
        assert_eq!(Table::default().lay_out(lines, None), "a\\u{1b}[2J\\n\n");
    }
}
