//! Finds the keys and windows that a pull query need read. A bound may be loose, and is never tight
//! enough to leave out a row that passes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use weir_functions::common_type;
use weir_plan::{Comparison, Expr, ExprKind};
use weir_types::{Arena, OwnedValue, Schema, SqlType, Value, key};

use crate::effect::Keys;
use crate::typing::constant;

/// When the key columns' values have more combinations than this, a range is read.
const COMBINATIONS: usize = 100_000;

/// A value, after its canonical bytes, which sort as it does.
type Point = (Vec<u8>, OwnedValue);

/// The values that one column can have. The bounds are inclusive.
#[derive(Default)]
struct Values {
    points: Option<BTreeMap<Vec<u8>, OwnedValue>>,
    low: Option<Point>,
    high: Option<Point>,
}

pub(super) fn keys(predicate: Option<&Expr>, schema: &Schema) -> Keys {
    let column = |(index, column): (usize, &weir_types::Column)| {
        values(predicate, &Expr::new(ExprKind::Key(index), column.ty.clone()))
    };
    let columns: Vec<_> = schema.keys().enumerate().map(column).collect();
    if let Some(keys) = combinations(&columns) {
        return Keys::Exact(keys);
    }
    // Leading columns with one value each are a prefix, and the next column's bounds follow it.
    let (mut from, mut to) = (Vec::new(), Vec::new());
    for Values { low, high, .. } in &columns {
        from.extend(low.iter().flat_map(|(bytes, _)| bytes));
        to.extend(high.iter().flat_map(|(bytes, _)| bytes));
        if low.is_none() || from != to {
            break;
        }
    }
    match key::successor(&to) {
        Some(to) if to <= from => Keys::Exact(Vec::new()),
        to => Keys::Range { from, to },
    }
}

fn combinations(columns: &[Values]) -> Option<Vec<Vec<OwnedValue>>> {
    columns.iter().try_fold(vec![Vec::new()], |keys, column| {
        let points = column.points.as_ref().filter(|it| it.len() * keys.len() <= COMBINATIONS)?;
        let longer = |key: &Vec<OwnedValue>| {
            points
                .values()
                .map(|last| [key, std::slice::from_ref(last)].concat())
                .collect::<Vec<_>>()
        };
        Some(keys.iter().flat_map(longer).collect())
    })
}

pub(super) fn times(predicate: Option<&Expr>, bound: ExprKind) -> RangeInclusive<i64> {
    let Values { low, high, .. } = values(predicate, &Expr::new(bound, SqlType::BigInt));
    let millis = |point: Option<Point>| match point?.1.get(&Arena::new()) {
        Value::BigInt(millis) => Some(millis),
        _ => None,
    };
    millis(low).unwrap_or(i64::MIN)..=millis(high).unwrap_or(i64::MAX)
}

fn values(predicate: Option<&Expr>, column: &Expr) -> Values {
    let of = |test| values(Some(test), column);
    let found = match predicate.map(|predicate| &predicate.kind) {
        Some(ExprKind::And(tests)) => tests.iter().map(of).reduce(Values::and),
        Some(ExprKind::Or(tests)) => tests.iter().map(of).reduce(Values::or),
        Some(ExprKind::In { value, list }) if reads(value, column) => {
            let each = |element| point(element, column).map(Values::only).unwrap_or_default();
            list.iter().map(each).reduce(Values::or)
        }
        Some(ExprKind::Compare { comparison, left, right }) if reads(left, column) => {
            point(right, column).map(|point| Values::compared(*comparison, point))
        }
        Some(ExprKind::Compare { comparison, left, right }) if reads(right, column) => {
            point(left, column).map(|point| Values::compared(*comparison, point).mirrored())
        }
        _ => None,
    };
    found.unwrap_or_default()
}

/// Whether an operand is the column, perhaps widened in a way that keeps its values apart.
fn reads(operand: &Expr, column: &Expr) -> bool {
    let is_exact = |wide: &SqlType| match wide {
        SqlType::Double => column.ty == SqlType::Int,
        _ => wide.is_numeric() && common_type(&column.ty, wide).as_ref() == Some(wide),
    };
    match &operand.kind {
        ExprKind::Cast(inner) => **inner == *column && is_exact(&operand.ty),
        _ => operand == column,
    }
}

/// A constant as a value of the column's type, if it is exactly one.
fn point(constant: &Expr, column: &Expr) -> Option<Point> {
    let arena = Arena::new();
    let value = constant::evaluate(constant, &arena)?;
    if value.is_null() || !constant::fits(value, &constant.ty, &column.ty) {
        return None;
    }
    let value = constant::cast(value, &constant.ty, &column.ty, &arena)?;
    let mut bytes = Vec::new();
    key::write(&[value], &mut bytes);
    Some((bytes, OwnedValue::new(value)))
}

impl Values {
    fn only(point: Point) -> Self {
        Self { points: Some([point.clone()].into()), low: Some(point.clone()), high: Some(point) }
    }

    fn compared(comparison: Comparison, point: Point) -> Self {
        match comparison {
            Comparison::Equal | Comparison::NotDistinct => Self::only(point),
            Comparison::Less | Comparison::LessOrEqual => {
                Self { high: Some(point), ..Self::default() }
            }
            Comparison::Greater | Comparison::GreaterOrEqual => {
                Self { low: Some(point), ..Self::default() }
            }
            Comparison::NotEqual | Comparison::Distinct => Self::default(),
        }
    }

    /// For a comparison that has the column on its right.
    fn mirrored(self) -> Self {
        Self { low: self.high, high: self.low, ..self }
    }

    fn and(self, other: Self) -> Self {
        let points = match (self.points, other.points) {
            (Some(mut a), Some(b)) => {
                a.retain(|bytes, _| b.contains_key(bytes));
                Some(a)
            }
            (a, b) => a.or(b),
        };
        Self {
            points,
            low: self.low.into_iter().chain(other.low).reduce(greater),
            high: self.high.into_iter().chain(other.high).reduce(lesser),
        }
    }

    fn or(self, other: Self) -> Self {
        let points = self.points.zip(other.points).map(|(mut a, b)| {
            a.extend(b);
            a
        });
        Self {
            points,
            low: self.low.zip(other.low).map(|(a, b)| lesser(a, b)),
            high: self.high.zip(other.high).map(|(a, b)| greater(a, b)),
        }
    }
}

fn lesser(a: Point, b: Point) -> Point {
    if a.0 <= b.0 { a } else { b }
}

fn greater(a: Point, b: Point) -> Point {
    if a.0 >= b.0 { a } else { b }
}
