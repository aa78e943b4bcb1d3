//! Finds the constants by which queries for one key after another differ, without parsing.

use std::borrow::Cow;

use logos::Logos;

use super::Kind;

/// A query, apart from each string or integer that follows `=` in its WHERE clause and ends a test.
///
/// Queries with equal texts have the same tokens but for those constants, which are of the same kinds.
#[derive(Debug, PartialEq, Eq)]
pub struct Template<'a> {
    pub text: String,
    pub constants: Vec<Constant<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Constant<'a> {
    String(Cow<'a, str>),
    Integer(i64),
}

impl<'a> Template<'a> {
    /// `None` if the text cannot be read, or if its meaning may depend on variables.
    pub fn of(sql: &'a str) -> Option<Self> {
        if sql.contains('$') {
            return None;
        }
        let (mut text, mut constants) = (String::with_capacity(sql.len()), Vec::new());
        let (mut lexer, mut copied, mut is_in_filter) = (Kind::lexer(sql), 0, false);
        while let Some(kind) = lexer.next() {
            kind.ok()?;
            is_in_filter |= lexer.slice().eq_ignore_ascii_case("WHERE");
            if is_in_filter
                && lexer.slice() == "="
                && let Some((constant, rest)) = constant(lexer.clone())
            {
                text += &sql[copied..lexer.span().end];
                text += if matches!(constant, Constant::String(_)) { " '' " } else { " 0 " };
                constants.push(constant);
                (copied, lexer) = (rest.span().end, rest);
            }
        }
        text += &sql[copied..];
        Some(Self { text, constants })
    }
}

type Lexer<'a> = logos::Lexer<'a, Kind>;

/// The constant that comes next, unless it is only a part of an operand, and the lexer after it.
fn constant(mut lexer: Lexer<'_>) -> Option<(Constant<'_>, Lexer<'_>)> {
    let (kind, start) = (lexer.next()?.ok()?, lexer.span().start);
    if lexer.slice() == "-" {
        lexer.next()?.ok()?;
    }
    let written = &lexer.source()[start..lexer.span().end];
    let constant = match kind {
        Kind::String => Constant::String(match &written[1..written.len() - 1] {
            inside if inside.contains('\'') => inside.replace("''", "'").into(),
            inside => inside.into(),
        }),
        _ => Constant::Integer(written.parse().ok()?),
    };
    let mut after = lexer.clone();
    let ends_test = after.next().is_none()
        || [";", "AND", "LIMIT"].iter().any(|end| after.slice().eq_ignore_ascii_case(end));
    ends_test.then_some((constant, lexer))
}
