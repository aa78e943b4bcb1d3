//! Arithmetic and subscripts.

use weir_types::{Decimal, Rounding, SqlType, Value};

use super::sequence::join;
use crate::call::{Call, Flow, Outcome, Stop};
use crate::library::{Function, Library, digits};
use crate::{Argument, EvalError, Signature, equal};

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("+", "Adds numbers, or joins strings. An integer that overflows is an error.")
        .arithmetic(|a, b| exact(a.checked_add(b)), |a, b| a + b, |a, b, _| Ok(a.checked_add(b)?))
        .rule(|signature, operands| decimal_type(signature, operands, sum_digits))
        .code("a STRING, b STRING -> STRING", |c| join(c, [c.text(0)?, c.text(1)?].into_iter()))
        .rule(no_bare_null)
        .example("2 + 3", "5")
        .example("1 + 0.25", "1.25")
        .example("'tail' + 'race'", "'tailrace'")
        .example("2147483647 + 1", "error");
    library
        .scalar("-", "Subtracts.")
        .arithmetic(|a, b| exact(a.checked_sub(b)), |a, b| a - b, |a, b, _| Ok(a.checked_sub(b)?))
        .rule(|signature, operands| decimal_type(signature, operands, sum_digits))
        .example("2 - 3.5", "-1.5");
    library
        .scalar("*", "Multiplies. The scale of a decimal product is the sum of the two scales.")
        .arithmetic(|a, b| exact(a.checked_mul(b)), |a, b| a * b, |a, b, _| Ok(a.checked_mul(b)?))
        .rule(|signature, operands| {
            decimal_type(signature, operands, |[w1, s1], [w2, s2]| [w1 + w2 + 1, s1 + s2])
        })
        .example("1.5 * 0.20", "0.300");
    library
        .scalar(
            "/",
            "Divides. An integer quotient is truncated. A decimal one is rounded half up, to at \
             least six places. Only doubles can be divided by zero.",
        )
        .arithmetic(
            |a, b| exact(a.checked_div(divisor(b)?)),
            |a, b| a / b,
            |a, b, scale| Ok(a.checked_div(b, scale)?),
        )
        .rule(|signature, operands| {
            decimal_type(signature, operands, |[w1, s1], [w2, s2]| {
                [w1 + s2, (s1 + w2 + s2 + 1).max(6)]
            })
        })
        .example("-7 / 2", "-3")
        .example("2.0 / 3.0", "0.666667")
        .example("1 / 0", "error")
        .example("1E0 / 0", "Infinity");
    library
        .scalar("%", "The remainder of a division, with the sign of `a`.")
        .arithmetic(
            |a, b| Ok(a.wrapping_rem(divisor(b)?)),
            |a, b| a % b,
            |a, b, _| Ok(a.checked_rem(b)?),
        )
        .rule(|signature, operands| {
            decimal_type(signature, operands, |[w1, s1], [w2, s2]| [w1.min(w2), s1.max(s2)])
        })
        .example("-7 % 2", "-1")
        .example("7.5 % 2", "1.5");
    library
        .scalar("NEGATE", "Changes a number's sign. It is written `-x`.")
        .code("x INT -> INT", |c| Ok(Value::Int(exact(operand(c.int(0))?.checked_neg())?)))
        .code("x BIGINT -> BIGINT", |c| {
            Ok(Value::BigInt(exact(operand(c.bigint(0))?.checked_neg())?))
        })
        .code("x DOUBLE -> DOUBLE", |c| Ok(Value::Double(-operand(c.double(0))?)))
        .code("x DECIMAL -> DECIMAL", |c| c.new_decimal(operand(c.decimal(0))?.checked_neg()?))
        .example("-(1 + 2)", "-3");
    library
        .scalar(
            "[]",
            "An array's element, counting from 1 or back from -1, or a map's value for a key. NULL \
             if there is none.",
        )
        .code("array ARRAY<T>, index INT -> T", |call| {
            let (array, index) = (call.array(0)?, call.int(1)? as isize);
            let position = if index < 0 { array.len() as isize + index } else { index - 1 };
            array.get(position as usize).copied().ok_or(Stop::Null)
        })
        .code("map MAP<K, V>, key K -> V", |call| {
            let key = call.value(1);
            let entry = call.map(0)?.iter().find(|(candidate, _)| equal(candidate, &key));
            entry.map(|&(_, value)| value).ok_or(Stop::Null)
        })
        .example("ARRAY[5, 6, 7][-1]", "7")
        .example("ARRAY[5, 6, 7][0]", "NULL")
        .example("MAP('a' := 1)['a']", "1");
}

