//! Lays text out in columns.

use unicode_width::UnicodeWidthStr;

/// Each row on a line, with each column as wide as its widest cell.
pub fn align(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.width()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width - cell.width() + 2))
        };
        format!("{}\n", row.iter().zip(&widths).map(pad).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_keep_columns_straight() {
        let rows = [["港", "a"], ["abc", "b"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(align(&rows), "港   a\nabc  b\n");
    }
}
