//! The declared form of an overload, and whether a call's arguments fit it.

use std::collections::HashMap;

use weir_types::SqlType;

use crate::library::digits;
use crate::{Argument, Signature};

/// Written `text STRING, start INT, [length INT] -> STRING`.
///
/// Brackets mark an optional parameter, and `...` one that stands for any number of arguments. A
/// lambda is `(K, V) => T`. `CONSTANT` before a type asks for a literal.
pub(crate) struct Shape {
    text: &'static str,
    parameters: Vec<Parameter>,
    returns: Pattern,
}

struct Parameter {
    pattern: Pattern,
    optional: bool,
    repeats: bool,
    constant: bool,
}

enum Pattern {
    Exactly(SqlType),
    /// Of any precision and scale.
    Decimal,
    /// Anything, bound to nothing.
    Any,
    /// A letter, or `ORDERED` for a type that has an order. It is one type throughout a call.
    Variable(&'static str),
    Array(Box<Pattern>),
    Map(Box<Pattern>, Box<Pattern>),
    Lambda(Vec<Pattern>, Box<Pattern>),
}

/// How far a call is from an overload: the least wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Distance {
    conversions: u32,
    repeats: bool,
}

/// What is learnt of the variables while arguments are matched.
#[derive(Default)]
struct Matcher {
    bound: HashMap<&'static str, SqlType>,
    conversions: u32,
}

impl Shape {
    pub fn parse(text: &'static str) -> Self {
        let (parameters, returns) = text.rsplit_once("-> ").expect("a shape has a result");
        let parameters = split(parameters).map(|text| {
            let inner = text.trim_matches(['[', ']']);
            let (_name, ty) = inner.split_once(' ').expect("a parameter has a name");
            Parameter {
                pattern: Pattern::parse(ty.trim_start_matches("CONSTANT ").trim_end_matches("...")),
                optional: text.starts_with('['),
                repeats: ty.ends_with("..."),
                constant: ty.starts_with("CONSTANT "),
            }
        });
        Self { text, parameters: parameters.collect(), returns: Pattern::parse(returns) }
    }

    pub fn show(&self, name: &str) -> String {
        format!("{name}({}", self.text.replace(" -> ", "-> ").replace("-> ", ") -> "))
    }

    /// The parameter that each of `count` arguments is for.
    fn spread(&self, count: usize) -> Option<Vec<&Parameter>> {
        let required = self.parameters.iter().filter(|p| !p.optional && !p.repeats).count();
        let mut spare = count.checked_sub(required)?;
        let mut spread = Vec::new();
        for parameter in &self.parameters {
            let extra =
                if parameter.repeats { spare } else { spare.min(parameter.optional.into()) };
            spare -= extra;
            let times = if parameter.optional || parameter.repeats { extra } else { 1 };
            spread.extend(std::iter::repeat_n(parameter, times));
        }
        (spare == 0).then_some(spread)
    }

    pub fn fit(&self, arguments: &[Argument]) -> Option<(Distance, Signature)> {
        let spread = self.spread(arguments.len())?;
        let pairs = || spread.iter().zip(arguments);
        let mut matcher = Matcher::default();
        if !pairs().all(|(parameter, argument)| matcher.argument(parameter, argument)) {
            return None;
        }
        let parameters: Vec<_> = pairs().map(|(p, a)| matcher.fill(&p.pattern, a.ty())).collect();
        // A DECIMAL result is like the first argument, unless a rule says otherwise.
        let returns = matcher.fill(&self.returns, parameters.first().unwrap_or(&SqlType::Null));
        let signature = Signature { parameters, returns, retracts: false };
        let repeats = self.parameters.iter().any(|parameter| parameter.repeats);
        Some((Distance { conversions: matcher.conversions, repeats }, signature))
    }

    /// The types of the parameters of its lambdas, given the arguments that are not lambdas.
    pub fn lambda_parameters(&self, values: &[SqlType]) -> Option<Vec<SqlType>> {
        let patterns = self.parameters.iter().map(|parameter| &parameter.pattern);
        let (lambdas, others): (Vec<_>, Vec<_>) =
            patterns.partition(|pattern| matches!(pattern, Pattern::Lambda(..)));
        let Pattern::Lambda(parameters, _) = lambdas.first()? else { return None };
        let mut matcher = Matcher::default();
        (others.len() == values.len() && others.iter().zip(values).all(|(p, ty)| matcher.ty(p, ty)))
            .then(|| parameters.iter().map(|p| matcher.fill(p, &SqlType::Null)).collect())
    }
}