impl Function {
    /// Adds an overload for each type of number. The last is for decimals, whose code is given the
    /// result's scale.
    fn arithmetic(
        &mut self,
        integers: impl Fn(i64, i64) -> Flow<i64> + Copy + Send + Sync + 'static,
        doubles: impl Fn(f64, f64) -> f64 + Copy + Send + Sync + 'static,
        decimals: fn(Decimal, Decimal, u32) -> Flow<Decimal>,
    ) -> &mut Self {
        self.code("a INT, b INT -> INT", move |call| {
            let (a, b) = operands(call, Call::int)?;
            Ok(Value::Int(exact(integers(a.into(), b.into())?.try_into().ok())?))
        })
        .rule(no_bare_null)
        .code("a BIGINT, b BIGINT -> BIGINT", move |call| {
            operands(call, Call::bigint).and_then(|(a, b)| integers(a, b)).map(Value::BigInt)
        })
        .rule(no_bare_null)
        .code("a DOUBLE, b DOUBLE -> DOUBLE", move |call| {
            operands(call, Call::double).map(|(a, b)| Value::Double(doubles(a, b)))
        })
        .rule(no_bare_null)
        .code("a DECIMAL, b DECIMAL -> DECIMAL", move |call| -> Outcome<'_> {
            let (a, b) = operands(call, Call::decimal)?;
            let (_, scale) = digits(&call.signature.returns);
            call.new_decimal(decimals(*a, *b, scale)?.rescale(scale, Rounding::Exact)?)
        })
    }
}

#[inline]
pub(super) fn operand<T>(read: Flow<T>) -> Flow<T> {
    read.map_err(|_| EvalError::NULL_OPERAND.into())
}

#[inline]
fn operands<C, T>(call: &C, read: impl Fn(&C, usize) -> Flow<T>) -> Flow<(T, T)> {
    Ok((operand(read(call, 0))?, operand(read(call, 1))?))
}

#[inline]
pub(super) fn exact<T>(result: Option<T>) -> Flow<T> {
    result.ok_or(EvalError::OVERFLOW.into())
}

fn divisor(value: i64) -> Flow<i64> {
    if value == 0 { Err(EvalError::DIVISION_BY_ZERO.into()) } else { Ok(value) }
}

fn no_bare_null(_: &mut Signature, operands: &[Argument]) -> Result<(), String> {
    match operands.iter().any(|operand| *operand.ty() == SqlType::Null) {
        true => Err("an operand is NULL, which has no type; cast it to one".into()),
        false => Ok(()),
    }
}

/// The digits of a decimal type before and after its point.
type Places = [u64; 2];

fn sum_digits([w1, s1]: Places, [w2, s2]: Places) -> Places {
    [w1.max(w2) + 1, s1.max(s2)]
}

fn decimal_type(
    signature: &mut Signature,
    operands: &[Argument],
    combine: fn(Places, Places) -> Places,
) -> Result<(), String> {
    let places = |position: usize| {
        let (precision, scale) = digits(&signature.parameters[position]);
        [precision.saturating_sub(scale), scale].map(u64::from)
    };
    let [whole, scale] = combine(places(0), places(1));
    let precision = u32::try_from((whole + scale).max(1))
        .map_err(|_| "the result has too many digits; cast the operands to smaller decimals")?;
    signature.returns = SqlType::Decimal { precision, scale: scale as u32 };
    no_bare_null(signature, operands)
}
