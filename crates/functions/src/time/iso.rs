//! Dates and times as casts read and write them: ISO 8601, of which later parts may be left out.

use bumpalo::collections::String as ArenaString;
use jiff::civil::Date;

use super::calendar::{self, DAY, NO_SUCH_TIME};
use super::offset::parse_offset;
use crate::EvalError;

type Result<T> = std::result::Result<T, EvalError>;

/// Reads `2024`, `2024-03` or `2024-03-09`.
pub fn parse_date(text: &str) -> Result<i32> {
    let [year, month, day] = fields(text, '-', [4, 2, 2], 1)
        .ok_or(EvalError("the text is not a date of the form yyyy-MM-dd"))?;
    let date = Date::new(year as i16, month as i8, day as i8).map_err(|_| NO_SUCH_TIME)?;
    Ok(calendar::days(date))
}

/// Reads `17:05`, `17:05:30` or `17:05:30.25`.
pub fn parse_time(text: &str) -> Result<i32> {
    let time = time_of_day(text).filter(|&time| text.len() > 2 && i64::from(time) < DAY);
    time.ok_or(EvalError("the text is not a time of the form HH:mm:ss.SSS"))
}

/// Reads a date, then perhaps `T` and a time from the hour on, then perhaps `Z` or an offset.
pub fn parse_timestamp(text: &str) -> Result<i64> {
    let malformed = EvalError("the text is not a timestamp of the form yyyy-MM-ddTHH:mm:ss.SSS");
    let (date, rest) = text.split_once('T').unwrap_or((text, ""));
    let (time, offset) = rest.split_at(rest.find(['+', '-', 'Z']).unwrap_or(rest.len()));
    let time = if time.is_empty() { 0 } else { time_of_day(time).ok_or(malformed)? };
    let offset = if offset.is_empty() { 0 } else { parse_offset(offset).ok_or(malformed)? };
    let days = parse_date(date).map_err(|e| if e == NO_SUCH_TIME { e } else { malformed })?;
    Ok(i64::from(days) * DAY + i64::from(time) - i64::from(offset) * 1000)
}

/// From 00:00 to 24:00.
fn time_of_day(text: &str) -> Option<i32> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [hour, minute, second] = fields(whole, ':', [2, 2, 2], 0)?;
    let fits = minute < 60 && second < 60;
    let fraction_fits = fraction.is_empty() || (whole.len() == 8 && number(fraction).is_some());
    let time = (fits && fraction_fits).then(|| {
        let digits = fraction.bytes().map(|digit| i32::from(digit - b'0'));
        let millis: i32 = digits.zip([100, 10, 1]).map(|(digit, unit)| digit * unit).sum();
        ((hour * 60 + minute) * 60 + second) * 1000 + millis
    });
    time.filter(|&time| i64::from(time) <= DAY)
}

/// Up to three numbers of the given widths.
fn fields(text: &str, separator: char, widths: [usize; 3], absent: i32) -> Option<[i32; 3]> {
    let (mut parts, mut fields) = (text.split(separator), [absent; 3]);
    for ((field, width), part) in fields.iter_mut().zip(widths).zip(&mut parts) {
        *field = number(part).filter(|_| part.len() == width)?;
    }
    parts.next().is_none().then_some(fields)
}

/// One to nine digits.
pub fn number(digits: &str) -> Option<i32> {
    ((1..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| digits.bytes().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0')))
}

pub fn write_date(days: i64, out: &mut ArenaString<'_>) -> Result<()> {
    let date = calendar::civil(days.saturating_mul(DAY))?;
    if date.year() < 0 {
        out.push('-');
    }
    write_padded(date.year().unsigned_abs().into(), 4, out);
    for part in [date.month(), date.day()] {
        out.push('-');
        write_padded(part as u64, 2, out);
    }
    Ok(())
}

/// As ksqlDB writes a time: without milliseconds, and without seconds that are zero.
pub fn write_time(millis: i32, out: &mut ArenaString<'_>) {
    write_clock(millis.into(), millis / 1000 % 60 != 0, out);
}

pub fn write_timestamp(millis: i64, out: &mut ArenaString<'_>) -> Result<()> {
    write_date(millis.div_euclid(DAY), out)?;
    out.push('T');
    write_clock(millis, true, out);
    out.push('.');
    write_padded(millis.rem_euclid(1000) as u64, 3, out);
    Ok(())
}

fn write_clock(millis: i64, with_seconds: bool, out: &mut ArenaString<'_>) {
    let second = millis.rem_euclid(DAY) as u64 / 1000;
    write_padded(second / 3600, 2, out);
    for &part in &[second / 60 % 60, second % 60][..1 + usize::from(with_seconds)] {
        out.push(':');
        write_padded(part, 2, out);
    }
}

#[inline]
pub fn write_padded(number: u64, width: usize, out: &mut ArenaString<'_>) {
    if width == 2 && number < 100 {
        out.push(char::from(b'0' + (number / 10) as u8));
        return out.push(char::from(b'0' + (number % 10) as u8));
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    (digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}
