//! The parser's place in a statement's tokens, and the steps that every rule is made of.

use std::sync::Arc;

use weir_types::limits;

use super::ast::{Name, Select};
use super::lexer::{Kind, Token};
use crate::error::{Error, ErrorKind, Result, Span};

/// Words that are names only in quotes. Every other keyword is one only where it is expected.
const RESERVED: [&str; 33] = [
    "AND", "AS", "BETWEEN", "BY", "CASE", "CAST", "CREATE", "DISTINCT", "ELSE", "END", "FALSE",
    "FROM", "FULL", "GROUP", "HAVING", "IN", "INNER", "IS", "JOIN", "LEFT", "LIKE", "LIMIT", "NOT",
    "NULL", "ON", "OR", "RIGHT", "SELECT", "THEN", "TRUE", "WHEN", "WHERE", "WITH",
];

/// The longest name. A join repeats an alias in the name of each column.
const NAME_BYTES: usize = 255;

pub(super) struct Parser<'a> {
    tokens: &'a [Token],
    at: usize,
    depth: usize,
    /// The keywords that were looked for at this place, for an error's suggestion.
    tried: Vec<&'static str>,
    /// The queries of WITH that can be named here, from the outermost.
    pub named: Vec<(Name, Arc<Select>)>,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self { tokens, at: 0, depth: 0, tried: Vec::new(), named: Vec::new() }
    }

    /// Applies a rule that must take every token but a final semicolon.
    pub fn whole<T>(mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = rule(&mut self)?;
        match self.is_done() {
            true => Ok(result),
            false => Err(self.expected("the end of the statement")),
        }
    }

    pub fn is_done(&self) -> bool {
        self.peek().is_none_or(|token| token.is(";"))
    }

    pub fn rest(&self) -> &'a [Token] {
        &self.tokens[self.at..]
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.rest().first()
    }

    pub fn skip(&mut self, tokens: usize) {
        self.at += tokens;
        self.tried.clear();
    }

    /// The next token's span, or the empty span after the last.
    pub fn here(&self) -> Span {
        let end = self.tokens.last().map_or(0, |token| token.span.end);
        self.peek().map_or(Span { start: end, end }, |token| token.span)
    }

    /// From `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        self.tokens[..self.at].last().map_or(start, |last| start.to(last.span))
    }

    /// Whether these keywords and symbols, separated by spaces, come next.
    pub fn sees(&self, phrase: &str) -> bool {
        let mut tokens = self.rest().iter();
        phrase.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
    }

    pub fn eat(&mut self, phrase: &'static str) -> bool {
        let seen = self.sees(phrase);
        match seen {
            true => self.skip(phrase.split(' ').count()),
            false => self.tried.push(phrase),
        }
        seen
    }

    /// Takes the first of these phrases that comes next, and gives what it means.
    pub fn choose<T: Clone>(&mut self, choices: &[(&'static str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| meaning.clone())
    }

    pub fn expect(&mut self, phrase: &'static str) -> Result<()> {
        match self.eat(phrase) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{phrase}`"))),
        }
    }

    /// Applies `rule` if `phrase` comes next.
    pub fn after<T>(
        &mut self,
        phrase: &'static str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    pub fn take(&mut self, kind: Kind) -> Option<&'a Token> {
        self.peek().filter(|token| token.kind == kind).inspect(|_| self.skip(1))
    }

    pub fn string(&mut self) -> Result<Name> {
        let token = self.take(Kind::String).ok_or_else(|| self.expected("a string in quotes"))?;
        Ok(Name { text: token.text.clone(), span: token.span })
    }

    pub fn whole_number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let number = self.peek().filter(|token| token.kind == Kind::Number);
        let number = number.and_then(|token| token.text.parse().ok());
        number.inspect(|_| self.skip(1)).ok_or_else(|| self.expected("a whole number"))
    }

    pub fn sees_name(&self) -> bool {
        self.peek().is_some_and(|token| match token.kind {
            Kind::Word => !RESERVED.contains(&token.text.as_str()),
            kind => kind == Kind::Quoted && !token.text.is_empty(),
        })
    }

    /// `what` says what the name is of.
    pub fn name(&mut self, what: &str) -> Result<Name> {
        match self.peek() {
            Some(token) if self.sees_name() && token.text.len() > NAME_BYTES => Err(token
                .span
                .invalid(format!("this name is past the limit of {NAME_BYTES} bytes"))),
            Some(token) if self.sees_name() => {
                self.skip(1);
                Ok(Name { text: token.text.clone(), span: token.span })
            }
            Some(Token { kind: Kind::Word, text, .. }) => Err(self
                .expected(what)
                .fix(format!("{text} is a reserved word; as a name, it needs backquotes"))),
            _ => Err(self.expected(what)),
        }
    }

    /// One or more, with commas between.
    pub fn separated<T>(&mut self, rule: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![rule(self)?];
        while self.eat(",") {
            all.push(rule(self)?);
        }
        Ok(all)
    }

    /// Any number, with commas between, and then `close`.
    pub fn until<T>(
        &mut self,
        close: &'static str,
        rule: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let all = if self.sees(close) { Vec::new() } else { self.separated(rule)? };
        match self.eat(close) {
            true => Ok(all),
            false => Err(self.expected(&format!("`,` or `{close}`"))),
        }
    }

    /// Applies a rule that may come back to itself.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > limits::NESTING {
            return Err(self.here().too_deep());
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            None => "the end of the statement".to_owned(),
            Some(Token { kind: Kind::String, .. }) => "a string".to_owned(),
            Some(token) => format!("`{}`", token.text),
        };
        let error = self.here().syntax(format!("expected {what}, found {found}"));
        match self.peek() {
            Some(token) if token.is("CREATE") => error.fix("end the statement before it with `;`"),
            Some(Token { kind: Kind::Hint, .. }) => error.fix("put one hint right after SELECT"),
            Some(Token { kind: Kind::Word, text, .. }) => {
                let firsts = self.tried.iter().filter_map(|phrase| phrase.split(' ').next());
                match self.tried.iter().find(|phrase| phrase.starts_with(&format!("{text} "))) {
                    Some(phrase) => error.fix(format!("did you mean `{phrase}`?")),
                    None => error.suggest(text, firsts),
                }
            }
            _ => error,
        }
    }

    pub fn not_implemented(&self, what: &str, fix: &str) -> Error {
        self.here().error(ErrorKind::NotImplemented, format!("{what} not implemented")).fix(fix)
    }
}
