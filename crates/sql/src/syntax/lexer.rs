//! Cuts text into tokens, and puts the values of variables in their places.

use std::ops::Range;

use logos::Logos;
use weir_types::limits;

use super::Variables;
use crate::error::{Result, Span};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{feff}]+")]
pub enum Kind {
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
    /// A comment that is written `/*+ BROADCAST(…) */`.
    Hint,
    /// A character that SQL has no use for, or a quote or comment that never ends.
    Unreadable,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Words and variables in upper case; strings and quoted names without their quotes.
    pub text: String,
    pub(crate) span: Span,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text == text
    }

    /// Its bytes in the SQL.
    pub fn span(&self) -> Range<usize> {
        self.span.start..self.span.end
    }

    /// How it is written.
    fn spelling(&self) -> String {
        match self.kind {
            Kind::String => format!("'{}'", self.text.replace('\'', "''")),
            Kind::Quoted => format!("`{}`", self.text.replace('`', "``")),
            _ => self.text.clone(),
        }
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

/// The tokens of any text, without its comments.
pub fn tokens(sql: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut lexer = Kind::lexer(sql);
    while let Some(kind) = lexer.next() {
        if kind.is_err() && lexer.slice().starts_with(['\'', '`', '"', '/']) {
            lexer.bump(lexer.remainder().len());
        }
        let (raw, Range { start, end }) = (lexer.slice(), lexer.span());
        let kind = match kind.unwrap_or(Kind::Unreadable) {
            Kind::Comment if is_hint(raw) => Kind::Hint,
            Kind::Comment => continue,
            kind => kind,
        };
        let text = match kind {
            Kind::Word => raw.to_ascii_uppercase(),
            Kind::Variable => raw[2..raw.len() - 1].to_ascii_uppercase(),
            Kind::Quoted | Kind::String => {
                let quote = &raw[..1];
                raw[1..raw.len() - 1].replace(&quote.repeat(2), quote)
            }
            _ => raw.to_owned(),
        };
        tokens.push(Token { kind, text, span: Span { start, end } });
    }
    tokens
}

/// Other engines' hints stay comments.
fn is_hint(comment: &str) -> bool {
    comment.starts_with("/*+") && comment.to_ascii_uppercase().contains("BROADCAST")
}

/// The tokens of a hint, between its `/*+` and its `*/`.
pub(super) fn inside(hint: &Token) -> Vec<Token> {
    let offset = hint.span.start + "/*+".len();
    let moved = |token: Token| {
        let span = Span { start: token.span.start + offset, end: token.span.end + offset };
        Token { span, ..token }
    };
    tokens(&hint.text["/*+".len()..hint.text.len() - "*/".len()]).into_iter().map(moved).collect()
}

pub(super) fn lex(sql: &str) -> Result<Vec<Token>> {
    let tokens = tokens(sql);
    match tokens.iter().find(|token| token.kind == Kind::Unreadable) {
        Some(token) => Err(unreadable(sql, token.span.start)),
        None => Ok(tokens),
    }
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

/// The text of `tokens` in `sql`, with the variables' values and nothing else changed.
pub(super) fn rewrite(sql: &str, tokens: &[Token], variables: &Variables) -> Result<String> {
    let (mut text, mut room) = (String::new(), Room::default());
    let mut copied = tokens.first().map_or(0, |first| first.span.start);
    for token in tokens {
        text += &sql[copied..token.span.start];
        copied = token.span.end;
        let filled = substitute(std::slice::from_ref(token), variables, &mut room)?;
        if token.kind != Kind::Variable && filled.iter().all(|it| it.text == token.text) {
            text += &sql[token.span()];
            continue;
        }
        // Touching its neighbour, a value could become part of a name, a string or a comment.
        let gap = |beside: Option<char>| match beside {
            Some(c) if !c.is_whitespace() && !"(),;=".contains(c) => " ",
            _ => "",
        };
        text += gap(text.chars().next_back());
        text.extend(filled.iter().map(Token::spelling));
        text += gap(sql[copied..].chars().next());
    }
    Ok(text)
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
