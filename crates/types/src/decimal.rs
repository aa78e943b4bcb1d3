//! Exact decimal numbers of up to 76 digits, which need no allocation.

use std::cmp::Ordering;
use std::fmt;
use std::io::{Cursor, Write};
use std::str::FromStr;

use ethnum::{I256, U256};

/// `unscaled × 10^-scale`. Equality and order ignore the scale; printing keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decimal {
    unscaled: I256,
    scale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("not a decimal number")]
    Syntax,
    #[error("the number has too many digits for its type")]
    Overflow,
    #[error("the number has more decimal places than its type")]
    Inexact,
    #[error("division by zero")]
    DivisionByZero,
}

/// What happens to the digits that a smaller scale drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// They must be zeros.
    Exact,
    /// To the nearest, and away from zero on a tie.
    HalfUp,
    /// To the nearest, and to the greater on a tie.
    HalfCeiling,
    /// Towards zero.
    Down,
    Floor,
    Ceiling,
}

type Result<T> = std::result::Result<T, DecimalError>;

impl Decimal {
    pub const MAX_DIGITS: u32 = 76;

    pub fn new(unscaled: impl Into<I256>, scale: u32) -> Self {
        Self { unscaled: unscaled.into(), scale }
    }

    pub fn unscaled(&self) -> I256 {
        self.unscaled
    }

    pub fn scale(&self) -> u32 {
        self.scale
    }

    /// The digits of the unscaled value; zero has one.
    pub fn digits(&self) -> u32 {
        match self.unscaled.unsigned_abs().into_words() {
            (0, low) => low.checked_ilog10().unwrap_or(0) + 1,
            _ => 20 + Self::new(self.unscaled / 10i128.pow(20), 0).digits(),
        }
    }

    pub fn rescale(self, scale: u32, rounding: Rounding) -> Result<Self> {
        let unscaled = match scale.cmp(&self.scale) {
            Ordering::Equal => self.unscaled,
            _ if self.unscaled == 0 => I256::ZERO,
            Ordering::Greater => shift(self.unscaled, scale - self.scale)?,
            // A divisor too large to hold is also larger than twice any value.
            Ordering::Less => {
                divide(self.unscaled, power(self.scale - scale).unwrap_or(I256::MAX), rounding)?
            }
        };
        Ok(Self { unscaled, scale })
    }

    /// The same number as a `DECIMAL(precision, scale)`.
    pub fn fit(self, precision: u32, scale: u32, rounding: Rounding) -> Result<Self> {
        let fitted = self.rescale(scale, rounding)?;
        if fitted.digits() > precision { Err(DecimalError::Overflow) } else { Ok(fitted) }
    }

    pub fn checked_neg(self) -> Result<Self> {
        held(self.unscaled.checked_neg(), self.scale)
    }

    pub fn checked_add(self, other: Self) -> Result<Self> {
        let (a, b, scale) = align(self, other)?;
        held(a.checked_add(b), scale)
    }

    pub fn checked_sub(self, other: Self) -> Result<Self> {
        self.checked_add(other.checked_neg()?)
    }

    pub fn checked_mul(self, other: Self) -> Result<Self> {
        held(multiply(self.unscaled, other.unscaled), self.scale.saturating_add(other.scale))
    }

    /// The quotient at `scale`, rounded half up.
    pub fn checked_div(self, other: Self, scale: u32) -> Result<Self> {
        let places = scale.saturating_add(other.scale);
        let divisor = shift(other.unscaled, self.scale.saturating_sub(places))?;
        let places = places.saturating_sub(self.scale);
        let unscaled = match shift(self.unscaled, places) {
            Ok(dividend) => divide(dividend, divisor, Rounding::HalfUp)?,
            Err(_) => divide_long(self.unscaled, places, divisor)?,
        };
        Ok(Self { unscaled, scale })
    }

    pub fn checked_rem(self, other: Self) -> Result<Self> {
        let (a, b, scale) = align(self, other)?;
        Ok(Self { unscaled: split(a, b)?.1, scale })
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        // Both operands are exact in this range, so the division rounds once.
        if self.unscaled.unsigned_abs() < 1 << 53 && self.scale <= 18 {
            return self.unscaled.as_i64() as f64 / 10i64.pow(self.scale) as f64;
        }
        let mut text = Cursor::new([0; 96]);
        write!(text, "{}e-{}", self.unscaled, self.scale).expect("78 and 10 digits fit");
        let text = str::from_utf8(&text.get_ref()[..text.position() as usize]);
        text.ok().and_then(|text| text.parse().ok()).expect("a decimal prints as a number")
    }

    /// The shortest decimal that reads back as `value`.
    pub fn from_f64(value: f64) -> Result<Self> {
        ryu::Buffer::new().format(value).parse()
    }

    /// Reads an unscaled value in big-endian two's complement, as Avro and Protobuf hold it.
    pub fn from_be_bytes(bytes: &[u8], scale: u32) -> Result<Self> {
        let mut all = [if bytes.first().is_some_and(|&byte| byte >= 0x80) { 0xff } else { 0 }; 32];
        let start = 32usize.checked_sub(bytes.len()).ok_or(DecimalError::Overflow)?;
        all[start..].copy_from_slice(bytes);
        Ok(Self { unscaled: I256::from_be_bytes(all), scale })
    }

    /// Gives `use_bytes` the unscaled value in the shortest big-endian two's complement.
    pub fn with_be_bytes<T>(&self, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        let magnitude = if self.unscaled < 0 { !self.unscaled } else { self.unscaled };
        let spare = (magnitude.leading_zeros() as usize - 1) / 8;
        use_bytes(&self.unscaled.to_be_bytes()[spare..])
    }
}

