//! Checks a resource against its CRD's schema, as the API server would, but with places and hints.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;
use weir_api::Span;

use crate::problem::{Place, Problem};
use crate::text::Text;
use crate::yaml::{Key, Node, Shape};

pub struct Validator<'a> {
    pub file: &'a Arc<Text>,
    pub problems: Vec<Problem>,
}

impl Validator<'_> {
    /// `path` names `node` in messages.
    pub fn check(&mut self, path: &str, node: &Node, schema: &Value) {
        let actual = type_of(&node.shape);
        let fault = match (&node.shape, schema["type"].as_str()) {
            // The API server drops a null, so that its default applies.
            _ if node.is_null() => None,
            (_, Some(wanted)) if wanted != actual && (wanted, actual) != ("number", "integer") => {
                let hint = match (&node.shape, wanted, alternatives(schema)) {
                    (Shape::Scalar(_), "string", _) => "; put it in quotes".to_owned(),
                    (.., Some(fields)) => format!("; give one of {}", fields.join(", ")),
                    _ => String::new(),
                };
                Some(format!("must be {}, not {}{hint}", describe(wanted), describe(actual)))
            }
            (Shape::Scalar(value), _) => check_scalar(value, schema),
            (Shape::List(items), _) => {
                for (index, item) in items.iter().enumerate() {
                    self.check(&format!("{path}[{index}]"), item, &schema["items"]);
                }
                check_range(items.len() as f64, schema, ["minItems", "maxItems"], " items")
            }
            (Shape::Map(fields), _) => self.check_fields(path, fields, schema),
        };
        let name = if path.is_empty() { "the resource".to_owned() } else { format!("`{path}`") };
        let place = Place::new(self.file, node.span.clone());
        self.problems.extend(fault.map(|fault| place.problem(format_args!("{name} {fault}"))));
    }

    pub fn check_name(&mut self, name: &Node) {
        static SUBDOMAIN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$").expect("a valid pattern")
        });
        let message = match name.as_str() {
            Some(name) if SUBDOMAIN.is_match(name) => return,
            Some(_) => {
                "`metadata.name` must be lower-case letters and digits, joined by `-` or `.`"
            }
            None => "the resource needs `metadata.name`, as text",
        };
        self.problems.push(Place::new(self.file, name.span.clone()).problem(message));
    }

    fn check_fields(
        &mut self,
        path: &str,
        fields: &[(Key, Node)],
        schema: &Value,
    ) -> Option<String> {
        let known = schema["properties"].as_object();
        let mut meant = Vec::new();
        for (Key { name, span }, value) in fields {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            match known.map(|known| (known.get(name), known.keys())) {
                None => self.check(&path, value, &schema["additionalProperties"]),
                Some((Some(schema), _)) => self.check(&path, value, schema),
                Some((None, names)) => {
                    let names: Vec<_> = names.map(String::as_str).collect();
                    meant.extend(nearest(name, &names));
                    let message = format!("unknown field `{path}`; {}", hint(name, &names));
                    self.problems.push(Place::new(self.file, span.clone()).problem(message));
                }
            }
        }
        let has = |name: &str| fields.iter().any(|(key, it)| key.name == name && !it.is_null());
        let has = |name: &str| has(name) || meant.contains(&name);
        if let Some(choices) = alternatives(schema)
            && choices.iter().filter(|name| has(name)).count() != 1
        {
            return Some(format!("needs exactly one of {}", choices.join(", ")));
        }
        let mut required = strings(&schema["required"]).into_iter();
        required.find(|name| !has(name)).map(|name| format!("needs `{name}`"))
    }
}

/// The fields of which a map must have one.
fn alternatives(schema: &Value) -> Option<Vec<&str>> {
    Some(schema["oneOf"].as_array()?.iter().flat_map(|it| strings(&it["required"])).collect())
}

fn check_scalar(value: &Value, schema: &Value) -> Option<String> {
    let Some(text) = value.as_str() else {
        return check_range(value.as_f64()?, schema, ["minimum", "maximum"], "");
    };
    let choices = strings(&schema["enum"]);
    if !choices.is_empty() && !choices.contains(&text) {
        return Some(format!("cannot be `{text}`; {}", hint(text, &choices)));
    }
    if schema["format"] == "date-time" && text.parse::<jiff::Timestamp>().is_err() {
        return Some("must be a time with its offset, like 2026-01-31T00:00:00Z".to_owned());
    }
    let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
    if let Some(pattern) = pattern.filter(|pattern| !pattern.is_match(text)) {
        return Some(match pattern.as_str() {
            Span::PATTERN => "must be a length of time, like 100ms, 30s, 5m, 1h or 7d".to_owned(),
            other => format!("must match {other}"),
        });
    }
    check_range(text.chars().count() as f64, schema, ["minLength", "maxLength"], " characters")
}

fn check_range(value: f64, schema: &Value, bounds: [&str; 2], unit: &str) -> Option<String> {
    match bounds.map(|bound| schema[bound].as_f64()) {
        [Some(least), _] if value < least => Some(format!("needs at least {least}{unit}")),
        [_, Some(most)] if value > most => Some(format!("is past the limit of {most}{unit}")),
        _ => None,
    }
}

/// What to write in place of `word`.
pub fn hint(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there is none".to_owned(),
        None => format!("choose from {}", choices.join(", ")),
    }
}

fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let likeness = |choice: &str| {
        strsim::normalized_damerau_levenshtein(&word.to_lowercase(), &choice.to_lowercase())
    };
    let likely = choices.iter().copied().filter(|choice| likeness(choice) > 0.6);
    likely.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn type_of(shape: &Shape) -> &'static str {
    match shape {
        Shape::Map(_) => "object",
        Shape::List(_) => "array",
        Shape::Scalar(Value::Bool(_)) => "boolean",
        Shape::Scalar(Value::Number(number)) if number.is_f64() => "number",
        Shape::Scalar(Value::Number(_)) => "integer",
        Shape::Scalar(_) => "string",
    }
}

fn describe(ty: &str) -> &'static str {
    match ty {
        "object" => "a map",
        "array" => "a list",
        "boolean" => "true or false",
        "number" => "a number",
        "integer" => "a whole number",
        _ => "text",
    }
}
