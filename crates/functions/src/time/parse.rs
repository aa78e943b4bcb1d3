//! Reads a date or a time by a pattern. Letters may be in either case.

use jiff::Timestamp;
use jiff::civil::Date;

use super::calendar::{self, DAY, NO_SUCH_TIME};
use super::format::field_of;
use super::offset::strip_word;
use super::pattern::{Field, Item, Number, Pattern};
use super::zone::Zone;
use crate::EvalError;
use crate::call::Compile;

type Result<T> = std::result::Result<T, EvalError>;

const MISMATCH: EvalError = EvalError("the text does not fit the date pattern");

/// The pattern of a `TIMESTAMP_FORMAT`.
pub struct TimestampPattern(Pattern);

impl TimestampPattern {
    pub fn new(pattern: &str) -> Result<Self> {
        Pattern::compile(pattern).map(Self)
    }

    /// Milliseconds since 1970. A text that names no zone is in UTC.
    pub fn parse(&self, text: &str) -> Result<i64> {
        self.0.read_timestamp(text, &Zone::UTC)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// Those of `DateTimeFormatter`.
    Strict,
    /// Those of `SimpleDateFormat`: a number has any width, a field past its range carries over,
    /// and text may follow.
    Lenient,
}

#[derive(Clone)]
struct Reader<'t> {
    rest: &'t str,
    rules: Rules,
    fields: [Option<i64>; Field::COUNT],
    offset: Option<i32>,
    zone: Option<Zone>,
}

impl Pattern {
    /// Fields that the pattern lacks are those of the start of 1970. The text's own offset or zone
    /// comes before `zone`.
    pub fn read_timestamp(&self, text: &str, zone: &Zone) -> Result<i64> {
        let read = self.read(text, Rules::Strict)?;
        let local = read.days()? * DAY + read.time()?;
        match read.offset {
            Some(seconds) => Ok(local - i64::from(seconds) * 1000),
            None => read.zone.as_ref().unwrap_or(zone).instant_of(local),
        }
    }

    /// The text must name a day, and may name a time too.
    pub fn read_whole_date(&self, text: &str) -> Result<i32> {
        let read = self.read(text, Rules::Strict)?;
        let has = |fields: &[Field]| fields.iter().all(|&field| read.get(field).is_some());
        let ways =
            [&[Field::Month, Field::Day][..], &[Field::DayOfYear], &[Field::Week, Field::Weekday]];
        if read.year().is_none() || !ways.into_iter().any(has) {
            return Err(EvalError("the date pattern needs a year, a month and a day"));
        }
        Ok((read.days()? + read.time()? / DAY) as i32)
    }

    pub fn read_lenient_date(&self, text: &str) -> Result<i32> {
        let read = self.read(text, Rules::Lenient)?;
        if read.time()? != 0 || read.offset.is_some_and(|seconds| seconds != 0) {
            return Err(EvalError("the text has a time of day; use PARSE_TIMESTAMP"));
        }
        i32::try_from(read.days()?).map_err(|_| calendar::OUT_OF_RANGE)
    }

    pub fn read_time(&self, text: &str) -> Result<i32> {
        let read = self.read(text, Rules::Strict)?;
        let (date, time) = read.fields.split_at(Field::Half as usize);
        if date.iter().any(Option::is_some) || time.iter().all(Option::is_none) {
            return Err(EvalError("the pattern must have a time and no date; see PARSE_TIMESTAMP"));
        }
        Ok((read.time()? % DAY) as i32)
    }

    fn read<'t>(&self, rest: &'t str, rules: Rules) -> Result<Reader<'t>> {
        let mut reader =
            Reader { rest, rules, fields: [None; Field::COUNT], offset: None, zone: None };
        reader.items(&self.0).ok_or(MISMATCH)?;
        if reader.rest.is_empty() || rules == Rules::Lenient { Ok(reader) } else { Err(MISMATCH) }
    }
}

