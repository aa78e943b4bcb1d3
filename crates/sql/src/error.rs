//! Errors that say what is wrong with a statement, where, and what to do.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use miette::{Diagnostic, LabeledSpan, SourceCode};
use weir_types::limits;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Displays as `line 1:8: what is wrong; what to do`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    span: Span,
    /// The text that `span` is in. It is filled in where an error leaves the crate.
    sql: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    /// The statement parses, and breaks a rule.
    Invalid,
    /// It names a stream or table that the catalog does not have.
    MissingSource(String),
    /// It calls a function that Weir does not have.
    UnknownFunction(String),
    /// Schema Registry did not answer; the same statement may succeed later.
    Unavailable,
    NotImplemented,
}

/// A range of bytes in the SQL text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn error(self, kind: ErrorKind, message: impl fmt::Display) -> Error {
        let message = message.to_string();
        Error(Box::new(Details { kind, message, help: None, span: self, sql: "".into() }))
    }

    pub fn invalid(self, message: impl fmt::Display) -> Error {
        self.error(ErrorKind::Invalid, message)
    }

    pub fn syntax(self, message: impl fmt::Display) -> Error {
        self.error(ErrorKind::Syntax, message)
    }

    pub fn too_deep(self) -> Error {
        self.invalid(format!("this is nested past the limit of {} levels", limits::NESTING))
            .fix("work out a part of it in a query of its own")
    }
}

impl Error {
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// What is wrong and what to do, without the position.
    pub fn message(&self) -> String {
        self.0.help.iter().fold(self.0.message.clone(), |text, help| format!("{text}; {help}"))
    }

    /// The bytes of the SQL text that are at fault.
    pub fn span(&self) -> Range<usize> {
        self.0.span.start..self.0.span.end
    }

    /// The line and the column, in characters, where the span starts. Both count from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = self.0.sql.get(..self.0.span.start).unwrap_or_default();
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    pub(crate) fn fix(mut self, help: impl fmt::Display) -> Self {
        self.0.help = Some(help.to_string());
        self
    }

    /// Offers the candidate that `name` is most likely a misspelling of, if there is one.
    pub(crate) fn suggest<S: AsRef<str>>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        /// Measuring a distance takes quadratic time, and nobody misspells a name this long.
        const LONGEST: usize = 128;
        let letters = |name: &str| name.to_uppercase().chars().take(LONGEST).collect::<String>();
        let wanted = letters(name);
        let nearest = candidates
            .into_iter()
            .map(|candidate| {
                (strsim::osa_distance(&wanted, &letters(candidate.as_ref())), candidate)
            })
            .filter(|(distance, _)| *distance <= (wanted.len() + 1) / 3)
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((0, candidate)) if candidate.as_ref() != name => self.fix(format_args!(
                "did you mean `{}`? Only a name in backquotes keeps its case",
                candidate.as_ref()
            )),
            Some((_, candidate)) => {
                self.fix(format_args!("did you mean `{}`?", candidate.as_ref()))
            }
            None => self,
        }
    }

    pub(crate) fn within(mut self, sql: &Arc<str>) -> Self {
        self.0.sql = sql.clone();
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "line {line}:{column}: {}", self.message())
    }
}

impl std::error::Error for Error {}

impl Diagnostic for Error {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.0.sql)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new([LabeledSpan::underline(self.span())].into_iter()))
    }
}
