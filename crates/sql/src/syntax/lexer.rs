//! Cuts text into tokens, and puts the values of variables in their places.

use logos::Logos;
use weir_types::limits;

use super::Variables;
use crate::error::{Result, Span};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{feff}]+")]
pub(super) enum Kind {
    /// It may start with a digit, unless it is a number.
    #[regex(r"[A-Za-z0-9_][A-Za-z0-9_@]*", priority = 1)]
    Word,
    #[token("`", |lexer| close_quote(lexer, '`'))]
    #[token("\"", |lexer| close_quote(lexer, '"'))]
    Quoted,
    #[token("'", |lexer| close_quote(lexer, '\''))]
    String,
    #[regex(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")]
    Number,
    #[regex(r"\$\{[A-Za-z_][A-Za-z0-9_@]*\}")]
    Variable,
    #[regex(r"[-+*/%=<>(),.;\[\]]|<>|!=|<=|>=|->|=>|:=|\|\|")]
    Symbol,
    #[token("--", close_line)]
    #[token("//", close_line)]
    #[token("/*", close_comment)]
    Comment,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    /// Words and variables in upper case; strings and quoted names without their quotes.
    pub text: String,
    pub span: Span,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text == text
    }
}

/// Takes the text up to the closing quote. A doubled quote stands for itself.
fn close_quote(lexer: &mut logos::Lexer<'_, Kind>, quote: char) -> bool {
    while let Some(at) = lexer.remainder().find(quote) {
        lexer.bump(at + 1);
        if !lexer.remainder().starts_with(quote) {
            return true;
        }
        lexer.bump(1);
    }
    false
}

fn close_line(lexer: &mut logos::Lexer<'_, Kind>) {
    lexer.bump(lexer.remainder().find(['\n', '\r']).unwrap_or(lexer.remainder().len()));
}

fn close_comment(lexer: &mut logos::Lexer<'_, Kind>) -> bool {
    lexer.remainder().find("*/").map(|at| lexer.bump(at + 2)).is_some()
}

pub(super) fn lex(sql: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for (kind, range) in Kind::lexer(sql).spanned() {
        let span = Span { start: range.start, end: range.end };
        let kind = kind.map_err(|()| unreadable(sql, span.start))?;
        let raw = &sql[range];
        let text = match kind {
            Kind::Comment => continue,
            Kind::Word => raw.to_ascii_uppercase(),
            Kind::Variable => raw[2..raw.len() - 1].to_ascii_uppercase(),
            Kind::Quoted | Kind::String => {
                let quote = &raw[..1];
                raw[1..raw.len() - 1].replace(&quote.repeat(2), quote)
            }
            Kind::Number | Kind::Symbol => raw.to_owned(),
        };
        tokens.push(Token { kind, text, span });
    }
    Ok(tokens)
}

fn unreadable(sql: &str, start: usize) -> crate::Error {
    let first = sql[start..].chars().next().unwrap_or_default();
    let span = Span { start, end: start + first.len_utf8() };
    match first {
        '\'' => span.syntax("this string never ends").fix("write a quote inside a string as ''"),
        '`' | '"' => span.syntax("this quoted name never ends").fix(format!("add a {first}")),
        '/' => span.syntax("this comment never ends").fix("add */"),
        _ => span
            .syntax(format!("unexpected character {first:?}"))
            .fix("put a string in plain single quotes, and an unusual name in backquotes"),
    }
}

/// Counts the bytes that variables hold, or put in a script.
#[derive(Default)]
pub(crate) struct Room {
    taken: usize,
}

impl Room {
    pub fn take(&mut self, bytes: usize, span: Span) -> Result<()> {
        self.taken += bytes;
        let limit = limits::SQL_BYTES >> 10;
        match self.taken > limits::SQL_BYTES {
            true => {
                Err(span.invalid(format!("the variables' text passes the limit of {limit} KiB")))
            }
            false => Ok(()),
        }
    }
}

/// A variable stands for one name or literal, or for text inside quotes, so that its value can
/// never change the shape of a statement.
pub(super) fn substitute(
    tokens: &[Token],
    variables: &Variables,
    room: &mut Room,
) -> Result<Vec<Token>> {
    let mut value_of = |name: &str, span: Span| {
        let value = variables.get(&name.to_uppercase());
        room.take(value.map_or(0, String::len), span).map(|()| value)
    };
    let mut result = Vec::with_capacity(tokens.len());
    for token in tokens {
        let Token { kind, text, span } = token.clone();
        match kind {
            Kind::Variable => {
                let value = value_of(&text, span)?.ok_or_else(|| {
                    span.invalid(format!("no variable `{text}`"))
                        .fix(format!("give it a value with DEFINE {text} = '…'"))
                        .suggest(&text, variables.keys())
                })?;
                result.extend(single(value, span)?);
            }
            Kind::String | Kind::Quoted => {
                let mut pieces = text.split("${");
                let mut text = pieces.next().unwrap_or_default().to_owned();
                for piece in pieces {
                    let (name, rest) = piece.split_once('}').unwrap_or_default();
                    match value_of(name, span)? {
                        Some(value) => text.extend([value, rest]),
                        None => text.extend(["${", piece]),
                    }
                }
                result.push(Token { kind, text, span });
            }
            _ => result.push(Token { kind, text, span }),
        }
    }
    Ok(result)
}

fn single(value: &str, span: Span) -> Result<Vec<Token>> {
    let tokens = lex(value).unwrap_or_default();
    let is_single = match tokens.as_slice() {
        [only] => !matches!(only.kind, Kind::Symbol | Kind::Variable),
        [sign, number] => sign.is("-") && number.kind == Kind::Number,
        _ => false,
    };
    if !is_single {
        return Err(span
            .invalid("this variable's value is not one name or one literal")
            .fix("to use it as text, put the variable in single quotes"));
    }
    Ok(tokens.into_iter().map(|token| Token { span, ..token }).collect())
}