/// Splits at the commas that are outside all brackets.
fn split(list: &'static str) -> impl Iterator<Item = &'static str> {
    let (mut depth, mut previous) = (0, ' ');
    let parts = list.split(move |character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' if previous != '=' => depth -= 1,
            _ => {}
        }
        previous = character;
        character == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

impl Pattern {
    fn parse(text: &'static str) -> Self {
        let boxed = |text| Box::new(Self::parse(text));
        let inside = |open| text.strip_prefix(open).and_then(|rest| rest.strip_suffix('>'));
        if let Some((parameters, returns)) = text.split_once(") => ") {
            return Self::Lambda(
                split(&parameters[1..]).map(Self::parse).collect(),
                boxed(returns),
            );
        } else if let Some(element) = inside("ARRAY<") {
            return Self::Array(boxed(element));
        } else if let Some((key, value)) = inside("MAP<").and_then(|pair| pair.split_once(", ")) {
            return Self::Map(boxed(key), boxed(value));
        }
        Self::Exactly(match text {
            "BOOLEAN" => SqlType::Boolean,
            "INT" => SqlType::Int,
            "BIGINT" => SqlType::BigInt,
            "DOUBLE" => SqlType::Double,
            // The compiler passes a unit of time as its name.
            "STRING" | "UNIT" => SqlType::String,
            "BYTES" => SqlType::Bytes,
            "DATE" => SqlType::Date,
            "TIME" => SqlType::Time,
            "TIMESTAMP" => SqlType::Timestamp,
            "DECIMAL" => return Self::Decimal,
            "ANY" | "STRUCT" => return Self::Any,
            "K" | "S" | "T" | "U" | "V" | "ORDERED" => return Self::Variable(text),
            _ => panic!("a declaration names the unknown type {text}"),
        })
    }
}

impl Matcher {
    fn argument(&mut self, parameter: &Parameter, argument: &Argument) -> bool {
        match (&parameter.pattern, argument) {
            (Pattern::Lambda(patterns, result), Argument::Lambda { parameters, returns }) => {
                patterns.len() == parameters.len()
                    && patterns.iter().zip(parameters).all(|(pattern, ty)| self.ty(pattern, ty))
                    && self.ty(result, returns)
            }
            (Pattern::Lambda(..), _) | (_, Argument::Lambda { .. }) => false,
            (pattern, Argument::Value { ty, literal }) => {
                let is_constant = literal.is_some() && *ty != SqlType::Null;
                (is_constant || !parameter.constant) && self.ty(pattern, ty)
            }
        }
    }

    fn ty(&mut self, pattern: &Pattern, ty: &SqlType) -> bool {
        match (pattern, ty) {
            (Pattern::Any, _) | (_, SqlType::Null) => true,
            (Pattern::Exactly(wanted), _) => self.convert(ty, wanted),
            (Pattern::Decimal, _) => self.convert(ty, &SqlType::Decimal { precision: 1, scale: 0 }),
            (Pattern::Variable("ORDERED"), _) if ty.is_structured() => false,
            (Pattern::Variable(name), _) => self.bound.entry(name).or_insert(ty.clone()) == ty,
            (Pattern::Array(pattern), SqlType::Array(element)) => self.ty(pattern, element),
            (Pattern::Map(k, v), SqlType::Map(key, value)) => self.ty(k, key) && self.ty(v, value),
            _ => false,
        }
    }

    /// A number widens, and a string is read as a date or a time.
    fn convert(&mut self, from: &SqlType, to: &SqlType) -> bool {
        let steps = match (width(from), width(to), from, to) {
            (Some(from), Some(to), ..) => to.checked_sub(from),
            (.., SqlType::String, SqlType::Timestamp) => Some(1),
            (.., SqlType::String, SqlType::Date | SqlType::Time) => Some(2),
            _ => (from == to).then_some(0),
        };
        self.conversions += steps.unwrap_or(0);
        steps.is_some()
    }

    /// The type that a pattern stands for, where the argument had the type `given`.
    fn fill(&self, pattern: &Pattern, given: &SqlType) -> SqlType {
        let (first, second) = match given {
            SqlType::Array(element) => (&**element, &SqlType::Null),
            SqlType::Map(key, value) => (&**key, &**value),
            _ => (&SqlType::Null, &SqlType::Null),
        };
        match pattern {
            Pattern::Exactly(ty) => ty.clone(),
            Pattern::Decimal => {
                let (precision, scale) = digits(given);
                SqlType::Decimal { precision, scale }
            }
            Pattern::Any => given.clone(),
            Pattern::Variable(name) => self.bound.get(name).cloned().unwrap_or(SqlType::Null),
            Pattern::Array(element) => SqlType::array(self.fill(element, first)),
            Pattern::Map(key, value) => {
                SqlType::map(self.fill(key, first), self.fill(value, second))
            }
            Pattern::Lambda(_, returns) => self.fill(returns, given),
        }
    }
}

/// A numeric type's place in the order of widening.
pub(crate) fn width(ty: &SqlType) -> Option<u32> {
    match ty {
        SqlType::Int => Some(0),
        SqlType::BigInt => Some(1),
        SqlType::Decimal { .. } => Some(2),
        SqlType::Double => Some(3),
        _ => None,
    }
}

#[cfg(test)]
impl Shape {
    /// Arguments that fit, with `any` for each variable, and 2 or false for each constant.
    pub fn sample(&self, count: usize, any: &SqlType) -> Option<Vec<Argument>> {
        use weir_types::{OwnedValue, Value};
        let bound = ["K", "S", "T", "U", "V", "ORDERED"].map(|name| (name, any.clone())).into();
        let matcher = Matcher { bound, conversions: 0 };
        let fill = |pattern: &Pattern| match pattern {
            Pattern::Decimal => SqlType::Decimal { precision: 76, scale: 2 },
            _ => matcher.fill(pattern, any),
        };
        let argument = |parameter: &Parameter| match &parameter.pattern {
            Pattern::Lambda(all, returns) => Argument::Lambda {
                parameters: all.iter().map(fill).collect(),
                returns: fill(returns),
            },
            pattern => {
                let ty = fill(pattern);
                let value = match ty {
                    SqlType::Int => Value::Int(2),
                    SqlType::Double => Value::Double(0.5),
                    _ => Value::Boolean(false),
                };
                Argument::Value { ty, literal: parameter.constant.then(|| OwnedValue::new(value)) }
            }
        };
        Some(self.spread(count)?.into_iter().map(argument).collect())
    }
}
