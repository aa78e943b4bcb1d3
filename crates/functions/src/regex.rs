//! Java's regular expressions, on an engine that takes linear time wherever the pattern allows.

use std::ops::Range;

use regex::CaptureLocations;

use crate::EvalError;
use crate::call::Compile;

type Result<T> = std::result::Result<T, EvalError>;

/// The steps back that one search may take, in a pattern with look-around or back-references.
const BACKTRACK_LIMIT: usize = 1_000_000;

pub struct Regex {
    source: String,
    engine: Engine,
    /// Java's `$` also matches before a line break that ends the text. That takes look-ahead, so it
    /// is compiled only when such a text comes.
    engine_for_final_break: Option<Engine>,
}

enum Engine {
    Linear(regex::Regex, CaptureLocations),
    Backtracking(fancy_regex::Regex),
}

/// Gives where a group of one match lies, if it took part.
pub type Groups<'g> = dyn Fn(usize) -> Option<Range<usize>> + 'g;

impl Compile for Regex {
    fn compile(source: &str) -> Result<Self> {
        let engine = Engine::new(source, "$")?;
        Ok(Self { source: source.to_owned(), engine, engine_for_final_break: None })
    }
}

impl Regex {
    /// The number of groups, counting the whole match as group 0.
    pub fn groups(&self) -> usize {
        match &self.engine {
            Engine::Linear(regex, _) => regex.captures_len(),
            Engine::Backtracking(regex) => regex.captures_len(),
        }
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Linear(regex, _) => regex.capture_names().position(|n| n == Some(name)),
            Engine::Backtracking(regex) => regex.capture_names().position(|n| n == Some(name)),
        }
    }

    /// Visits matches until `visit` gives false. Without `captures`, it may ask only for group 0.
    /// As in Java, an empty match may follow another directly.
    pub fn each(
        &mut self,
        text: &str,
        captures: bool,
        mut visit: impl FnMut(Range<usize>, &Groups<'_>) -> Result<bool>,
    ) -> Result<()> {
        let engine = match &mut self.engine_for_final_break {
            _ if !text.ends_with(['\n', '\r']) || !self.source.contains('$') => &mut self.engine,
            Some(engine) => engine,
            none => none.insert(Engine::new(&self.source, r"(?:$|(?=\r\n\z|\r\z|(?<!\r)\n\z))")?),
        };
        let mut from = Some(0);
        while let Some(start) = from.take() {
            engine.search(text, start, captures, &mut |groups| {
                let whole = groups(0).unwrap_or_default();
                let step = if whole.is_empty() {
                    text[whole.end..].chars().next().map(char::len_utf8)
                } else {
                    Some(0)
                };
                from = visit(whole.clone(), groups)?
                    .then_some(whole.end)
                    .zip(step)
                    .map(|(end, step)| end + step);
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Engine {
    fn new(source: &str, dollar: &str) -> Result<Self> {
        // The linear engine would take `a*+` for `(a*)+`.
        let (pattern, is_possessive) = translate(source, dollar, r"(?-u:\b)");
        if !is_possessive && let Ok(regex) = regex::RegexBuilder::new(&pattern).crlf(true).build() {
            let locations = regex.capture_locations();
            return Ok(Self::Linear(regex, locations));
        }
        let (pattern, _) = translate(source, dollar, r"\b");
        let regex =
            fancy_regex::RegexBuilder::new(&pattern).backtrack_limit(BACKTRACK_LIMIT).build();
        regex
            .map(Self::Backtracking)
            .map_err(|_| EvalError("the regular expression is malformed or too large"))
    }

    fn search(
        &mut self,
        text: &str,
        start: usize,
        captures: bool,
        found: &mut dyn FnMut(&Groups<'_>) -> Result<()>,
    ) -> Result<()> {
        let outcome = match self {
            Self::Linear(regex, _) if !captures => {
                regex.find_at(text, start).map(|whole| found(&|_| Some(whole.range())))
            }
            Self::Linear(regex, locations) => (regex.captures_read_at(locations, text, start))
                .map(|_| found(&|group| locations.get(group).map(|(start, end)| start..end))),
            Self::Backtracking(regex) => (regex.captures_from_pos(text, start))
                .map_err(|_| {
                    EvalError("the regular expression passed the limit of 1,000,000 steps back")
                })?
                .map(|all| found(&|group| all.get(group).map(|group| group.range()))),
        };
        outcome.unwrap_or(Ok(()))
    }
}

/// Rewrites what Java spells differently, and tells whether there is a possessive quantifier.
fn translate(source: &str, dollar: &str, boundary: &str) -> (String, bool) {
    let (mut out, mut rest) = (String::new(), source);
    let (mut class_depth, mut previous, mut is_possessive) = (0, ' ', false);
    while let Some(character) = take(&mut rest) {
        match character {
            '\\' => escape(&mut rest, class_depth > 0, boundary, &mut out),
            '$' if class_depth == 0 => out.push_str(dollar),
            // These are doubled to subtract classes in Rust, and are plain in Java.
            '-' | '~' if class_depth > 0 && previous == character => out.extend(['\\', character]),
            _ => out.push(character),
        }
        match character {
            '[' => class_depth += 1,
            ']' if class_depth > 0 && previous != '[' => class_depth -= 1,
            '+' if class_depth == 0 => is_possessive |= matches!(previous, '*' | '+' | '?' | '}'),
            _ => {}
        }
        previous = character;
    }
    (out, is_possessive)
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

/// Translates what follows a backslash.
fn escape(rest: &mut &str, in_class: bool, boundary: &str, out: &mut String) {
    let Some(letter) = take(rest) else { return out.push('\\') };
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    let class = |members: &str| format!("[{negation}{members}]");
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    *out += &match letter {
        'd' | 'D' => class("0-9"),
        'w' | 'W' => class("0-9A-Za-z_"),
        's' | 'S' => class(r"\x20\t-\r"),
        'h' | 'H' => class(r"\t\p{Zs}"),
        'v' | 'V' => class(r"\n-\r\x{85}\x{2028}\x{2029}"),
        'R' => r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])".into(),
        'Z' => r"(?=\r?\n?\z)".into(),
        'b' if !in_class => boundary.into(),
        'e' => literal('\x1b'),
        'c' => {
            take(rest).map(|letter| literal(char::from(letter as u8 ^ 0x40))).unwrap_or_default()
        }
        '0' => {
            let digits =
                rest.bytes().take(3).take_while(|digit| (b'0'..b'8').contains(digit)).count();
            let code = u8::from_str_radix(&rest[..digits], 8);
            *rest = &rest[digits..];
            code.map_or("\\0(".into(), |code| literal(code.into()))
        }
        'Q' => {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            *rest = after;
            quoted.chars().map(literal).collect()
        }
        'p' | 'P' if rest.starts_with('{') => {
            let (name, after) = rest[1..].split_once('}').unwrap_or_default();
            *rest = after;
            let posix =
                "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
            if posix.split(' ').any(|known| known == name) {
                class(&format!("[:{}:]", name.to_lowercase()))
            } else {
                let name = ["Is", "java"].iter().find_map(|p| name.strip_prefix(p)).unwrap_or(name);
                format!("\\{letter}{{{name}}}")
            }
        }
        _ if letter.is_ascii_alphanumeric() => format!("\\{letter}"),
        _ => literal(letter),
    };
}
