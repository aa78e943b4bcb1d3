//! Reads and changes parts of a statement, and leaves the rest of its text as the user wrote it.

use std::ops::Range;

use weir_sql::{Token, TokenKind, tokens};

use super::spell::quoted;

#[derive(Clone)]
pub struct Sql {
    text: String,
    tokens: Vec<Token>,
}

impl Sql {
    pub fn new(text: String) -> Self {
        Self { tokens: tokens(&text), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_blank(&self) -> bool {
        self.tokens.is_empty()
    }

    /// What follows its last token.
    pub fn remark(&self) -> &str {
        self.text[self.tokens.last().map_or(0, |last| last.span().end)..].trim()
    }

    /// Its words and quoted names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let is_name = |token: &&Token| matches!(token.kind, TokenKind::Word | TokenKind::Quoted);
        self.tokens.iter().filter(is_name).map(|token| token.text.as_str())
    }

    pub fn starts(&self, phrase: &str) -> bool {
        self.after(0, phrase).is_some()
    }

    pub fn count(&self, phrase: &str) -> usize {
        (0..self.tokens.len()).filter(|&at| self.after(at, phrase).is_some()).count()
    }

    /// The string that follows `phrase`, if the statement starts with both.
    pub fn string_after(&self, phrase: &str) -> Option<&str> {
        let token = self.tokens.get(self.after(0, phrase)?)?;
        (token.kind == TokenKind::String).then_some(&token.text)
    }

    /// What it creates, alters, drops or inserts into.
    pub fn subject(&self) -> Option<&str> {
        self.name_at().map(|at| self.tokens[at].text.as_str())
    }

    pub fn is_about_connector(&self) -> bool {
        self.kind_at().is_some_and(|at| self.tokens[at].is("CONNECTOR"))
    }

    pub fn inserts_values(&self) -> bool {
        self.starts("INSERT")
            && self.after_columns().and_then(|at| self.after(at, "VALUES")).is_some()
    }

    /// Whether it has taken in later statements, for want of a semicolon or a closing quote.
    pub fn runs_on(&self) -> bool {
        let own = 1 + usize::from(self.starts("EXPLAIN"));
        let starts_another =
            |at| ["CREATE", "INSERT INTO", "DROP"].iter().any(|it| self.after(at, it).is_some());
        (own..self.tokens.len()).any(starts_another)
            || self.tokens.last().is_some_and(|last| last.kind == TokenKind::Unreadable)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.property_at(name).map(|at| self.tokens[at + 2].text.as_str())
    }

    pub fn set_property(&mut self, name: &str, value: &str) {
        let value = quoted(value);
        match (self.property_at(name), self.properties(), self.after_columns()) {
            (Some(at), ..) => self.replace(self.tokens[at + 2].span(), &value),
            (_, Some(list), _) => {
                let comma = if list.is_empty() { "" } else { ", " };
                self.insert_after(list.end - 1, &format!("{comma}{name}={value}"));
            }
            (.., Some(at)) => self.insert_after(at - 1, &format!(" WITH ({name}={value})")),
            _ => {}
        }
    }

    pub fn remove_property(&mut self, name: &str) {
        let (Some(at), Some(list)) = (self.property_at(name), self.properties()) else { return };
        self.remove(match at + 3 {
            _ if list.len() == 3 => list.start - 2..list.end + 1,
            end if end == list.end => at - 1..end,
            end => at..end + 1,
        });
    }

    pub fn has_columns(&self) -> bool {
        self.columns().is_some_and(|list| !list.is_empty())
    }

    /// Whether its list of columns has one of the key, and whether it has one of the value.
    pub fn declares(&self) -> (bool, bool) {
        let ends = |column: &[Token], word| column.len() > 2 && column[column.len() - 1].is(word);
        let columns = items(&self.tokens[self.columns().unwrap_or_default()]);
        let is_header =
            |it: &[Token]| ends(it, "HEADERS") || it.get(2).is_some_and(|it| it.is("HEADER"));
        let has_value = columns.iter().any(|it| !ends(it, "KEY") && !is_header(it));
        (columns.iter().any(|it| ends(it, "KEY")), has_value)
    }

    /// Puts columns before and after those that it lists, each on a line of its own.
    pub fn add_columns(&mut self, first: &[String], last: &[String]) {
        let lines = |columns: &[String]| format!("\n  {}", columns.join(",\n  "));
        match (self.columns(), self.name_at()) {
            (Some(list), _) if list.is_empty() => {
                self.insert_after(list.end - 1, &(lines(&[first, last].concat()) + "\n"));
            }
            (Some(list), _) => {
                if !last.is_empty() {
                    self.insert_after(list.end - 1, &format!(",{}", lines(last)));
                }
                if !first.is_empty() {
                    let is_own_line = self.gap_after(list.start - 1).contains('\n');
                    let end = if is_own_line { "," } else { ",\n  " };
                    self.insert_after(list.start - 1, &(lines(first) + end));
                }
            }
            (None, Some(at)) => {
                self.insert_after(at, &format!(" ({}\n)", lines(&[first, last].concat())))
            }
            (None, None) => {}
        }
    }

    /// The columns that a valid `ALTER` adds.
    pub fn added_columns(&self) -> Vec<String> {
        let start = self.name_at().map_or(0, |at| at + 1);
        let definition = |clause: &[Token]| {
            let skipped = if clause.get(1)?.is("COLUMN") { 2 } else { 1 };
            Some(self.text[clause.get(skipped)?.span().start..clause.last()?.span().end].to_owned())
        };
        let clauses = self.tokens.get(start..self.tokens.len().saturating_sub(1));
        items(clauses.unwrap_or_default()).into_iter().filter_map(definition).collect()
    }

    /// Takes out `OR REPLACE` and `IF NOT EXISTS`, which mean nothing in a resource.
    pub fn make_unconditional(&mut self) {
        if let Some(at) = self.kind_at().filter(|&at| self.after(at + 1, "IF NOT EXISTS").is_some())
        {
            self.remove(at + 1..at + 4);
        }
        if self.starts("CREATE OR REPLACE") {
            self.remove(1..3);
        }
    }

    pub fn make_replacing(&mut self) {
        self.insert_after(0, " OR REPLACE");
    }

    /// The position after `phrase`, if that is at `at`.
    fn after(&self, at: usize, phrase: &str) -> Option<usize> {
        phrase.split(' ').try_fold(at, |at, word| self.tokens.get(at)?.is(word).then_some(at + 1))
    }

    /// Where STREAM, TABLE, TYPE, CONNECTOR or INTO is.
    fn kind_at(&self) -> Option<usize> {
        let verbs = ["CREATE OR REPLACE", "CREATE", "ALTER", "DROP", "INSERT"];
        let at = verbs.iter().find_map(|verb| self.after(0, verb))?;
        let at = self.after(at, "SOURCE").or(self.after(at, "SINK")).unwrap_or(at);
        (at < self.tokens.len()).then_some(at)
    }

    fn name_at(&self) -> Option<usize> {
        let at = self.kind_at()? + 1;
        let at = self.after(at, "IF NOT EXISTS").or(self.after(at, "IF EXISTS")).unwrap_or(at);
        matches!(self.tokens.get(at)?.kind, TokenKind::Word | TokenKind::Quoted).then_some(at)
    }

    /// The tokens inside the parentheses that open at `at`.
    fn enclosed(&self, at: usize) -> Option<Range<usize>> {
        let (start, mut depth) = (self.after(at, "(")?, 1);
        let length = self.tokens[start..].iter().position(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0
        })?;
        Some(start..start + length)
    }

