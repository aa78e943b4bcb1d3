//! Counts, sums and means. Those of integers and decimals are exact, whatever their type holds.

use std::marker::PhantomData;

use weir_types::{Arena, Decimal, Rounding, SqlType, Value};

use super::state::{Huge, State, Wide};
use super::{Done, Fold, Row};
use crate::library::{Library, digits};
use crate::{Aggregate, Argument, EvalError, Signature};

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate("COUNT", "The number of rows, or of those whose value is not NULL.")
        .folds("[value ANY] -> BIGINT", |_, _| Box::new(Count))
        .example_over("COUNT(*)", "7, NULL, 7", "3")
        .example_over("COUNT(x)", "7, NULL, 7", "2");
    library
        .aggregate(
            "SUM",
            "The total of the values that are not NULL, and 0 if there are none. The total is kept \
             exactly; while it does not fit the type, the result is an error.",
        )
        .folds("value INT -> INT", sum::<Wide>)
        .folds("value BIGINT -> BIGINT", sum::<Wide>)
        .folds("value DOUBLE -> DOUBLE", sum::<f64>)
        .folds("value DECIMAL -> DECIMAL", sum::<Huge>)
        .example_over("SUM(x)", "1.50, NULL, 2.25", "3.75")
        .example_over("SUM(x)", "2147483647, 1", "error")
        .example_over("SUM(x)", "2147483647, 1, -7", "2147483641");
    library
        .aggregate("SUM_LIST", "As SUM, of the elements of arrays.")
        .folds("values ARRAY<INT> -> INT", sum::<Wide>)
        .folds("values ARRAY<BIGINT> -> BIGINT", sum::<Wide>)
        .folds("values ARRAY<DOUBLE> -> DOUBLE", sum::<f64>)
        .example_over("SUM_LIST(x)", "ARRAY[1, 2], ARRAY[3, NULL]", "6");
    library
        .aggregate("AVG", "The mean of the values that are not NULL, and NULL if there are none.")
        .folds("value BIGINT -> DOUBLE", |_, _| Box::new(Mean::<Wide>(PhantomData)))
        .folds("value DOUBLE -> DOUBLE", |_, _| Box::new(Mean::<f64>(PhantomData)))
        .example_over("AVG(x)", "1, NULL, 2", "1.5")
        .example_over("AVG(x)", "CAST(NULL AS DOUBLE)", "NULL");
}

struct Count;

impl Count {
    fn weight(row: Row<'_, '_>) -> i64 {
        (!matches!(row.arguments, [Value::Null])).into()
    }
}

impl Fold for Count {
    type State = i64;
    const RETRACTS: bool = true;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, count: &mut i64, row: Row<'_, '_>) -> Done {
        Fold::merge(self, count, &Self::weight(row))
    }

    fn retract(&self, count: &mut i64, row: Row<'_, '_>) -> Done {
        Fold::merge(self, count, &-Self::weight(row))
    }

    fn seed(&self, count: &mut i64, result: &Value<'_>) -> Done {
        *count = if let Value::BigInt(result) = *result { result } else { 0 };
        Ok(())
    }

    fn merge(&self, count: &mut i64, later: &i64) -> Done {
        *count = count.wrapping_add(*later);
        Ok(())
    }

    fn result<'a>(&self, count: &i64, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok(Value::BigInt(*count))
    }
}

/// A running total. Integers wrap, which 2^63 rows cannot make them do.
trait Total: State + Copy {
    /// What a value adds to a total of this type: nothing, if it is NULL.
    fn term(value: &Value<'_>, ty: &SqlType) -> Result<Self, EvalError>;
    fn plus(self, other: Self) -> Result<Self, EvalError>;
    fn negated(self) -> Self;
    fn to_f64(self) -> f64;
    fn to_value<'a>(self, ty: &SqlType, arena: &'a Arena) -> Option<Value<'a>>;
}

impl Total for Wide {
    #[inline]
    fn term(value: &Value<'_>, _: &SqlType) -> Result<Self, EvalError> {
        Ok(Self(match *value {
            Value::Int(v) => v.into(),
            Value::BigInt(v) => v.into(),
            _ => 0,
        }))
    }

    fn plus(self, other: Self) -> Result<Self, EvalError> {
        Ok(Self(self.0.wrapping_add(other.0)))
    }

    fn negated(self) -> Self {
        Self(self.0.wrapping_neg())
    }

    fn to_f64(self) -> f64 {
        i64::try_from(self.0).map_or_else(|_| self.0 as f64, |small| small as f64)
    }

