//! The LIKE operator.

use memchr::memmem::Finder;
use weir_types::Value;

use super::operator::operand;
use crate::EvalError;
use crate::call::{Cached, Compile};
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar(
            "LIKE",
            "Whether the whole text fits a pattern, in which `%` stands for any characters and `_` \
             for one. The character after `escape` stands for itself.",
        )
        .cached(
            "text STRING, pattern STRING, [escape STRING] -> BOOLEAN",
            |call, last: &Cached<Like>| {
                let (text, pattern) = (operand(call.text(0))?, operand(call.text(1))?);
                let escape = call.text(2).ok().and_then(|escape| escape.chars().next());
                last.with(pattern, |like| {
                    if like.escape != escape {
                        *like = Like::new(pattern, escape);
                    }
                    Ok(Value::Boolean(like.matches(text).is_some()))
                })
            },
        )
        .example("'spillway' LIKE '%ill_a%'", "true")
        .example("'spillway' LIKE 'spill'", "false")
        .example("'50%' LIKE '__!%' ESCAPE '!'", "true");
}

struct Like {
    escape: Option<char>,
    /// What stands before, between and after the `%` signs.
    runs: Vec<Run>,
}

/// A stretch of the pattern that has a fixed length.
struct Run {
    /// `None` fits any character.
    characters: Vec<Option<char>>,
    /// Finds the characters before the first `None`.
    start: Finder<'static>,
    start_characters: usize,
}

impl Compile for Like {
    fn compile(pattern: &str) -> Result<Self, EvalError> {
        Ok(Self::new(pattern, None))
    }
}

impl Like {
    fn new(pattern: &str, escape: Option<char>) -> Self {
        let (mut runs, mut run, mut characters) = (Vec::new(), Vec::new(), pattern.chars());
        while let Some(character) = characters.next() {
            match character {
                _ if Some(character) == escape => run.push(characters.next().or(escape)),
                '%' => runs.push(Run::new(std::mem::take(&mut run))),
                '_' => run.push(None),
                _ => run.push(Some(character)),
            }
        }
        runs.push(Run::new(run));
        Self { escape, runs }
    }

    /// Each run between the ends takes its earliest match, so nothing is ever tried again.
    fn matches(&self, text: &str) -> Option<()> {
        let (first, others) = self.runs.split_first()?;
        let rest = first.strip(text)?;
        let Some((last, between)) = others.split_last() else {
            return rest.is_empty().then_some(());
        };
        let rest = between.iter().try_fold(rest, |rest, run| run.skip_past(rest))?;
        let mut ending = rest.chars().rev();
        last.characters.iter().rev().all(|&wanted| fits(wanted, ending.next())).then_some(())
    }
}

impl Run {
    fn new(characters: Vec<Option<char>>) -> Self {
        let start: String = characters.iter().map_while(|&character| character).collect();
        let start_characters = start.chars().count();
        Self { characters, start: Finder::new(&start).into_owned(), start_characters }
    }

    /// What follows this run, if the text starts with it.
    fn strip<'t>(&self, text: &'t str) -> Option<&'t str> {
        let start = self.start.needle();
        let mut rest = text.as_bytes().starts_with(start).then(|| text[start.len()..].chars())?;
        let others = &self.characters[self.start_characters..];
        others.iter().all(|&wanted| fits(wanted, rest.next())).then_some(rest.as_str())
    }

    fn skip_past<'t>(&self, mut text: &'t str) -> Option<&'t str> {
        loop {
            text = &text[self.start.find(text.as_bytes())?..];
            if let Some(rest) = self.strip(text) {
                return Some(rest);
            }
            text = &text[text.chars().next()?.len_utf8()..];
        }
    }
}

fn fits(wanted: Option<char>, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}
