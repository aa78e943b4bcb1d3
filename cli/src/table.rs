//! Lays text out in columns.

use dialoguer::console::{Alignment, measure_text_width, pad_str, truncate_str};

const GAP: &str = "  ";
/// A column is never cut to less than this, even if lines then wrap.
const NARROWEST: usize = 4;

/// It takes lines in batches, and a column never gets narrower than it was.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// With a terminal's `columns`, the widest cells are cut until a line fits.
    pub fn lay_out(&mut self, lines: &[Vec<String>], columns: Option<usize>) -> String {
        for line in lines {
            self.widths.resize(line.len().max(self.widths.len()), 0);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_widest_cells_are_cut_to_fit() {
        let lines = [["ID", "NOTE"], ["港口", "a rather long note"]]
            .map(|it| it.map(String::from).to_vec());
        let mut table = Table::default();
        assert_eq!(table.lay_out(&lines, Some(15)), "ID    NOTE\n港口  a rather…\n");
        assert_eq!(table.lay_out(&lines, None), "ID    NOTE\n港口  a rather long note\n");
    }
}
