//! Time zones, by the identifiers and names that Java knows.

use std::sync::LazyLock;

use bumpalo::collections::String as ArenaString;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use super::calendar;
use super::offset::{OffsetStyle, parse_offset, strip_word};
use crate::EvalError;
use crate::call::Compile;

/// Zones that have names in English: standard, daylight, and the words before "Standard Time".
/// Reading a name gives the first zone that has it, with that zone's rules for the date.
const NAMED: [(&str, &str, &str, &str); 24] = [
    ("PST", "PDT", "Pacific", "America/Los_Angeles"),
    ("MST", "MDT", "Mountain", "America/Denver"),
    ("CST", "CDT", "Central", "America/Chicago"),
    ("EST", "EDT", "Eastern", "America/New_York"),
    ("AST", "ADT", "Atlantic", "America/Halifax"),
    ("NST", "NDT", "Newfoundland", "America/St_Johns"),
    ("AKST", "AKDT", "Alaska", "America/Anchorage"),
    ("HST", "HDT", "Hawaii-Aleutian", "Pacific/Honolulu"),
    ("BRT", "BRST", "Brasilia", "America/Sao_Paulo"),
    ("WET", "WEST", "Western European", "Atlantic/Canary"),
    ("CET", "CEST", "Central European", "Europe/Paris"),
    ("EET", "EEST", "Eastern European", "Europe/Bucharest"),
    ("MSK", "MSD", "Moscow", "Europe/Moscow"),
    ("SAST", "SAST", "South Africa", "Africa/Johannesburg"),
    ("IST", "IST", "India", "Asia/Kolkata"),
    ("CST", "CDT", "China", "Asia/Shanghai"),
    ("SGT", "SGST", "Singapore", "Asia/Singapore"),
    ("HKT", "HKST", "Hong Kong", "Asia/Hong_Kong"),
    ("JST", "JDT", "Japan", "Asia/Tokyo"),
    ("KST", "KDT", "Korean", "Asia/Seoul"),
    ("AWST", "AWDT", "Australian Western", "Australia/Perth"),
    ("ACST", "ACDT", "Australian Central", "Australia/Adelaide"),
    ("AEST", "AEDT", "Australian Eastern", "Australia/Sydney"),
    ("NZST", "NZDT", "New Zealand", "Pacific/Auckland"),
];

/// Names that do not follow the form of the others: short, long, and the zone.
const SPECIAL: [(&str, &str, &str); 3] = [
    ("UTC", "Coordinated Universal Time", "UTC"),
    ("GMT", "Greenwich Mean Time", "GMT"),
    ("BST", "British Summer Time", "Europe/London"),
];

/// The rules are built in, so that every worker gives the same answer.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

#[derive(Clone)]
pub struct Zone {
    rules: TimeZone,
    /// For a fixed offset, what was written before it: `UTC`, `GMT`, `UT` or nothing.
    prefix: Option<&'static str>,
}

impl Compile for Zone {
    fn compile(id: &str) -> Result<Self, EvalError> {
        Self::with_id(id)
            .ok_or(EvalError("the time zone is unknown; use one such as Europe/Paris or +02:00"))
    }
}

impl Zone {
    pub const UTC: Self = Self { rules: TimeZone::UTC, prefix: None };

    pub fn with_id(id: &str) -> Option<Self> {
        let prefixed = ["UTC", "GMT", "UT", ""].into_iter().find_map(|prefix| {
            let seconds = parse_offset(id.strip_prefix(prefix)?)?;
            Some(Self {
                rules: TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
                prefix: Some(prefix),
            })
        });
        prefixed.or_else(|| match id {
            "UT" => Some(Self::UTC),
            _ => DATABASE.get(id).ok().map(|rules| Self { rules, prefix: None }),
        })
    }

