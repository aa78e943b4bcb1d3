//! Equality of values, and the type in which two values meet.

use weir_types::{Field, SqlType, Value};

use crate::library::digits;
use crate::shape::width;

/// Deep equality of two values of one type. NULL equals NULL, and a map's order does not count.
pub fn equal(a: &Value<'_>, b: &Value<'_>) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) | (Value::Struct(a), Value::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(*b).all(|(a, b)| equal(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let same =
                |a: &(Value, Value), b: &(Value, Value)| equal(&a.0, &b.0) && equal(&a.1, &b.1);
            // Maps mostly have their keys in one order, so the entry opposite is tried first.
            a.len() == b.len()
                && a.iter().zip(*b).all(|(x, y)| same(x, y) || b.iter().any(|y| same(x, y)))
        }
        (Value::String(a), Value::String(b)) => a == b,
        _ => a.compare(b).is_some_and(|order| order.is_eq()),
    }
}

/// The narrowest type that holds the values of both. Only numbers and NULL change their type.
pub fn common_type(a: &SqlType, b: &SqlType) -> Option<SqlType> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (SqlType::Null, other) | (other, SqlType::Null) => other.clone(),
        (SqlType::Array(a), SqlType::Array(b)) => SqlType::array(common_type(a, b)?),
        (SqlType::Map(a, x), SqlType::Map(b, y)) => {
            SqlType::map(common_type(a, b)?, common_type(x, y)?)
        }
        (SqlType::Struct(a), SqlType::Struct(b)) if a.len() == b.len() => {
            let field = |(a, b): (&Field, &Field)| {
                Some(Field::new(&a.name, common_type(&a.ty, &b.ty).filter(|_| a.name == b.name)?))
            };
            SqlType::Struct(a.iter().zip(b).map(field).collect::<Option<_>>()?)
        }
        _ => match if width(a)? > width(b)? { a } else { b } {
            SqlType::Decimal { .. } => {
                let ((p1, s1), (p2, s2)) = (digits(a), digits(b));
                let (whole, scale) = (p1.saturating_sub(s1).max(p2.saturating_sub(s2)), s1.max(s2));
                SqlType::Decimal { precision: whole.saturating_add(scale), scale }
            }
            wider => wider.clone(),
        },
    })
}
