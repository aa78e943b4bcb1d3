//! Reads a case file: JSON that may have comments.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::Case;

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of `tests`")]
pub struct File {
    /// For each case that names none of its own.
    #[serde(default)]
    resources: Vec<PathBuf>,
    tests: Vec<Case>,
}

impl File {
    pub fn into_cases(mut self) -> Vec<Case> {
        for case in self.tests.iter_mut().filter(|case| case.resources.is_empty()) {
            case.resources.clone_from(&self.resources);
        }
        self.tests
    }
}

/// The cases of a file. An error has the line and column.
pub fn parse(text: &str) -> serde_json::Result<Vec<Case>> {
    serde_json::from_str(&blank_comments(text)).map(File::into_cases)
}

/// Replaces comments by spaces, so that all else keeps its line and column.
fn blank_comments(text: &str) -> String {
    static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/"#).expect("a valid pattern")
    });
    let blank = |found: &Captures<'_>| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        comment => comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
    };
    STRING_OR_COMMENT.replace_all(text, blank).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_unknown_fields_are_ignored_but_strings_are_kept() {
        let text = r#"{"tests": [ // it's "one"
            {"name": "a // b /* c */ \" //", /* two
            lines */ "statments": 1}]}"#;
        assert_eq!(parse(text).unwrap()[0].name, r#"a // b /* c */ " //"#);
    }

    #[test]
    fn a_record_without_a_value_is_refused_at_its_line() {
        let text = "/*\n*/{\"tests\": [{\"name\": \"a\",\n\"inputs\": [{\"topic\": \"t\"}]}]}";
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains("`value`") && error.contains("line 3"), "{error}");
    }
}
