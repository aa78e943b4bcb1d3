//! Text to syntax trees.

pub(crate) mod ast;
mod call;
mod cursor;
mod expr;
mod lexer;
pub(crate) mod literal;
mod query;
mod select;
mod statement;
mod template;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use weir_types::limits;

use self::ast::{Body, Command};
use self::cursor::Parser;
pub(crate) use self::lexer::Room;
pub use self::lexer::{Kind, Token, tokens};
pub use self::template::{Constant, Template};
pub(crate) use self::types::SCALARS;
use crate::error::{Result, Span};

/// The values that `DEFINE` gave, by upper-case name.
pub(crate) type Variables = BTreeMap<String, String>;

/// One statement of a script.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) sql: Arc<str>,
    pub(crate) span: Span,
    tokens: Arc<[Token]>,
    /// As the script's own variables make it. `None` if it needs one of the session's.
    command: Option<Arc<Command>>,
}

/// Splits a script into statements, and parses each.
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    let sql = checked(sql)?;
    statements(&sql).map_err(|error| error.within(&sql))
}

/// Parses a list of columns, as it stands between the parentheses of `CREATE STREAM`.
pub(crate) fn columns(sql: &Arc<str>) -> Result<Vec<ast::ColumnDefinition>> {
    let tokens = lexer::lex(sql)?;
    Parser::new(&tokens).whole(|parser| parser.separated(Parser::column_definition))
}

/// Reads a name that is written inside a string, as the TIMESTAMP property's is.
pub(crate) fn name_in(text: &str) -> Option<String> {
    match lexer::lex(text).ok()?.as_slice() {
        [Token { kind: Kind::Word | Kind::Quoted, text, .. }] => Some(text.clone()),
        _ => None,
    }
}

/// Reads a duration that is written inside a string, as the WINDOW_SIZE property's is.
pub(crate) fn duration_in(text: &str) -> Option<i64> {
    let tokens = lexer::lex(text).ok()?;
    Parser::new(&tokens).whole(Parser::duration).ok().map(|duration| duration.millis)
}

pub(crate) fn checked(sql: &str) -> Result<Arc<str>> {
    if sql.len() > limits::SQL_BYTES {
        let limit = limits::SQL_BYTES >> 10;
        return Err(Span::default()
            .invalid(format!("the SQL is {} bytes long, past the limit of {limit} KiB", sql.len()))
            .fix("split it into several scripts"));
    }
    Ok(sql.into())
}

fn statements(sql: &Arc<str>) -> Result<Vec<Statement>> {
    let (mut variables, mut room) = (Variables::new(), Room::default());
    let mut statements = Vec::new();
    for tokens in lexer::lex(sql)?.split_inclusive(|token| token.is(";")) {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else { continue };
        if first.is(";") {
            continue;
        }
        let undefined =
            |token: &Token| token.kind == Kind::Variable && !variables.contains_key(&token.text);
        let command = match tokens.iter().any(undefined) {
            true => None,
            false => Some(Arc::new(command(tokens, &variables, &mut room)?)),
        };
        if let Some(Command::Define { name, value: Some(value) }) = command.as_deref() {
            variables.insert(name.text.to_uppercase(), value.clone());
        }
        let span = first.span.to(last.span);
        statements.push(Statement { sql: sql.clone(), span, tokens: tokens.into(), command });
    }
    Ok(statements)
}

fn command(tokens: &[Token], variables: &Variables, room: &mut Room) -> Result<Command> {
    Parser::new(&lexer::substitute(tokens, variables, room)?).whole(Parser::command)
}

impl Statement {
    /// Its bytes in the script, with its semicolon.
    pub fn span(&self) -> Range<usize> {
        self.span.start..self.span.end
    }

    pub fn text(&self) -> &str {
        &self.sql[self.span()]
    }

    /// The stream or table that it creates.
    pub fn defines(&self) -> Option<&str> {
        self.created().map(|name| name.text.as_str())
    }

    /// The streams and tables that must exist before it: its sources, and an INSERT's target.
    pub fn reads(&self) -> Vec<&str> {
        self.needs().into_iter().map(|name| name.text.as_str()).collect()
    }

    /// Whether it is a pull or push query.
    pub fn is_select(&self) -> bool {
        Parser::new(&self.tokens).sees_query()
    }

    /// Whether it changes the catalog, or the queries that run.
    pub fn is_definition(&self) -> bool {
        let Some(first) = self.tokens.first() else { return false };
        ["CREATE", "DROP", "ALTER", "TERMINATE"].iter().any(|word| first.is(word))
            || first.is("INSERT") && self.tokens.iter().any(|token| token.is("SELECT"))
    }

    /// Its text, with the values of `variables` in their places.
    pub(crate) fn substituted(&self, variables: &Variables) -> Result<String> {
        lexer::rewrite(&self.sql, &self.tokens, variables)
    }

    pub(crate) fn created(&self) -> Option<&ast::Name> {
        match self.command.as_deref()? {
            Command::Create(create) => Some(&create.name),
            _ => None,
        }
    }

    pub(crate) fn needs(&self) -> Vec<&ast::Name> {
        let (target, select) = match self.command.as_deref() {
            Some(Command::Create(ast::Create { body: Body::Select(select), .. }))
            | Some(Command::Select(select)) => (None, Some(select)),
            Some(Command::Insert { target, select, .. }) => (Some(target), Some(select)),
            Some(Command::InsertValues { target, .. }) => (Some(target), None),
            _ => (None, None),
        };
        target.into_iter().chain(select.into_iter().flat_map(|select| select.reads())).collect()
    }

    /// What it says, given the session's variables.
    pub(crate) fn command(&self, variables: &Variables) -> Result<Arc<Command>> {
        match &self.command {
            Some(command) if !self.text().contains("${") => Ok(command.clone()),
            _ => command(&self.tokens, variables, &mut Room::default()).map(Arc::new),
        }
    }
}
