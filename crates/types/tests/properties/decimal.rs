//! `Decimal` against arithmetic of unlimited precision.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};
use fastrand::Rng;
use weir_types::{Decimal, DecimalError, Rounding};

/// A number both ways. Lengths gather at the edges of 64, 128 and 256 bits, and digits make ties.
fn number(random: &mut Rng) -> (Decimal, BigDecimal) {
    let length = random.choice([1, 2, 3, 5, 18, 19, 20, 38, 39, 40, 75, 76]).unwrap();
    let digits = random.choice(["0123456789", "05", "09"]).unwrap();
    let digits: String = (0..length)
        .map(|_| random.choice(digits.as_bytes()).unwrap())
        .map(|&d| char::from(d))
        .collect();
    let scale = random.choice([0, 1, 2, 6, 19, 40]).unwrap();
    let text = format!("{}{digits}e-{scale}", if random.bool() { "-" } else { "" });
    (
        text.parse().unwrap(),
        BigDecimal::new(text.split('e').next().unwrap().parse().unwrap(), scale),
    )
}

fn pairs(seed: u64) -> impl Iterator<Item = ((Decimal, BigDecimal), (Decimal, BigDecimal))> {
    let mut random = Rng::with_seed(seed);
    (0..3000).map(move |_| (number(&mut random), number(&mut random)))
}

/// The result has the expected value and scale. Only one of over 76 digits may overflow.
#[track_caller]
fn assert_is(found: Result<Decimal, DecimalError>, expected: &BigDecimal) {
    match found {
        Ok(found) => {
            let (unscaled, scale) = expected.as_bigint_and_exponent();
            let found = (found.unscaled().to_string(), i64::from(found.scale()));
            assert_eq!(found, (unscaled.to_string(), scale));
        }
        Err(error) => {
            assert!(error == DecimalError::Overflow && expected.digits() > 76, "{expected}")
        }
    }
}

#[test]
fn sums_products_and_remainders_are_exact() {
    for ((a, x), (b, y)) in pairs(1) {
        let scale = i64::from(a.scale().max(b.scale()));
        assert_is(a.checked_mul(b), &(&x * &y).with_scale((a.scale() + b.scale()).into()));
        // Operands are brought to one scale first, which they must fit.
        if x.with_scale(scale).digits().max(y.with_scale(scale).digits()) <= 76 {
            assert_is(a.checked_add(b), &(&x + &y).with_scale(scale));
            assert_is(a.checked_sub(b), &(&x - &y).with_scale(scale));
            if !y.is_zero() {
                assert_is(a.checked_rem(b), &(&x % &y).with_scale(scale));
            }
        }
    }
}

#[test]
fn a_quotient_is_rounded_half_up() {
    for ((a, x), (b, y)) in pairs(2) {
        let scale = a.scale() + 7;
        if y.is_zero() {
            assert_eq!(a.checked_div(b, scale), Err(DecimalError::DivisionByZero));
            continue;
        }
        // One more digit, truncated, decides the rounding.
        let dividend = x.into_bigint_and_exponent().0 * BigInt::from(10).pow(8 + b.scale());
        let longer =
            BigDecimal::new(dividend / y.into_bigint_and_exponent().0, i64::from(scale) + 1);
        assert_is(
            a.checked_div(b, scale),
            &longer.with_scale_round(scale.into(), RoundingMode::HalfUp),
        );
    }
}

#[test]
fn rescaling_rounds_as_asked() {
    for ((a, x), (b, _)) in pairs(3) {
        let to_greater =
            if a.unscaled() < 0 { RoundingMode::HalfDown } else { RoundingMode::HalfUp };
        for (rounding, mode) in [
            (Rounding::HalfUp, RoundingMode::HalfUp),
            (Rounding::HalfCeiling, to_greater),
            (Rounding::Down, RoundingMode::Down),
            (Rounding::Floor, RoundingMode::Floor),
            (Rounding::Ceiling, RoundingMode::Ceiling),
        ] {
            assert_is(a.rescale(b.scale(), rounding), &x.with_scale_round(b.scale().into(), mode));
        }
        let is_inexact = x.with_scale(b.scale().into()) != x;
        assert_eq!(a.rescale(b.scale(), Rounding::Exact) == Err(DecimalError::Inexact), is_inexact);
    }
}

#[test]
fn order_digits_text_bytes_and_doubles_agree() {
    for ((a, x), (b, y)) in pairs(4) {
        assert_eq!(a.cmp(&b), x.cmp(&y));
        assert_eq!(u64::from(a.digits()), x.digits());
        assert_eq!(a.to_string(), x.to_plain_string());
        assert_is(a.to_string().parse(), &x);
        assert_eq!(a.to_f64(), x.to_plain_string().parse::<f64>().unwrap());
        let bytes = x.as_bigint_and_exponent().0.to_signed_bytes_be();
        assert_eq!(a.with_be_bytes(<[u8]>::to_vec), bytes);
        assert_is(Decimal::from_be_bytes(&bytes, a.scale()), &x);
    }
}