    /// Takes a zone's name or identifier from the front of `text`.
    pub fn take(text: &mut &str) -> Option<Self> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
        let word = &text[..text.bytes().take(40).take_while(is_part).count()];
        let (zone, length) = long_name_at(text).or_else(|| {
            // The longest start of the word that is a zone, since a literal may follow it.
            (1..=word.len()).rev().find_map(|length| Some((Self::named(&word[..length])?, length)))
        })?;
        *text = &text[length..];
        Some(zone)
    }

    fn named(word: &str) -> Option<Self> {
        let is = |name: &str| name.eq_ignore_ascii_case(word);
        let special = SPECIAL.iter().find(|(short, ..)| is(short)).map(|zone| zone.2);
        let usual = || NAMED.iter().find(|zone| is(zone.0) || is(zone.1)).map(|zone| zone.3);
        Self::with_id(special.or_else(usual).unwrap_or(if is("Z") { "Z" } else { word }))
    }

    /// The seconds that its clocks are ahead of UTC at an instant.
    pub fn offset_at(&self, millis: i64) -> i32 {
        self.rules.to_offset(nearest_instant(millis)).seconds()
    }

    fn standard_offset(&self, millis: i64) -> i32 {
        let info = self.rules.to_offset_info(nearest_instant(millis));
        info.offset().seconds() - if info.dst().is_dst() { 3600 } else { 0 }
    }

    /// The instant at which its clocks show `local`. Of two it is the earlier, and a time that the
    /// clocks skip is moved forward by the gap.
    pub fn instant_of(&self, local: i64) -> Result<i64, EvalError> {
        let offset = match self.rules.to_fixed_offset() {
            Ok(offset) => offset,
            Err(_) => match self.rules.to_ambiguous_timestamp(calendar::civil(local)?).offset() {
                AmbiguousOffset::Unambiguous { offset } => offset,
                AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => {
                    before
                }
            },
        };
        Ok(local.saturating_sub(i64::from(offset.seconds()) * 1000))
    }

    pub fn write_id(&self, out: &mut ArenaString<'_>) {
        match self.prefix {
            Some(prefix) => write_offset(prefix, self.offset_at(0), out),
            None => out.push_str(self.rules.iana_name().unwrap_or_default()),
        }
    }

    /// Writes its name at an instant: `PDT`, or `Pacific Daylight Time`.
    pub fn write_name(&self, millis: i64, long: bool, out: &mut ArenaString<'_>) {
        let (None, Some(id)) = (self.prefix, self.rules.iana_name()) else {
            return self.write_id(out);
        };
        let info = self.rules.to_offset_info(nearest_instant(millis));
        let (short, daylight) = (info.abbreviation(), info.dst().is_dst());
        let own = NAMED.iter().find(|zone| zone.3 == id);
        // Ireland, Israel and India all have an IST.
        let is_alike = |id| {
            Self::with_id(id)
                .is_some_and(|zone| zone.standard_offset(millis) == self.standard_offset(millis))
        };
        let alike = || {
            NAMED.iter().find(|zone| long && [zone.0, zone.1].contains(&short) && is_alike(zone.3))
        };
        let usual = own.or_else(alike);
        match (SPECIAL.iter().find(|zone| zone.0 == short), usual) {
            (Some(special), _) if long => out.push_str(special.1),
            (_, Some(zone)) if long => out.extend([zone.2, season(zone, daylight)]),
            _ if !short.starts_with(['+', '-']) => out.push_str(short),
            (_, Some(zone)) => out.push_str(if daylight { zone.1 } else { zone.0 }),
            _ => write_offset("GMT", info.offset().seconds(), out),
        }
    }
}

fn season(zone: &(&str, &str, &str, &str), daylight: bool) -> &'static str {
    match (daylight, zone.1.ends_with("DT")) {
        (false, _) => " Standard Time",
        (true, true) => " Daylight Time",
        (true, false) => " Summer Time",
    }
}

/// The zone whose long name starts the text, and that name's length.
fn long_name_at(text: &str) -> Option<(Zone, usize)> {
    let special = SPECIAL.iter().find_map(|zone| Some((zone.2, strip_word(text, zone.1)?)));
    let (id, rest) = special.or_else(|| {
        NAMED.iter().find_map(|zone| {
            let rest = strip_word(text, zone.2)?;
            [false, true]
                .into_iter()
                .find_map(|d| Some((zone.3, strip_word(rest, season(zone, d))?)))
        })
    })?;
    Some((Zone::with_id(id)?, text.len() - rest.len()))
}

fn write_offset(prefix: &str, seconds: i32, out: &mut ArenaString<'_>) {
    out.push_str(prefix);
    OffsetStyle { zero: Some(if prefix.is_empty() { "Z" } else { "" }), ..OffsetStyle::FULL }
        .write(seconds, out);
}

fn nearest_instant(millis: i64) -> Timestamp {
    calendar::instant(millis).unwrap_or(if millis < 0 { Timestamp::MIN } else { Timestamp::MAX })
}
