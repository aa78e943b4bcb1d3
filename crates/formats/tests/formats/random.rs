//! Random columns, rows and damage, from a seed.

use fastrand::Rng;
use weir_types::{Arena, Decimal, Field, SqlType, Value};

pub struct Random<'a> {
    pub rng: Rng,
    pub arena: &'a Arena,
    pub has_nulls: bool,
}

impl<'a> Random<'a> {
    pub fn fields(&mut self, depth: usize) -> Vec<Field> {
        let count = self.rng.usize(1..6);
        let field = |n| {
            let stem = &"A_FIELD_WITH_A_LONG_NAME"[..self.rng.usize(1..24)];
            Field::new(format!("{stem}{n}"), self.ty(depth))
        };
        (0..count).map(field).collect()
    }

    fn ty(&mut self, depth: usize) -> SqlType {
        match self.rng.usize(..if depth == 0 { 10 } else { 16 }) {
            0 => SqlType::Boolean,
            1 => SqlType::Int,
            2 => SqlType::BigInt,
            3 => SqlType::Double,
            4 => {
                let precision = self.rng.u32(1..=Decimal::MAX_DIGITS);
                SqlType::Decimal { precision, scale: self.rng.u32(..=precision) }
            }
            5 => SqlType::String,
            6 => SqlType::Bytes,
            7 => SqlType::Date,
            8 => SqlType::Time,
            9 => SqlType::Timestamp,
            10 | 11 => SqlType::array(self.ty(depth - 1)),
            12 | 13 => SqlType::map(SqlType::String, self.ty(depth - 1)),
            _ => SqlType::Struct(self.fields(depth - 1)),
        }
    }

    pub fn row(&mut self, fields: &[Field]) -> &'a [Value<'a>] {
        self.arena.alloc_slice_fill_iter(fields.iter().map(|field| self.value(&field.ty)))
    }

    fn value(&mut self, ty: &SqlType) -> Value<'a> {
        let arena = self.arena;
        let integer = self.rng.i64(..) >> self.rng.u32(..64);
        let count = self.rng.usize(..4);
        match ty {
            _ if self.has_nulls && self.rng.u8(..6) == 0 => Value::Null,
            SqlType::Null => Value::Null,
            SqlType::Boolean => Value::Boolean(self.rng.bool()),
            SqlType::Int => Value::Int(integer as i32),
            SqlType::BigInt => Value::BigInt(integer),
            SqlType::Double => Value::Double(match f64::from_bits(self.rng.u64(..)) {
                any if count == 0 && !any.is_nan() => any,
                _ => integer as f64 / 10f64.powi(self.rng.i32(0..20)),
            }),
            SqlType::Decimal { precision, scale } => {
                let digits: String =
                    (0..self.rng.u32(1..=*precision)).map(|_| self.rng.digit(10)).collect();
                let sign = if self.rng.bool() { "-" } else { "" };
                Value::decimal(format!("{sign}{digits}E-{scale}").parse().unwrap(), arena)
            }
            SqlType::String => Value::String(self.text("")),
            SqlType::Bytes => Value::Bytes(
                arena.alloc_slice_fill_with(self.rng.usize(1..200), |_| self.rng.u8(..)),
            ),
            SqlType::Date => Value::Date(self.rng.i32(-719_162..2_932_897)),
            SqlType::Time => Value::Time(self.rng.i32(0..86_400_000)),
            SqlType::Timestamp => Value::Timestamp(integer),
            SqlType::Array(ty) => {
                Value::Array(arena.alloc_slice_fill_with(count, |_| self.value(ty)))
            }
            SqlType::Map(_, ty) => Value::Map(arena.alloc_slice_fill_with(count, |n| {
                (Value::String(self.text(&format!("{n}:"))), self.value(ty))
            })),
            SqlType::Struct(fields) => Value::Struct(self.row(fields)),
        }
    }

    /// Never empty, since DELIMITED reads that as NULL.
    fn text(&mut self, prefix: &str) -> &'a str {
        let characters = (0..self.rng.usize(1..24)).map(|_| match self.rng.u8(..8) {
            0 => self.rng.choice("\"\\,;\n\r\t \0\x1f#!".chars().collect::<Vec<_>>()).unwrap(),
            1 => self.rng.char(..),
            _ => self.rng.alphanumeric(),
        });
        self.arena.alloc_str(&prefix.chars().chain(characters).collect::<String>())
    }

    /// Changes, removes or repeats a few bytes.
    pub fn damage(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for _ in 0..self.rng.usize(1..4) {
            let at = self.rng.usize(..=bytes.len());
            let end = bytes.len().min(at + self.rng.usize(..3));
            let inserted = match self.rng.u8(..5) {
                0 => Vec::new(),
                1 => vec![self.rng.u8(..)],
                2 => vec![0xff; self.rng.usize(1..11)],
                3 => vec![*self.rng.choice(b"{}[]\",:\\-+.0e1u ").unwrap()],
                _ => bytes[self.rng.usize(..=at)..at].to_vec(),
            };
            bytes.splice(at..end, inserted);
        }
        bytes
    }
}
