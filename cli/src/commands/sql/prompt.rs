//! Reads statements from the terminal, with history and completion.

use std::collections::BTreeSet;
use std::{fmt, io};

use anyhow::Result;
use dialoguer::theme::Theme;
use dialoguer::{BasicHistory, Completion, Input};

const KEYWORDS: &str = "BETWEEN CHANGES CREATE DEFINE DESCRIBE DROP EMIT EXPLAIN FINAL FROM FUNCTIONS \
    GRACE GROUP HAVING HOPPING INSERT JOIN LIMIT PARTITION PERIOD QUERIES ROWTIME SELECT SESSION SHOW \
    STREAM STREAMS TABLE TABLES TERMINATE TOPICS TUMBLING VALUES WHERE WINDOW WINDOWEND WINDOWSTART WITHIN";

#[derive(Default)]
pub struct Prompt {
    history: BasicHistory,
    words: Words,
}

#[derive(Default)]
struct Words(BTreeSet<String>);

/// Shows a prompt with nothing added.
struct Bare;

impl Prompt {
    pub fn learn(&mut self, names: Vec<String>) {
        self.words.0.extend(KEYWORDS.split_whitespace().map(str::to_owned).chain(names));
    }

    /// Lines up to one that ends in a semicolon, or None when the user is done.
    /// Ctrl-C forgets the lines so far.
    pub fn statements(&mut self) -> Result<Option<String>> {
        let mut text = String::new();
        while !text.trim_end().ends_with(';') {
            let line = Input::<String>::with_theme(&Bare)
                .with_prompt(if text.is_empty() { "weir> " } else { "  ... " })
                .allow_empty(true)
                .history_with(&mut self.history)
                .completion_with(&self.words)
                .interact_text();
            match line {
                Ok(line) if text.is_empty() && is_exit(&line) => return Ok(None),
                Ok(line) if line.trim().is_empty() && text.is_empty() => {}
                Ok(line) => text = text + &line + "\n",
                Err(dialoguer::Error::IO(error)) if error.kind() == io::ErrorKind::Interrupted => {
                    io::Write::write_all(&mut io::stderr(), b"\n")?;
                    text.clear();
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Some(text))
    }
}

fn is_exit(line: &str) -> bool {
    matches!(line.trim().trim_end_matches(';').to_lowercase().as_str(), "exit" | "quit")
}

/// Extends the last word as far as all the names that it begins agree.
impl Completion for Words {
    fn get(&self, line: &str) -> Option<String> {
        let before = line.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let begun = Some(line[before.len()..].to_uppercase()).filter(|it| !it.is_empty())?;
        let mut matches = self.0.range(begun.clone()..).take_while(|word| word.starts_with(&begun));
        let first = matches.next()?;
        let last = matches.last().unwrap_or(first);
        let shared = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a);
        Some(before.chars().chain(shared).collect())
    }
}

impl Theme for Bare {
    fn format_input_prompt(
        &self,
        f: &mut dyn fmt::Write,
        prompt: &str,
        _: Option<&str>,
    ) -> fmt::Result {
        f.write_str(prompt)
    }

    fn format_input_prompt_selection(
        &self,
        f: &mut dyn fmt::Write,
        prompt: &str,
        line: &str,
    ) -> fmt::Result {
        write!(f, "{prompt}{line}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_completed_as_far_as_it_is_certain() {
        let mut prompt = Prompt::default();
        prompt.learn(vec!["ORDERS".into(), "ORDER_LINES".into()]);
        let completed =
            ["sel", "x FROM (or", "order_", "zz", "a "].map(|line| prompt.words.get(line));
        assert_eq!(
            completed.each_ref().map(Option::as_deref),
            [Some("SELECT"), Some("x FROM (ORDER"), Some("ORDER_LINES"), None, None]
        );
    }
}