    fn columns(&self) -> Option<Range<usize>> {
        self.enclosed(self.name_at()? + 1)
    }

    fn after_columns(&self) -> Option<usize> {
        Some(self.columns().map(|list| list.end).or(self.name_at())? + 1)
    }

    fn properties(&self) -> Option<Range<usize>> {
        self.enclosed(self.after(self.after_columns()?, "WITH")?)
    }

    fn property_at(&self, name: &str) -> Option<usize> {
        let list = self.properties()?;
        (list.start..list.end.saturating_sub(2)).find(|&at| {
            self.tokens[at].text.eq_ignore_ascii_case(name) && self.tokens[at + 1].is("=")
        })
    }

    fn gap_after(&self, at: usize) -> &str {
        let next = self.tokens.get(at + 1).map_or(self.text.len(), |next| next.span().start);
        &self.text[self.tokens[at].span().end..next]
    }

    /// Removes tokens, and the space after each, but no comment.
    fn remove(&mut self, range: Range<usize>) {
        let gaps = range.clone().map(|at| self.gap_after(at));
        let comments: String = gaps.filter(|gap| !gap.trim().is_empty()).collect();
        let end = self.tokens[range.end - 1].span().end + self.gap_after(range.end - 1).len();
        self.replace(self.tokens[range.start].span().start..end, &comments);
    }

    fn insert_after(&mut self, at: usize, text: &str) {
        let end = self.tokens[at].span().end;
        self.replace(end..end, text);
    }

    fn replace(&mut self, bytes: Range<usize>, text: &str) {
        self.text.replace_range(bytes, text);
        self.tokens = tokens(&self.text);
    }
}

/// Parts a list at the commas that are inside no type.
fn items(list: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0;
    let items = list.split(move |token| {
        depth +=
            i32::from(token.is("(") || token.is("<")) - i32::from(token.is(")") || token.is(">"));
        depth == 0 && token.is(",")
    });
    items.filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, edit: impl Fn(&mut Sql)) -> String {
        let mut sql = Sql::new(text.to_owned());
        edit(&mut sql);
        sql.text
    }

    #[test]
    fn a_property_is_set_or_removed_wherever_it_stands() {
        for (before, set, removed) in [
            ("s AS x;", "s WITH (P='a''b') AS x;", "s AS x;"),
            ("s WITH (p=1) AS x;", "s WITH (p='a''b') AS x;", "s AS x;"),
            (
                "s (p INT) WITH (q='p');",
                "s (p INT) WITH (q='p', P='a''b');",
                "s (p INT) WITH (q='p');",
            ),
            ("s WITH (q=1, 'p'=2);", "s WITH (q=1, 'p'='a''b');", "s WITH (q=1);"),
            ("s WITH (p=2, /*c*/ q=1);", "s WITH (p='a''b', /*c*/ q=1);", "s WITH ( /*c*/ q=1);"),
        ] {
            let whole = |rest| format!("CREATE STREAM {rest}");
            assert_eq!(edited(&whole(before), |sql| sql.set_property("P", "a'b")), whole(set));
            assert_eq!(edited(&whole(before), |sql| sql.remove_property("P")), whole(removed));
        }
    }

    #[test]
    fn columns_are_added_around_those_written_and_their_comments() {
        let add = |sql: &mut Sql| sql.add_columns(&["K".into()], &["V".into()]);
        assert_eq!(
            edited("CREATE TABLE t WITH (a=1);", add),
            "CREATE TABLE t (\n  K,\n  V\n) WITH (a=1);"
        );
        assert_eq!(
            edited("CREATE TABLE t (\n  h -- c\n);", add),
            "CREATE TABLE t (\n  K,\n  h,\n  V -- c\n);"
        );
    }
}
