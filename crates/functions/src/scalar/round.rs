//! Signs and rounding, for each type of number.

use weir_types::{Decimal, Rounding, SqlType, Value};

use super::operator::exact;
use crate::call::{Call, Flow, Outcome};
use crate::cast::to_integer;
use crate::library::{Function, Library, digits};

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("ABS", "The absolute value.")
        .code("x INT -> INT", |call| exact(call.int(0)?.checked_abs()).map(Value::Int))
        .code("x BIGINT -> BIGINT", |call| exact(call.bigint(0)?.checked_abs()).map(Value::BigInt))
        .code("x DOUBLE -> DOUBLE", |call| Ok(Value::Double(call.double(0)?.abs())))
        .code("x DECIMAL -> DECIMAL", |call| match call.decimal(0)? {
            negative if negative.unscaled() < 0 => call.new_decimal(negative.checked_neg()?),
            other => Ok(Value::Decimal(other)),
        })
        .example("ABS(-7)", "7")
        .example("ABS(-1.50)", "1.50");
    library
        .scalar("SIGN", "-1 for a negative number, 1 for a positive one, and otherwise 0.")
        .code("x DOUBLE -> INT", |call| {
            Ok(Value::Int(call.double(0)?.partial_cmp(&0.0).map_or(0, |order| order as i32)))
        })
        .example("SIGN(-0.2)", "-1");
    library
        .scalar("CEIL", "The least whole number that is not less than `x`, in the type of `x`.")
        .rounds_whole(f64::ceil, Rounding::Ceiling)
        .example("CEIL(-1.5)", "-1.0")
        .example("CEIL(12E-1)", "2.0");
    library
        .scalar("FLOOR", "The greatest whole number that is not more than `x`, in the type of `x`.")
        .rounds_whole(f64::floor, Rounding::Floor)
        .example("FLOOR(-1.5)", "-2.0");
    library
        .scalar(
            "ROUND",
            "Rounds to a whole number, or to `places` after the point (before it, if negative). A \
             half goes up, so that of a negative number goes towards zero.",
        )
        .code("x BIGINT -> BIGINT", same)
        .rounds_to_places(
            |x| if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() },
            Rounding::HalfCeiling,
        )
        .example("ROUND(2.5)", "3")
        .example("ROUND(-25E-1)", "-2")
        .example("ROUND(1005E-3, 2)", "1.01")
        .example("ROUND(1250.75, -2)", "1300.00");
    library
        .scalar("TRUNC", "As ROUND, but always towards zero.")
        .code("x INT -> INT", same)
        .code("x BIGINT -> BIGINT", same)
        .rounds_to_places(f64::trunc, Rounding::Down)
        .example("TRUNC(-2.9)", "-2")
        .example("TRUNC(2.987, 1)", "2.900");
}

pub(super) fn same<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    Ok(call.value(0))
}

impl Function {
    fn rounds_whole(&mut self, double: fn(f64) -> f64, rounding: Rounding) -> &mut Self {
        self.code("x INT -> INT", same)
            .code("x BIGINT -> BIGINT", same)
            .code("x DOUBLE -> DOUBLE", move |call| Ok(Value::Double(double(call.double(0)?))))
            .code("x DECIMAL -> DECIMAL", move |c| {
                c.new_decimal(round(*c.decimal(0)?, 0, rounding)?)
            })
    }

    fn rounds_to_places(&mut self, double: fn(f64) -> f64, rounding: Rounding) -> &mut Self {
        self.code("x DOUBLE -> BIGINT", move |call| {
            Ok(Value::BigInt(to_integer(Value::Double(double(call.double(0)?)))?))
        })
        .code("x DECIMAL -> DECIMAL", move |c| c.new_decimal(c.decimal(0)?.rescale(0, rounding)?))
        .rule(|signature, _| {
            let (precision, scale) = digits(&signature.returns);
            let precision = precision.saturating_sub(scale).max(1);
            signature.returns = SqlType::Decimal { precision, scale: 0 };
            Ok(())
        })
        .code("x DOUBLE, places INT -> DOUBLE", move |call| {
            let (x, places) = (call.double(0)?, call.int(1)?);
            // It is the printed number that is rounded. One too large for a decimal is whole.
            Ok(Value::Double(match Decimal::from_f64(x) {
                Ok(decimal) => round(decimal, places, rounding)?.to_f64(),
                Err(_) => x,
            }))
        })
        .code("x DECIMAL, places INT -> DECIMAL", move |call| {
            call.new_decimal(round(*call.decimal(0)?, call.int(1)?, rounding)?)
        })
    }
}

/// Turns the digits after `places` into zeros, keeping the scale.
fn round(x: Decimal, places: i32, rounding: Rounding) -> Flow<Decimal> {
    let dropped = (i64::from(x.scale()) - i64::from(places)).clamp(0, u32::MAX.into()) as u32;
    let whole = Decimal::new(x.unscaled(), dropped).rescale(0, rounding)?;
    let unscaled = whole.rescale(dropped, Rounding::Exact)?.unscaled();
    Ok(Decimal::new(unscaled, x.scale()))
}
