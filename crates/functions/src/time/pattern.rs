//! Compiles the patterns of Java's `DateTimeFormatter`, with the English of the United States.

use super::offset::OffsetStyle;
use crate::EvalError;
use crate::call::Compile;

pub struct Pattern(pub(super) Vec<Item>);

pub(super) enum Item {
    Literal(String),
    Number(Number),
    /// The names of a field's values, from 1: those to write, and others that are also read.
    Name(Field, Names, Names),
    /// So many digits of a second.
    Fraction(usize),
    Offset(&'static str, OffsetStyle),
    ZoneId,
    ZoneName {
        long: bool,
    },
    /// Left out when it cannot be written or read.
    Optional(Vec<Item>),
    /// Spaces before an item, to this width.
    Padded(usize, Box<Item>),
}

type Names = &'static [&'static str];

#[derive(Clone, Copy)]
pub(super) struct Number {
    pub field: Field,
    pub least_digits: usize,
    pub most_digits: usize,
    /// The digits of the fixed-width numbers that follow it directly.
    pub reserved: usize,
}

/// Those of a date come before those of a time.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Field {
    /// 1 before the common era, and 2 in it.
    Era,
    Year,
    YearOfEra,
    /// Weeks start on Sunday, and the first has the 1st of January.
    WeekYear,
    Week,
    WeekOfMonth,
    /// Which of its month's Mondays, say, a day is.
    WeekdayInMonth,
    /// From 1 for Sunday.
    Weekday,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// 1 before noon, and 2 after.
    Half,
    Hour,
    HourFrom1,
    HalfHour,
    HalfHourFrom1,
    Minute,
    Second,
    Nano,
    MilliOfDay,
    NanoOfDay,
}

impl Field {
    pub const COUNT: usize = Self::NanoOfDay as usize + 1;

    pub fn is_of_date(self) -> bool {
        self < Self::Half
    }
}

impl Number {
    /// Whether it is a year of two digits.
    pub fn is_reduced(&self) -> bool {
        self.is_year() && self.most_digits == 2
    }

    pub fn is_year(&self) -> bool {
        matches!(self.field, Field::Year | Field::YearOfEra | Field::WeekYear)
    }
}

/// Short, full and narrow.
type Styles = [Names; 3];

