//! Reads statements from the terminal, with editing, completion, and a history that is kept.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Editor, Helper, Highlighter, Hinter};

const KEYWORDS: &str = "ADVANCE AND BETWEEN CASE CAST CHANGES CREATE DEFINE DESCRIBE DISTINCT DROP \
    EMIT EXPLAIN EXTENDED FILTER FINAL FROM FUNCTION FUNCTIONS GRACE GROUP HAVING HOPPING INSERT \
    INTO JOIN LEFT LIKE LIMIT NULL NULLS ORDER OVER PARTITION PERIOD PROPERTIES QUALIFY QUERIES \
    ROWTIME ROW_NUMBER SELECT SESSION SHOW SIZE STREAM STREAMS TABLE TABLES TERMINATE TOPICS TTL \
    TUMBLING TYPES UNION VALUES VARIABLES WHERE WINDOW WINDOWEND WINDOWSTART WITH WITHIN";
const HISTORY_ENTRIES: usize = 1000;

pub struct Prompt {
    editor: Editor<Language, FileHistory>,
    /// Absent if it cannot be kept.
    history: Option<PathBuf>,
}

/// What the user typed. Only statements need a semicolon.
pub enum Entry {
    Statements(String),
    Help,
    Exit,
}

/// Knows the words, and where a statement ends.
#[derive(Default, Helper, Highlighter, Hinter)]
struct Language(BTreeSet<String>);

impl Prompt {
    pub fn new() -> Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            // So that results may go to a file.
            .behavior(Behavior::PreferTerm);
        let mut editor = Editor::with_config(config.build())?;
        let state = env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let history = folder.map(|folder| folder.join("weir/history"));
        if let Some(path) = history.as_ref().filter(|path| path.exists()) {
            editor.load_history(path).unwrap_or_else(|error| {
                tracing::warn!("cannot read the history in {}: {error}", path.display());
            });
        }
        Ok(Self { editor, history })
    }

    pub fn learn(&mut self, names: Vec<String>) {
        self.editor.set_helper(Some(Language::new(names)));
    }

    /// Ctrl-C forgets what has been typed, and Ctrl-D exits.
    pub fn read(&mut self) -> Result<Entry> {
        loop {
            match self.editor.readline("weir> ") {
                Ok(text) => {
                    self.remember(&text)?;
                    return Ok(Entry::of(&text));
                }
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(Entry::Exit),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn remember(&mut self, text: &str) -> Result<()> {
        self.editor.add_history_entry(text.trim_end())?;
        let Some(path) = &self.history else { return Ok(()) };
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).map_err(ReadlineError::from);
        if let Err(error) = made.and_then(|()| self.editor.append_history(path)) {
            tracing::warn!("cannot keep the history in {}: {error}", path.display());
            self.history = None;
        }
        Ok(())
    }
}

impl Entry {
    fn of(text: &str) -> Self {
        match text.trim().trim_end_matches(';').to_lowercase().as_str() {
            "exit" | "quit" | "\\q" => Self::Exit,
            "help" | "?" => Self::Help,
            _ => Self::Statements(text.to_owned()),
        }
    }
}

impl Language {
    fn new(names: Vec<String>) -> Self {
        Self(KEYWORDS.split_whitespace().map(str::to_owned).chain(names).collect())
    }

    /// Where the last word of `text` starts, and what it may be, in the case that it is typed in.
    fn endings(&self, text: &str) -> (usize, Vec<String>) {
        let start = text.trim_end_matches(is_in_word).len();
        let (typed, upper) = (&text[start..], text[start..].to_uppercase());
        let spell = |word: &String| match word.chars().all(|c| is_in_word(c) && c.is_ascii()) {
            true if *word == word.to_uppercase() && typed == upper => word.clone(),
            true if *word == word.to_uppercase() => word.to_lowercase(),
            _ => format!("`{}`", word.replace('`', "``")),
        };
        let is_begun =
            |word: &&String| !typed.is_empty() && word.to_uppercase().starts_with(&upper);
        (start, self.0.iter().filter(is_begun).map(spell).collect())
    }
}

/// Whether no statement, string or comment is left open.
fn is_closed(sql: &str) -> bool {
    weir_sql::tokens(sql).last().is_none_or(|token| token.is(";"))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Completer for Language {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.endings(&text[..cursor]))
    }
}

/// Enter starts another line until the statement is closed.
impl Validator for Language {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(match Entry::of(context.input()) {
            Entry::Statements(sql) if !is_closed(&sql) => ValidationResult::Incomplete,
            _ => ValidationResult::Valid(None),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_completed_in_the_case_that_it_is_typed_in() {
        let language =
            Language::new(["ORDERS", "ORDER_LINES", "unitPrice"].map(String::from).into());
        for (text, start, endings) in [
            ("sel", 0, &["select"][..]),
            ("x FROM (OR", 8, &["ORDER", "ORDERS", "ORDER_LINES"]),
            ("o.unit", 2, &["`unitPrice`"]),
            ("a ", 2, &[]),
        ] {
            let found = language.endings(text);
            assert!(found.0 == start && found.1 == endings, "{text}: {found:?}");
        }
    }

    #[test]
    fn a_semicolon_in_a_string_or_a_comment_ends_no_statement() {
        for open in ["SELECT 1", "SELECT 'a;", "SELECT 1 -- a;", "SHOW TABLES; /* a;", "a; b"] {
            assert!(!is_closed(open), "{open}");
        }
        for closed in ["", "-- a", "SELECT\n';'; -- it's done", "SELECT ? ;"] {
            assert!(is_closed(closed), "{closed}");
        }
    }
}
