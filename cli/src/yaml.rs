//! YAML documents that remember where each of their parts is in the file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned, UserMessageFormatter};
use weir_cases::Json;

use crate::problem::{Place, Problem};
use crate::text::Text;

#[derive(Debug)]
pub struct Node {
    pub shape: Shape,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum Shape {
    Scalar(serde_json::Value),
    List(Vec<Node>),
    Map(Vec<(Key, Node)>),
}

#[derive(Debug)]
pub struct Key {
    pub name: String,
    pub span: Range<usize>,
}

pub fn documents(file: &Arc<Text>) -> Result<Vec<Node>, Problem> {
    // The defaults are too small for what `kustomize build` gives for a whole cluster.
    let budget = serde_saphyr::budget! {
        max_documents: 100_000,
        max_nodes: 2_000_000,
        max_events: 8_000_000,
        enforce_alias_anchor_ratio: false,
    };
    // `n`, `y` and `no` are likely values of a record.
    let options =
        serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_multiple_with_options(&file.content, options).map_err(|error| {
        let message = without_position(error.render_with_formatter(&UserMessageFormatter));
        // A syntax error has its offset in characters only.
        let characters = error.location().map_or(0, |it| it.span().offset() as usize);
        let at = file.content.chars().take(characters).map(char::len_utf8).sum();
        match no_break_space(&file.content, at) {
            Some(span) => Place::new(file, span).problem(format_args!(
                "invalid YAML ({message}); this is a no-break space, so type a plain one"
            )),
            None => Place::new(file, at..at).problem(format_args!("invalid YAML: {message}")),
        }
    })
}

/// The first on the line of byte `at` or the line before. Text copied from a web page has them, and
/// they look like the spaces that YAML needs.
fn no_break_space(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text[..at].rmatch_indices('\n').nth(1).map_or(0, |(at, _)| at);
    let end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    let (found, space) = text[start..end].match_indices('\u{a0}').next()?;
    Some(start + found..start + found + space.len())
}

fn span(location: &Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

impl Node {
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.fields().iter().find(|(key, _)| key.name == name).map(|(_, value)| value)
    }

    pub fn fields(&self) -> &[(Key, Node)] {
        if let Shape::Map(fields) = &self.shape { fields } else { &[] }
    }

    pub fn as_str(&self) -> Option<&str> {
        let Shape::Scalar(value) = &self.shape else { return None };
        value.as_str()
    }

    pub fn items(&self) -> &[Node] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(serde_json::Value::Null))
    }

    /// Fractions are taken from `file` as they are spelt, so that they keep their scale.
    pub fn to_json(&self, file: &Text) -> Json {
        match &self.shape {
            Shape::Scalar(value) => (value.is_f64().then(|| file.content.get(self.span.clone())))
                .flatten()
                .and_then(|spelling| Json::number(spelling).ok())
                .unwrap_or_else(|| value.to_string().parse().expect("a scalar is valid JSON")),
            Shape::List(items) => Json::Array(items.iter().map(|it| it.to_json(file)).collect()),
            Shape::Map(fields) => {
                Json::object(fields.iter().map(|(key, value)| (&*key.name, value.to_json(file))))
            }
        }
    }

    pub fn deserialize<T: serde::de::DeserializeOwned>(
        &self,
        file: &Arc<Text>,
    ) -> Result<T, Problem> {
        serde_json::from_str(&self.to_json(file).to_string())
            .map_err(|error| Place::new(file, self.span.clone()).problem(without_position(error)))
    }
}

/// A parser's message, less the line and column that end it.
pub fn without_position(error: impl fmt::Display) -> String {
    let message = error.to_string();
    message.split_once(" at line ").map_or(&*message, |(start, _)| start).to_owned()
}

/// Where the bytes `within` a string's `value` are in the file that spells it at `spelt`.
///
/// Indenting, folding and quoting only add to the characters that are not white space, so those are
/// matched one by one.
pub fn locate(spelt: &Place, value: &str, within: Range<usize>) -> Place {
    let source = &spelt.file.content[spelt.span.start..];
    let has_escapes = source.starts_with('"');
    let quote = source.starts_with(['"', '\'']).into();
    let mut spelling = source.char_indices().skip(quote);
    let mut next = |wanted: char| loop {
        let (at, found) = spelling.next()?;
        if has_escapes && found == '\\' {
            let (_, escape) = spelling.next()?;
            let digits = match escape {
                'x' => 2,
                'u' => 4,
                'U' => 8,
                _ if escape == wanted && !escape.is_alphabetic() => 0,
                _ => continue,
            };
            spelling.by_ref().take(digits).for_each(drop);
            return Some(at..at + 2 + digits);
        } else if found == wanted {
            return Some(at..at + found.len_utf8());
        }
    };
    let mut span = 0..0;
    for (at, character) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        if at >= within.end.max(within.start + 1) {
            break;
        }
        let Some(found) = next(character) else { break };
        span = match at.cmp(&within.start) {
            std::cmp::Ordering::Less => found.end..found.end,
            _ if span.is_empty() => found,
            _ => span.start..found.end,
        };
    }
    Place::new(&spelt.file, spelt.span.start + span.start..spelt.span.start + span.end)
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { shape: value, span: span(&defined) })
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { name: value, span: span(&defined) })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

macro_rules! scalars {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, value: $ty) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(serde_json::Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Shape, A::Error> {
        let fields = std::iter::from_fn(|| fields.next_entry().transpose());
        fields.collect::<Result<_, _>>().map(Shape::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(content: &str) -> (Arc<Text>, Node) {
        let file = Text::new("test", content.into());
        let node = documents(&file).unwrap().remove(0);
        (file, node)
    }

    #[test]
    fn a_word_is_found_in_the_file_in_every_style_of_string() {
        for yaml in [
            "sql: |\n  SELECT n,\n\n    naïve FROM t;\n",
            "é: 1\r\nsql: >- # n, SELECT\r\n  SELECT n,\r\n  naïve FROM t;\r\n",
            "sql: SELECT n,\n  naïve FROM t;\n",
            "sql: 'SELECT ''n'', naïve FROM t;'",
            r#"sql: "SELECT \"n\", '\u00e9\\',\nn,\tnaïve FROM t;""#,
            "a: &a |\n  SELECT naïve\nsql: *a",
        ] {
            let (file, node) = document(yaml);
            let sql = node.get("sql").unwrap();
            let start = sql.as_str().unwrap().find("naïve").unwrap();
            let place = Place::new(&file, sql.span.clone());
            let found = locate(&place, sql.as_str().unwrap(), start..start + "naïve".len());
            assert_eq!(&yaml[found.span], "naïve", "{yaml}");
        }
    }

    #[test]
    fn fractions_keep_their_scale_and_only_true_and_false_are_booleans() {
        let (file, node) = document("{n: [1.50, 2, no, true, '3.0', ~], 1: y}");
        let json = r#"{"n":[1.50,2,"no",true,"3.0",null],"1":"y"}"#;
        assert_eq!(node.to_json(&file).to_string(), json);
    }
}