#[rustfmt::skip]
const MONTHS: Styles = [
    &["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    &["January", "February", "March", "April", "May", "June", "July", "August", "September",
      "October", "November", "December"],
    &["J", "F", "M", "A", "M", "J", "J", "A", "S", "O", "N", "D"],
];
const WEEKDAYS: Styles = [
    &["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"],
    &["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
    &["S", "M", "T", "W", "T", "F", "S"],
];
const QUARTERS: Styles = [
    &["Q1", "Q2", "Q3", "Q4"],
    &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"],
    &["1", "2", "3", "4"],
];
const ERAS: Styles = [&["BC", "AD"], &["Before Christ", "Anno Domini"], &["B", "A"]];

const MALFORMED: EvalError = EvalError(
    "the date pattern has an unknown letter, too many of one, or an open quote; put plain text in \
     single quotes",
);

impl Compile for Pattern {
    fn compile(mut text: &str) -> Result<Self, EvalError> {
        items(&mut text, 0).map(Self).ok_or(MALFORMED)
    }
}

/// Takes items up to the bracket that closes this depth.
fn items(rest: &mut &str, depth: usize) -> Option<Vec<Item>> {
    let mut all = Vec::new();
    while let Some(first) = rest.chars().next() {
        if first.is_ascii_alphabetic() {
            all.push(letters(rest)?);
            continue;
        }
        *rest = &rest[first.len_utf8()..];
        all.push(match first {
            '[' if depth < weir_types::limits::NESTING => Item::Optional(items(rest, depth + 1)?),
            ']' if depth > 0 => break,
            '[' | ']' | '{' | '}' | '#' => return None,
            '\'' => Item::Literal(quoted(rest)?),
            _ => Item::Literal(first.into()),
        });
    }
    let mut reserved = 0;
    for item in all.iter_mut().rev() {
        reserved = match item {
            Item::Fraction(digits) => reserved + *digits,
            Item::Number(number) => {
                number.reserved = reserved;
                if number.least_digits > 1 { reserved + number.least_digits } else { 0 }
            }
            _ => 0,
        };
    }
    Some(all)
}

/// Takes what follows an opening quote. Two quotes stand for one.
fn quoted(rest: &mut &str) -> Option<String> {
    let mut literal = String::new();
    loop {
        let (part, after) = rest.split_once('\'')?;
        literal += part;
        *rest = after;
        match after.strip_prefix('\'') {
            Some(after) => *rest = after,
            None => return Some(if literal.is_empty() { "'".into() } else { literal }),
        }
        literal.push('\'');
    }
}

/// Takes a run of one letter.
fn letters(rest: &mut &str) -> Option<Item> {
    let letter = rest.chars().next()?;
    let count = rest.chars().take_while(|&next| next == letter).count();
    *rest = &rest[count..];
    let digits = |field, most_digits| {
        Item::Number(Number { field, least_digits: count, most_digits, reserved: 0 })
    };
    let number = |field| digits(field, if count == 2 { 2 } else { 18 });
    let name = |field, [short, full, narrow]: Styles| match count {
        4 => Item::Name(field, full, short),
        5 => Item::Name(field, narrow, narrow),
        _ => Item::Name(field, short, full),
    };
    Some(match (letter, count) {
        ('G', 1..=5) => name(Field::Era, ERAS),
        ('u', 1..=18) => number(Field::Year),
        ('y', 1..=18) => number(Field::YearOfEra),
        ('Y', 1..=18) => number(Field::WeekYear),
        ('w', 1..=2) => number(Field::Week),
        ('W', 1) => number(Field::WeekOfMonth),
        ('F', 1) => number(Field::WeekdayInMonth),
        ('e', 1..=2) | ('c', 1) => number(Field::Weekday),
        ('E', 1..=5) | ('e' | 'c', 3..=5) => name(Field::Weekday, WEEKDAYS),
        ('Q' | 'q', 1..=2) => number(Field::Quarter),
        ('Q' | 'q', 3..=5) => name(Field::Quarter, QUARTERS),
        ('M' | 'L', 1..=2) => number(Field::Month),
        ('M' | 'L', 3..=5) => name(Field::Month, MONTHS),
        ('d', 1..=2) => number(Field::Day),
        ('D', 1..=3) => digits(Field::DayOfYear, 3),
        ('a', 1) => Item::Name(Field::Half, &["AM", "PM"], &[]),
        ('H', 1..=2) => number(Field::Hour),
        ('k', 1..=2) => number(Field::HourFrom1),
        ('K', 1..=2) => number(Field::HalfHour),
        ('h', 1..=2) => number(Field::HalfHourFrom1),
        ('m', 1..=2) => number(Field::Minute),
        ('s', 1..=2) => number(Field::Second),
        ('S', 1..=9) => Item::Fraction(count),
        ('n', 1..=18) => digits(Field::Nano, 18),
        ('A', 1..=18) => digits(Field::MilliOfDay, 18),
        ('N', 1..=18) => digits(Field::NanoOfDay, 18),
        ('V', 2) => Item::ZoneId,
        ('z', 1..=4) => Item::ZoneName { long: count == 4 },
        ('p', _) => Item::Padded(count, Box::new(letters(rest)?)),
        _ => return offset(letter, count),
    })
}

fn offset(letter: char, count: usize) -> Option<Item> {
    let full = OffsetStyle::FULL;
    let local = OffsetStyle { zero: Some(""), ..full };
    Some(match (letter, count) {
        ('O', 1) => Item::Offset("GMT", OffsetStyle { hour_digits: 1, least_parts: 1, ..local }),
        ('O' | 'Z', 4) => Item::Offset("GMT", local),
        ('Z', 1..=3) => offset('x', 2)?,
        ('Z', 5) => Item::Offset("", full),
        ('X' | 'x', 1..=5) => {
            let separator = if count == 3 || count == 5 { ":" } else { "" };
            let (least_parts, most_parts) = (count.min(2), if count > 3 { 3 } else { 2 });
            let zero = (letter == 'X').then_some("Z");
            Item::Offset("", OffsetStyle { separator, least_parts, most_parts, zero, ..full })
        }
        _ => return None,
    })
}
