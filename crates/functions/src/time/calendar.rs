//! Converts between days or milliseconds since 1970 and the calendar, for the years -9999 to 9999.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use crate::EvalError;

pub const DAY: i64 = 86_400_000;
pub const OUT_OF_RANGE: EvalError = EvalError("the year is outside -9999 to 9999");
pub const NO_SUCH_TIME: EvalError = EvalError("the text names a date or time that does not exist");

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub fn instant(millis: i64) -> Result<Timestamp, EvalError> {
    Timestamp::from_millisecond(millis).map_err(|_| OUT_OF_RANGE)
}

/// What a clock in UTC shows.
pub fn civil(millis: i64) -> Result<DateTime, EvalError> {
    match instant(millis) {
        Ok(instant) => Ok(Offset::UTC.to_datetime(instant)),
        // Instants stop a day short of the calendar, whose last day is a common stand-in for never.
        Err(_) => {
            EPOCH.checked_add(jiff::SignedDuration::from_millis(millis)).map_err(|_| OUT_OF_RANGE)
        }
    }
}

/// When a clock in UTC shows this.
pub fn millis(civil: DateTime) -> i64 {
    let second = (i64::from(civil.hour()) * 60 + i64::from(civil.minute())) * 60;
    let millisecond = (second + i64::from(civil.second())) * 1000 + i64::from(civil.millisecond());
    i64::from(days(civil.date())) * DAY + millisecond
}

pub fn days(date: Date) -> i32 {
    (date.duration_since(EPOCH.date()).as_secs() / 86_400) as i32
}

/// A day past the end of its month is the month's last, as in Java's default resolver.
pub fn clamped_date(year: i64, month: i64, day: i64) -> Result<Date, EvalError> {
    let year = i16::try_from(year).map_err(|_| OUT_OF_RANGE)?;
    let first = i8::try_from(month).ok().and_then(|month| Date::new(year, month, 1).ok());
    let first = first.filter(|_| (1..=31).contains(&day)).ok_or(NO_SUCH_TIME)?;
    Date::new(year, first.month(), first.days_in_month().min(day as i8)).map_err(|_| NO_SUCH_TIME)
}
