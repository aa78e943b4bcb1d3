//! Calls of every overload, and awkward values for them.

use ethnum::I256;
use fastrand::Rng;
use weir_types::{Arena, Decimal, Field, SqlType, Value};

use crate::entries::Entries;
use crate::{Argument, Function, Signature, functions, resolve};

pub fn types() -> Vec<SqlType> {
    use SqlType::*;
    let decimal = Decimal { precision: 76, scale: 2 };
    let record = Struct(vec![Field::new("A", String), Field::new("B", SqlType::array(Double))]);
    let map = SqlType::map(String, Int);
    vec![Boolean, Int, BigInt, Double, decimal, String, Bytes, Date, Time, Timestamp, record, map]
}

/// Each overload with each number of arguments, and each type that its variables accept.
pub fn calls() -> Vec<(&'static Function, Vec<Argument>, Signature)> {
    let mut calls = Vec::new();
    for function in functions() {
        for overload in &function.overloads {
            let mut samples: Vec<_> = (0..=6)
                .flat_map(|count| {
                    types().into_iter().filter_map(move |ty| overload.shape.sample(count, &ty))
                })
                .collect();
            samples.dedup();
            let before = calls.len();
            calls.extend(samples.into_iter().filter_map(|arguments| {
                resolve(function.name, &arguments)
                    .ok()
                    .map(|signature| (function, arguments, signature))
            }));
            assert!(
                calls.len() > before,
                "{} cannot be called",
                overload.shape.show(function.name)
            );
        }
    }
    calls
}

/// Pieces of what functions parse, joined at random.
const FRAGMENTS: &str = concat!(
    "a|é|🌊|ß| |\n|0|1|12|2024|-|+|:|.|,|/|%|_|\\|'|\"|[|]|{|}|(|)|*|?|$|^|#|@|=|&|T|Z|",
    r#"$1|${a}|\u|\u00e9|\Q|\p{|\0|\c|(?<=a)|0x|%41|//|http://|[1, "é"]|{"a": {"b": 1}}|$.a|"#,
    "yyyy|yy|MMM|M|dd|DDD|ww|E|HH|h|SSS|n|A|z|VV|XXX|O|pp|G|PST|+02:00",
);
const KEYWORDS: [&str; 12] = [
    "hex",
    "utf8",
    "ascii",
    "base64",
    "DAYS",
    "desc",
    "km",
    "LITTLE_ENDIAN",
    "UTC",
    "Asia/Tokyo",
    "yyyy-MM-dd",
    "2024-02-29",
];

pub fn text(random: &mut Rng) -> String {
    if random.u8(..4) == 0 {
        return KEYWORDS[random.usize(..KEYWORDS.len())].into();
    }
    let fragments: Vec<_> = FRAGMENTS.split('|').collect();
    (0..random.usize(..5)).map(|_| fragments[random.usize(..fragments.len())]).collect()
}

pub fn value<'a>(ty: &SqlType, random: &mut Rng, arena: &'a Arena) -> Value<'a> {
    let (edge, small) = (random.usize(..12), random.i32(-4..9));
    let int = [i32::MIN, i32::MAX].get(edge).copied().unwrap_or(small);
    let long = [i64::MIN, i64::MAX, 253_402_300_799_999].get(edge).copied().unwrap_or(small.into());
    let length = if edge == 0 { 40 } else { random.usize(..4) };
    match ty {
        _ if edge == 11 => Value::Null,
        SqlType::Null => Value::Null,
        SqlType::Boolean => Value::Boolean(random.bool()),
        SqlType::Int => Value::Int(int),
        SqlType::BigInt => Value::BigInt(long),
        SqlType::Double => {
            let edges = [f64::NAN, f64::INFINITY, f64::MIN, 5e-324];
            Value::Double(edges.get(edge).copied().unwrap_or(f64::from(small) / 2.0))
        }
        &SqlType::Decimal { precision, scale } => {
            let largest = I256::new(10).pow(precision) - 1;
            let edges =
                [Decimal::new(largest, scale), Decimal::new(-largest, scale), Decimal::from(1)];
            Value::decimal(
                edges.get(edge).copied().unwrap_or(Decimal::new(small * 25, scale)),
                arena,
            )
        }
        SqlType::String => Value::String(arena.alloc_str(&text(random))),
        SqlType::Bytes => Value::Bytes(arena.alloc_slice_fill_with(length * 4, |_| random.u8(..))),
        SqlType::Date => Value::Date(int),
        SqlType::Time => Value::Time(random.i32(0..86_400_000)),
        SqlType::Timestamp => Value::Timestamp(long),
        SqlType::Array(ty) => {
            Value::Array(arena.alloc_slice_fill_with(length, |_| value(ty, random, arena)))
        }
        SqlType::Map(k, v) => {
            let entries = (0..length).map(|_| (value(k, random, arena), value(v, random, arena)));
            Value::Map(Entries::of(entries, arena).finish())
        }
        SqlType::Struct(fields) => Value::Struct(
            arena.alloc_slice_fill_iter(fields.iter().map(|f| value(&f.ty, random, arena))),
        ),
    }
}

pub fn row<'a>(arguments: &'a [Argument], random: &mut Rng, arena: &'a Arena) -> Vec<Value<'a>> {
    let one = |argument: &'a Argument| match argument {
        Argument::Value { ty, literal } => {
            literal.as_ref().map_or_else(|| value(ty, random, arena), |l| l.get(arena))
        }
        Argument::Lambda { .. } => Value::Null,
    };
    arguments.iter().map(one).collect()
}

pub fn has_type(value: &Value<'_>, ty: &SqlType) -> bool {
    use {SqlType as T, Value as V};
    match (value, ty) {
        (V::Decimal(decimal), T::Decimal { scale, .. }) => decimal.scale() <= *scale,
        (V::Array(values), T::Array(ty)) => values.iter().all(|value| has_type(value, ty)),
        (V::Map(entries), T::Map(k, v)) => {
            entries.iter().all(|e| has_type(&e.0, k) && has_type(&e.1, v))
        }
        (V::Struct(values), T::Struct(fields)) => {
            values.len() == fields.len()
                && values.iter().zip(fields).all(|(v, f)| has_type(v, &f.ty))
        }
        (V::Null, _)
        | (V::Boolean(_), T::Boolean)
        | (V::Int(_), T::Int)
        | (V::BigInt(_), T::BigInt)
        | (V::Double(_), T::Double)
        | (V::String(_), T::String)
        | (V::Bytes(_), T::Bytes)
        | (V::Date(_), T::Date)
        | (V::Time(_), T::Time)
        | (V::Timestamp(_), T::Timestamp) => true,
        _ => false,
    }
}