fn held(unscaled: Option<I256>, scale: u32) -> Result<Decimal> {
    unscaled.map(|unscaled| Decimal { unscaled, scale }).ok_or(DecimalError::Overflow)
}

fn power(exponent: u32) -> Option<I256> {
    let small = 10i64.checked_pow(exponent).map(I256::from);
    small.or_else(|| multiply(power(exponent / 2)?, power(exponent.div_ceil(2))?))
}

/// Most operands fit 64 bits, where arithmetic is several times faster.
fn narrow(a: I256, b: I256) -> Option<(i128, i128)> {
    Some((i64::try_from(a).ok()?.into(), i64::try_from(b).ok()?.into()))
}

fn multiply(a: I256, b: I256) -> Option<I256> {
    narrow(a, b).map(|(a, b)| I256::new(a * b)).or_else(|| a.checked_mul(b))
}

/// The quotient, towards zero, and the remainder.
fn split(dividend: I256, divisor: I256) -> Result<(I256, I256)> {
    let quotient = match narrow(dividend, divisor) {
        _ if divisor == 0 => return Err(DecimalError::DivisionByZero),
        Some((dividend, divisor)) => I256::new(dividend / divisor),
        None => dividend.checked_div(divisor).ok_or(DecimalError::Overflow)?,
    };
    Ok((quotient, dividend - quotient * divisor))
}

/// Divides `dividend × 10^places`, which is too large to hold, a digit at a time.
fn divide_long(dividend: I256, places: u32, divisor: I256) -> Result<I256> {
    let sign = dividend.signum() * divisor.signum();
    let (mut quotient, remainder) = split(dividend, divisor)?;
    let (mut remainder, divisor) = (remainder.unsigned_abs(), divisor.unsigned_abs());
    let add = |sum: I256, digit: U256| sum.checked_add(sign * digit.as_i256());
    for _ in 0..places {
        let tens = remainder.checked_mul(U256::new(10)).ok_or(DecimalError::Overflow)?;
        quotient = add(shift(quotient, 1)?, tens / divisor).ok_or(DecimalError::Overflow)?;
        remainder = tens % divisor;
    }
    add(quotient, (remainder >= divisor - remainder).into()).ok_or(DecimalError::Overflow)
}

fn shift(value: I256, places: u32) -> Result<I256> {
    if places == 0 || value == 0 {
        return Ok(value);
    }
    power(places).and_then(|power| multiply(value, power)).ok_or(DecimalError::Overflow)
}

fn align(a: Decimal, b: Decimal) -> Result<(I256, I256, u32)> {
    let scale = a.scale.max(b.scale);
    Ok((shift(a.unscaled, scale - a.scale)?, shift(b.unscaled, scale - b.scale)?, scale))
}

fn divide(dividend: I256, divisor: I256, rounding: Rounding) -> Result<I256> {
    let (quotient, remainder) = split(dividend, divisor)?;
    let remainder = remainder.unsigned_abs();
    let sign = dividend.signum() * divisor.signum();
    let away = remainder != 0
        && match rounding {
            Rounding::Exact => return Err(DecimalError::Inexact),
            Rounding::HalfCeiling if sign < 0 => remainder > divisor.unsigned_abs() - remainder,
            Rounding::HalfUp | Rounding::HalfCeiling => {
                remainder >= divisor.unsigned_abs() - remainder
            }
            Rounding::Down => false,
            Rounding::Floor => sign < 0,
            Rounding::Ceiling => sign > 0,
        };
    Ok(if away { quotient + sign } else { quotient })
}

impl From<i64> for Decimal {
    fn from(value: i64) -> Self {
        Self::new(value, 0)
    }
}

/// Accepts a sign, a fraction and an exponent: `-1.50`, `.5`, `12E-3`.
impl FromStr for Decimal {
    type Err = DecimalError;

    fn from_str(text: &str) -> Result<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => {
                (number, exponent.parse::<i16>().map_err(|_| DecimalError::Syntax)?)
            }
            None => (text, 0),
        };
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        if whole.len() + fraction.len() == 0 || !digits.clone().all(|byte| byte.is_ascii_digit()) {
            return Err(DecimalError::Syntax);
        }
        let digits = digits.map(|byte| byte - b'0').skip_while(|&digit| digit == 0);
        let magnitude = match digits.clone().count() {
            0..=18 => I256::from(digits.fold(0, |sum, digit| sum * 10 + i64::from(digit))),
            19..=76 => digits.fold(I256::ZERO, |sum, digit| sum * 10 + I256::from(digit)),
            _ => return Err(DecimalError::Overflow),
        };
        let unscaled = if number.starts_with('-') { -magnitude } else { magnitude };
        let scale = fraction.len() as i64 - i64::from(exponent);
        let unscaled = shift(unscaled, (-scale).max(0) as u32)?;
        Ok(Self { unscaled, scale: scale.max(0) as u32 })
    }
}

/// Plain notation, with every place of the scale.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.unscaled < 0 { "-" } else { "" };
        let (magnitude, places) = (self.unscaled.unsigned_abs(), self.scale as usize);
        match (u64::try_from(magnitude), 10u64.checked_pow(self.scale)) {
            _ if places == 0 => write!(f, "{sign}{magnitude}"),
            (Ok(small), Some(unit)) => {
                write!(f, "{sign}{}.{:0places$}", small / unit, small % unit)
            }
            _ => {
                let digits = magnitude.to_string();
                let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(f, "{sign}{whole}.{fraction}")
            }
        }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        match align(*self, *other) {
            Ok((a, b, _)) => a.cmp(&b),
            // The one that overflowed when shifted is further from zero.
            Err(_) if self.scale < other.scale => self.unscaled.cmp(&I256::ZERO),
            Err(_) => I256::ZERO.cmp(&other.unscaled),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}