impl Reader<'_> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        items.iter().try_for_each(|item| self.item(item))
    }

    fn item(&mut self, item: &Item) -> Option<()> {
        match item {
            Item::Literal(text) => self.rest = strip_word(self.rest, text)?,
            Item::Number(number) => {
                let value = self.number(number)?;
                self.set(number.field, value)?;
            }
            Item::Name(field, names, others) => {
                let all = names.iter().zip(1..).chain(others.iter().zip(1..));
                let found =
                    all.filter_map(|(name, value)| Some((strip_word(self.rest, name)?, value)));
                let (rest, value) = found.min_by_key(|(rest, _)| rest.len())?;
                self.rest = rest;
                self.set(*field, value)?;
            }
            &Item::Fraction(digits) => {
                let value = self.digits(digits, digits, 0)?;
                self.set(Field::Nano, value * 10i64.pow(9 - digits as u32))?;
            }
            Item::Offset(prefix, style) => {
                self.rest = strip_word(self.rest, prefix)?;
                self.offset = Some(style.take(&mut self.rest)?);
            }
            Item::ZoneId | Item::ZoneName { .. } => self.zone = Some(Zone::take(&mut self.rest)?),
            Item::Optional(items) => {
                let before = self.clone();
                self.items(items).unwrap_or_else(|| *self = before);
            }
            Item::Padded(_, item) => {
                self.rest = self.rest.trim_start_matches(' ');
                self.item(item)?;
            }
        }
        Some(())
    }

    fn number(&mut self, number: &Number) -> Option<i64> {
        let &Number { least_digits: least, most_digits: most, reserved, .. } = number;
        if self.rules == Rules::Lenient {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
            let before = self.rest.len();
            let value = self.digits(1, if reserved > 0 { least } else { 9 }, 0)?;
            let is_reduced = number.is_year() && least <= 2 && before - self.rest.len() == 2;
            return Some(if is_reduced { near_year(value) } else { value });
        }
        if number.is_reduced() {
            return Some(2000 + self.digits(2, 2, 0)?);
        } else if number.field == Field::Year
            && let Some(rest) = self.rest.strip_prefix('-')
        {
            self.rest = rest;
            return Some(-self.digits(least, most, reserved)?);
        }
        // A year wider than four letters needs a sign, and is past the calendar's end.
        self.digits(least, if number.is_year() && least >= 4 { least } else { most }, reserved)
    }

    /// Takes up to `most` digits, leaving `reserved` of them if that allows `least`.
    fn digits(&mut self, least: usize, most: usize, reserved: usize) -> Option<i64> {
        let reserved = if least == most { 0 } else { reserved };
        let available =
            self.rest.bytes().take(most + reserved).take_while(u8::is_ascii_digit).count();
        let count = available.saturating_sub(reserved).max(least);
        let (digits, rest) = self.rest.split_at_checked(count).filter(|_| count <= available)?;
        self.rest = rest;
        Some(digits.bytes().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
    }

    /// A field that is given twice must agree with itself.
    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        (*self.fields[field as usize].get_or_insert(value) == value).then_some(())
    }

    fn get(&self, field: Field) -> Option<i64> {
        self.fields[field as usize]
    }

    fn year(&self) -> Option<i64> {
        let before_era = self.get(Field::Era) == Some(1);
        let of_era =
            self.get(Field::YearOfEra).map(|year| if before_era { 1 - year } else { year });
        self.get(Field::Year).or(of_era).or(self.get(Field::WeekYear))
    }

    fn days(&self) -> Result<i64> {
        let year = self.year().unwrap_or(1970);
        let (month, day) = (self.get(Field::Month).unwrap_or(1), self.get(Field::Day).unwrap_or(1));
        let days_of = |date: Date| i64::from(calendar::days(date));
        let new_year = || calendar::clamped_date(year, 1, 1);
        let days = if let Some(day) = self.get(Field::DayOfYear) {
            days_of(new_year()?) + day - 1
        } else if let (Some(week @ ..54), None) = (self.get(Field::Week), self.get(Field::Day)) {
            let sunday =
                days_of(new_year()?) - i64::from(new_year()?.weekday().to_sunday_zero_offset());
            sunday + (week - 1) * 7 + self.get(Field::Weekday).unwrap_or(1).min(8) - 1
        } else if self.rules == Rules::Lenient {
            let (years, month) = ((month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
            days_of(calendar::clamped_date(year + years, month, 1)?) + day - 1
        } else {
            days_of(calendar::clamped_date(year, month, day)?)
        };
        if self.rules == Rules::Strict { self.check(days) } else { Ok(days) }
    }

    /// Fields that say the same in other ways must agree with the day.
    fn check(&self, days: i64) -> Result<i64> {
        let names_day = self.year().is_some() && self.get(Field::Day).is_some();
        let checked =
            [(Field::DayOfYear, true), (Field::Weekday, names_day), (Field::Quarter, names_day)];
        for (field, applies) in checked {
            if let (Some(value), true) = (self.get(field), applies)
                && field_of(calendar::civil(days * DAY)?, field) != value
            {
                return Err(NO_SUCH_TIME);
            }
        }
        Ok(days)
    }

    /// Milliseconds since midnight; a whole day for 24:00.
    fn time(&self) -> Result<i64> {
        let within = |field, range: std::ops::Range<i64>| match self.get(field) {
            Some(value) if !range.contains(&value) => Err(NO_SUCH_TIME),
            value => Ok(value),
        };
        let of_day = within(Field::NanoOfDay, 0..DAY * 1_000_000)?.map(|nanos| nanos / 1_000_000);
        if let Some(millis) = of_day.or(within(Field::MilliOfDay, 0..DAY)?) {
            return Ok(millis);
        }
        let afternoon = self.get(Field::Half).map(|half| half == 2);
        let in_half = within(Field::HalfHour, 0..12)?.or(within(Field::HalfHourFrom1, 0..13)?);
        let hour =
            within(Field::Hour, 0..25)?.or(within(Field::HourFrom1, 0..25)?.map(|hour| hour % 24));
        let hour = hour
            .unwrap_or(in_half.unwrap_or(0) % 12 + if afternoon == Some(true) { 12 } else { 0 });
        let minutes = hour * 60 + within(Field::Minute, 0..60)?.unwrap_or(0);
        let seconds = minutes * 60 + within(Field::Second, 0..60)?.unwrap_or(0);
        let millis =
            seconds * 1000 + within(Field::Nano, 0..1_000_000_000)?.unwrap_or(0) / 1_000_000;
        let agrees = afternoon.is_none_or(|afternoon| afternoon == (12..24).contains(&hour));
        if agrees && millis <= DAY { Ok(millis) } else { Err(NO_SUCH_TIME) }
    }
}

/// The year that ends in two digits, from 80 years ago to 20 ahead.
fn near_year(digits: i64) -> i64 {
    let earliest = i64::from(jiff::tz::Offset::UTC.to_datetime(Timestamp::now()).year()) - 80;
    earliest + (digits - earliest).rem_euclid(100)
}
