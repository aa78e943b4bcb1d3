//! Writes a date or a time by a pattern.

use bumpalo::collections::String as ArenaString;
use jiff::civil::DateTime;

use super::calendar::{self, DAY};
use super::iso::write_padded;
use super::pattern::{Field, Item, Pattern};
use super::zone::Zone;
use crate::EvalError;

/// What is written. Each kind has only its own fields.
#[derive(Clone, Copy)]
pub enum Subject<'z> {
    Date(i32),
    Time(i32),
    Timestamp(i64, &'z Zone),
}

struct Writer<'z> {
    subject: Subject<'z>,
    local: DateTime,
    offset: i32,
}

impl Pattern {
    pub fn write(&self, subject: Subject<'_>, out: &mut ArenaString<'_>) -> Result<(), EvalError> {
        let (millis, offset) = match subject {
            Subject::Date(days) => (i64::from(days) * DAY, 0),
            Subject::Time(millis) => (millis.into(), 0),
            Subject::Timestamp(millis, zone) => (millis, zone.offset_at(millis)),
        };
        let local = calendar::civil(millis.saturating_add(i64::from(offset) * 1000))?;
        let written = Writer { subject, local, offset }.items(&self.0, out);
        written.ok_or(EvalError("the pattern asks for a field that the value does not have"))
    }
}

impl Writer<'_> {
    fn items(&self, items: &[Item], out: &mut ArenaString<'_>) -> Option<()> {
        items.iter().try_for_each(|item| self.item(item, out))
    }

    fn item(&self, item: &Item, out: &mut ArenaString<'_>) -> Option<()> {
        let start = out.len();
        match (item, self.subject) {
            (Item::Literal(text), _) => out.push_str(text),
            (Item::Number(number), _) => {
                let value = self.field(number.field)?;
                let shown = if number.is_reduced() { value.abs() % 100 } else { value };
                if shown < 0 {
                    out.push('-');
                }
                write_padded(shown.unsigned_abs(), number.least_digits, out);
            }
            (Item::Name(field, names, _), _) => {
                out.push_str(names[self.field(*field)? as usize - 1])
            }
            (&Item::Fraction(digits), _) => {
                let nanos = self.field(Field::Nano)? as u64;
                write_padded(nanos / 10u64.pow(9 - digits as u32), digits, out);
            }
            (Item::Offset(prefix, style), Subject::Timestamp(..)) => {
                out.push_str(prefix);
                style.write(self.offset, out);
            }
            (Item::ZoneId, Subject::Timestamp(_, zone)) => zone.write_id(out),
            (Item::ZoneName { long }, Subject::Timestamp(at, zone)) => {
                zone.write_name(at, *long, out)
            }
            (Item::Offset(..) | Item::ZoneId | Item::ZoneName { .. }, _) => return None,
            (Item::Optional(items), _) => {
                self.items(items, out).unwrap_or_else(|| out.truncate(start))
            }
            (Item::Padded(width, item), _) => {
                self.item(item, out)?;
                out.insert_str(start, &" ".repeat((start + width).saturating_sub(out.len())));
            }
        }
        Some(())
    }

    fn field(&self, field: Field) -> Option<i64> {
        match self.subject {
            Subject::Date(_) if !field.is_of_date() => None,
            Subject::Time(_) if field.is_of_date() => None,
            _ => Some(field_of(self.local, field)),
        }
    }
}

pub(super) fn field_of(time: DateTime, field: Field) -> i64 {
    let get = |field| field_of(time, field);
    // Days from this day to the Saturday that ends its week.
    let to_saturday = || 7 - get(Field::Weekday);
    let is_next_years = || get(Field::DayOfYear) + to_saturday() > time.days_in_year().into();
    match field {
        Field::Era => 1 + i64::from(time.year() > 0),
        Field::Year => time.year().into(),
        Field::YearOfEra => time.year().max(1 - time.year()).into(),
        Field::WeekYear => get(Field::Year) + i64::from(is_next_years()),
        Field::Week if is_next_years() => 1,
        Field::Week => (get(Field::DayOfYear) + to_saturday() + 6) / 7,
        Field::WeekOfMonth => (get(Field::Day) + to_saturday() + 6) / 7,
        Field::WeekdayInMonth => (get(Field::Day) + 6) / 7,
        Field::Weekday => time.weekday().to_sunday_one_offset().into(),
        Field::Quarter => (get(Field::Month) + 2) / 3,
        Field::Month => time.month().into(),
        Field::Day => time.day().into(),
        Field::DayOfYear => time.day_of_year().into(),
        Field::Half => 1 + get(Field::Hour) / 12,
        Field::Hour => time.hour().into(),
        Field::HourFrom1 => (get(Field::Hour) + 23) % 24 + 1,
        Field::HalfHour => get(Field::Hour) % 12,
        Field::HalfHourFrom1 => (get(Field::Hour) + 11) % 12 + 1,
        Field::Minute => time.minute().into(),
        Field::Second => time.second().into(),
        Field::Nano => time.subsec_nanosecond().into(),
        Field::MilliOfDay => calendar::millis(time).rem_euclid(DAY),
        Field::NanoOfDay => get(Field::MilliOfDay) * 1_000_000,
    }
}
