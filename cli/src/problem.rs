//! Something wrong in a user's file, with its place.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::text::Text;

/// The most characters of a line that are shown on each side of a fault.
const CONTEXT: usize = 80;

/// Bytes of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: Arc<Text>,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

/// Every problem that a command found. There is at least one.
#[derive(Debug)]
pub struct Problems(pub Vec<Problem>);

impl Place {
    pub fn new(file: &Arc<Text>, span: Range<usize>) -> Self {
        Self { file: file.clone(), span }
    }

    pub fn problem(&self, message: impl fmt::Display) -> Problem {
        Problem { place: self.clone(), message: message.to_string() }
    }

    /// The line and the column, in characters, where it starts. Both count from 1.
    pub fn position(&self) -> (usize, usize) {
        self.file.position(self.span.start)
    }

    /// Its first line, and a mark under it.
    fn excerpt(&self) -> (String, String) {
        let content = &self.file.content;
        let (before, rest) = content.split_at(content.floor_char_boundary(self.span.start));
        let visible = |c| if char::is_control(c) { ' ' } else { c };
        let before: Vec<_> =
            before.chars().rev().take_while(|&c| c != '\n').take(CONTEXT).collect();
        let before: String = before.into_iter().rev().map(visible).collect();
        let rest: String =
            rest.chars().take_while(|&c| c != '\n').take(CONTEXT).map(visible).collect();
        let marked = rest[..rest.floor_char_boundary(self.span.len())].trim_end();
        let mark = " ".repeat(before.width()) + &"^".repeat(marked.width().max(1));
        (before + rest.trim_end(), mark)
    }
}

impl Problem {
    pub fn to_json(&self) -> Value {
        let (line, column) = self.place.position();
        json!({"file": self.place.file.name, "line": line, "column": column, "message": self.message})
    }
}

impl Problems {
    pub fn check(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.file.name)
    }
}

/// The first line has the form that editors and CI systems link to its place.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, mark) = self.place.excerpt();
        write!(f, "{}: {}\n  | {line}\n  | {mark}", self.place, self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}