    fn to_value<'a>(self, ty: &SqlType, _: &'a Arena) -> Option<Value<'a>> {
        match ty {
            SqlType::Int => self.0.try_into().ok().map(Value::Int),
            _ => self.0.try_into().ok().map(Value::BigInt),
        }
    }
}

impl Total for f64 {
    #[inline]
    fn term(value: &Value<'_>, _: &SqlType) -> Result<Self, EvalError> {
        Ok(if let Value::Double(v) = *value { v } else { 0.0 })
    }

    fn plus(self, other: Self) -> Result<Self, EvalError> {
        Ok(self + other)
    }

    fn negated(self) -> Self {
        -self
    }

    fn to_f64(self) -> f64 {
        self
    }

    fn to_value<'a>(self, _: &SqlType, _: &'a Arena) -> Option<Value<'a>> {
        Some(Value::Double(self))
    }
}

/// The unscaled total, at the scale of its type.
impl Total for Huge {
    fn term(value: &Value<'_>, ty: &SqlType) -> Result<Self, EvalError> {
        let Value::Decimal(decimal) = value else { return Ok(Self::default()) };
        Ok(Self(decimal.rescale(digits(ty).1, Rounding::Exact)?.unscaled()))
    }

    fn plus(self, other: Self) -> Result<Self, EvalError> {
        self.0.checked_add(other.0).map(Self).ok_or(EvalError::OVERFLOW)
    }

    fn negated(self) -> Self {
        Self(self.0.wrapping_neg())
    }

    fn to_f64(self) -> f64 {
        self.0.as_f64()
    }

    fn to_value<'a>(self, ty: &SqlType, arena: &'a Arena) -> Option<Value<'a>> {
        let (precision, scale) = digits(ty);
        let total = Decimal::new(self.0, scale).fit(precision, scale, Rounding::Exact).ok()?;
        Some(Value::decimal(total, arena))
    }
}

struct Sum<T>(SqlType, PhantomData<T>);

fn sum<T: Total>(signature: &Signature, _: &[Argument]) -> Box<dyn Aggregate> {
    Box::new(Sum::<T>(signature.returns.clone(), PhantomData))
}

impl<T: Total> Sum<T> {
    #[inline]
    fn term(&self, row: Row<'_, '_>) -> Result<T, EvalError> {
        match row.value() {
            Value::Array(values) => values
                .iter()
                .try_fold(T::default(), |sum, value| sum.plus(T::term(value, &self.0)?)),
            value => T::term(value, &self.0),
        }
    }
}

impl<T: Total> Fold for Sum<T> {
    type State = T;
    const RETRACTS: bool = true;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, total: &mut T, row: Row<'_, '_>) -> Done {
        Fold::merge(self, total, &self.term(row)?)
    }

    fn retract(&self, total: &mut T, row: Row<'_, '_>) -> Done {
        Fold::merge(self, total, &self.term(row)?.negated())
    }

    fn seed(&self, total: &mut T, result: &Value<'_>) -> Done {
        self.add_each(total, &[*result])
    }

    fn merge(&self, total: &mut T, later: &T) -> Done {
        total.plus(*later).map(|sum| *total = sum)
    }

    fn result<'a>(&self, total: &T, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        let overflow = EvalError("the sum does not fit its type; cast the values to a wider type");
        total.to_value(&self.0, arena).ok_or(overflow)
    }
}

/// Keeps the total, and the count of values.
struct Mean<T>(PhantomData<T>);

impl<T: Total> Fold for Mean<T>
where
    (T, i64): State,
{
    type State = (T, i64);
    const RETRACTS: bool = true;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, state: &mut (T, i64), row: Row<'_, '_>) -> Done {
        Fold::merge(self, state, &(T::term(row.value(), &SqlType::Double)?, Count::weight(row)))
    }

    fn retract(&self, state: &mut (T, i64), row: Row<'_, '_>) -> Done {
        Fold::merge(
            self,
            state,
            &(T::term(row.value(), &SqlType::Double)?.negated(), -Count::weight(row)),
        )
    }

    fn merge(&self, state: &mut (T, i64), later: &(T, i64)) -> Done {
        *state = (state.0.plus(later.0)?, state.1.wrapping_add(later.1));
        Ok(())
    }

    fn result<'a>(&self, &(total, count): &(T, i64), _: &'a Arena) -> Result<Value<'a>, EvalError> {
        Ok(if count > 0 { Value::Double(total.to_f64() / count as f64) } else { Value::Null })
    }
}
