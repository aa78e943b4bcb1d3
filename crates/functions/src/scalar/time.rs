//! Functions of dates and times.

use jiff::Timestamp;
use weir_types::Value;

use super::operator::exact;
use crate::call::{Cached, Call, Flow, Outcome, finish};
use crate::library::{Function, Library};
use crate::time::calendar::DAY;
use crate::time::format::Subject;
use crate::time::pattern::Pattern;
use crate::time::zone::Zone;

pub(super) fn declare(library: &mut Library) {
    conversions(library);
    arithmetic(library);
    text(library);
}

fn conversions(library: &mut Library) {
    library
        .scalar("UNIX_TIMESTAMP", "The milliseconds since 1970 of a timestamp, or of the present.")
        .code("-> BIGINT", |_| Ok(Value::BigInt(Timestamp::now().as_millisecond())))
        .code("timestamp TIMESTAMP -> BIGINT", |call| call.timestamp(0).map(Value::BigInt))
        .example("UNIX_TIMESTAMP('1970-01-01T00:00:01.5')", "1500")
        .example("UNIX_TIMESTAMP() > 0", "true");
    library
        .scalar("UNIX_DATE", "The days since 1970 of a date, or of today in UTC.")
        .code("-> INT", |_| Ok(Value::Int((Timestamp::now().as_millisecond() / DAY) as i32)))
        .code("date DATE -> INT", |call| call.date(0).map(Value::Int))
        .example("UNIX_DATE('1970-02-01')", "31");
    library
        .scalar("FROM_UNIXTIME", "The timestamp so many milliseconds after the start of 1970.")
        .code("milliseconds BIGINT -> TIMESTAMP", |call| call.bigint(0).map(Value::Timestamp))
        .example("FROM_UNIXTIME(1500)", "1970-01-01T00:00:01.500");
    library
        .scalar("FROM_DAYS", "The date so many days after the start of 1970.")
        .code("days INT -> DATE", |call| call.int(0).map(Value::Date))
        .example("FROM_DAYS(-1)", "1969-12-31");
    library
        .scalar(
            "CONVERT_TZ",
            "What clocks show in one zone when those in another show `timestamp`.",
        )
        .cached(
            "timestamp TIMESTAMP, from STRING, to STRING -> TIMESTAMP",
            |call, (from, to): &(Cached<Zone>, Cached<Zone>)| {
                let local = call.timestamp(0)?;
                let instant = from.with(call.text(1)?, |zone| Ok(zone.instant_of(local)?))?;
                let seconds = to.with(call.text(2)?, |zone| Ok(zone.offset_at(instant)))?;
                exact(instant.checked_add(i64::from(seconds) * 1000)).map(Value::Timestamp)
            },
        )
        .example(
            "CONVERT_TZ('2024-07-01T12:00', 'Europe/Paris', '-04:00')",
            "2024-07-01T06:00:00.000",
        );
}

fn arithmetic(library: &mut Library) {
    library
        .scalar(
            "TIMESTAMPADD",
            "Adds `n` of a unit: MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS.",
        )
        .shifts_timestamp(1)
        .example("TIMESTAMPADD(HOURS, 25, '2024-02-28')", "2024-02-29T01:00:00.000");
    library
        .scalar("TIMESTAMPSUB", "Subtracts `n` of a unit.")
        .shifts_timestamp(-1)
        .example("TIMESTAMPSUB(SECONDS, 1, '2024-01-01')", "2023-12-31T23:59:59.000");
    library
        .scalar("DATEADD", "Adds `n` of a unit, and drops the time of day.")
        .shifts_date(1)
        .example("DATEADD(DAYS, 2, '2024-02-28')", "2024-03-01");
    library
        .scalar("DATESUB", "Subtracts `n` of a unit, and drops the time of day.")
        .shifts_date(-1)
        .example("DATESUB(HOURS, 1, '2024-03-01')", "2024-02-29");
    library
        .scalar("TIMEADD", "Adds `n` of a unit, going round at midnight.")
        .shifts_time(1)
        .example("TIMEADD(SECONDS, 75, '23:59')", "00:00:15");
    library
        .scalar("TIMESUB", "Subtracts `n` of a unit, going round at midnight.")
        .shifts_time(-1)
        .example("TIMESUB(MINUTES, 30, '00:10')", "23:40");
}

fn text(library: &mut Library) {
    library
        .scalar("FORMAT_TIMESTAMP", "Writes a timestamp by a pattern, in UTC or in `zone`.")
        .cached("timestamp TIMESTAMP, pattern STRING, [zone STRING] -> STRING", |call, last| {
            write_timestamp(call, call.timestamp(0)?, last)
        })
        .example(
            "FORMAT_TIMESTAMP('2024-03-09T17:05', 'yyyy-MM-dd HH:mm:ss')",
            "'2024-03-09 17:05:00'",
        )
        .example(
            "FORMAT_TIMESTAMP('2024-07-04T17:05', 'EEE d MMM, h:mm a z', 'America/Denver')",
            "'Thu 4 Jul, 11:05 AM MDT'",
        );
    library
        .scalar("TIMESTAMPTOSTRING", "As FORMAT_TIMESTAMP, for milliseconds since 1970.")
        .cached("milliseconds BIGINT, pattern STRING, [zone STRING] -> STRING", |call, last| {
            write_timestamp(call, call.bigint(0)?, last)
        })
        .example("TIMESTAMPTOSTRING(0, 'HH:mmXXX', 'Asia/Kolkata')", "'05:30+05:30'");
    library
        .scalar("FORMAT_DATE", "Writes a date by a pattern.")
        .cached("date DATE, pattern STRING -> STRING", |c, last| {
            write(c, Subject::Date(c.date(0)?), last)
        })
        .example("FORMAT_DATE('2024-03-09', 'MMMM d, yyyy')", "'March 9, 2024'")
        .example("FORMAT_DATE('2024-03-09', 'HH')", "error");
    library
        .scalar("DATETOSTRING", "As FORMAT_DATE, for days since 1970.")
        .cached("days INT, pattern STRING -> STRING", |c, last| {
            write(c, Subject::Date(c.int(0)?), last)
        })
        .example("DATETOSTRING(31, 'dd/MM/yy')", "'01/02/70'");
    library
        .scalar("FORMAT_TIME", "Writes a time by a pattern.")
        .cached("time TIME, pattern STRING -> STRING", |c, last| {
            write(c, Subject::Time(c.time(0)?), last)
        })
        .example("FORMAT_TIME('17:05:09.25', 'hh:mm:ss.SSS a')", "'05:05:09.250 PM'");
    library
        .scalar(
            "PARSE_TIMESTAMP",
            "Reads a timestamp by a pattern. Unless the text has a zone or an offset, it is in \
             `zone` or UTC. Missing fields are those of the start of 1970.",
        )
        .cached("text STRING, pattern STRING, [zone STRING] -> TIMESTAMP", |call, last| {
            read_timestamp(call, last).map(Value::Timestamp)
        })
        .example("PARSE_TIMESTAMP('20240309170500', 'yyyyMMddHHmmss')", "2024-03-09T17:05:00.000")
        .example(
            "PARSE_TIMESTAMP('2024-07-04 9', 'yyyy-MM-dd H', 'Europe/London')",
            "2024-07-04T08:00:00.000",
        )
        .example("PARSE_TIMESTAMP('2024-13-01', 'yyyy-MM-dd')", "error");
    library
        .scalar("STRINGTOTIMESTAMP", "As PARSE_TIMESTAMP, giving milliseconds since 1970.")
        .cached("text STRING, pattern STRING, [zone STRING] -> BIGINT", |call, last| {
            read_timestamp(call, last).map(Value::BigInt)
        })
        .example("STRINGTOTIMESTAMP('01:00:02+01', 'HH:mm:ssX')", "2000");
    library
        .scalar(
            "PARSE_DATE",
            "Reads a date by a pattern, leniently: numbers have any width, a day or month past its \
             range carries over, and text may follow. `yy` is from 80 years ago to 20 ahead.",
        )
        .cached("text STRING, pattern STRING -> DATE", |call, last: &Cached<Pattern>| {
            last.with(call.text(1)?, |pattern| {
                Ok(Value::Date(pattern.read_lenient_date(call.text(0)?)?))
            })
        })
        .example("PARSE_DATE('9 mar 2024', 'dd MMM yyyy')", "2024-03-09")
        .example("PARSE_DATE('2023-02-30', 'yyyy-MM-dd')", "2023-03-02");
    library
        .scalar("STRINGTODATE", "Reads a date by a pattern, strictly, giving days since 1970.")
        .cached("text STRING, pattern STRING -> INT", |call, last: &Cached<Pattern>| {
            last.with(call.text(1)?, |pattern| {
                Ok(Value::Int(pattern.read_whole_date(call.text(0)?)?))
            })
        })
        .example("STRINGTODATE('1970-032', 'yyyy-DDD')", "31");
    library
        .scalar("PARSE_TIME", "Reads a time by a pattern.")
        .cached("text STRING, pattern STRING -> TIME", |call, last: &Cached<Pattern>| {
            last.with(call.text(1)?, |pattern| Ok(Value::Time(pattern.read_time(call.text(0)?)?)))
        })
        .example("PARSE_TIME('5:05:09 pm', 'h:mm:ss a')", "17:05:09");
}

impl Function {
    fn shifts_timestamp(&mut self, sign: i64) -> &mut Self {
        self.code("unit UNIT, n INT, timestamp TIMESTAMP -> TIMESTAMP", move |call| {
            exact(call.timestamp(2)?.checked_add(sign * interval(call)?)).map(Value::Timestamp)
        })
    }

    fn shifts_date(&mut self, sign: i64) -> &mut Self {
        self.code("unit UNIT, n INT, date DATE -> DATE", move |call| {
            let days = i64::from(call.date(2)?) + (sign * interval(call)?).div_euclid(DAY);
            exact(days.try_into().ok()).map(Value::Date)
        })
    }

    fn shifts_time(&mut self, sign: i64) -> &mut Self {
        self.code("unit UNIT, n INT, time TIME -> TIME", move |call| {
            let millis = i64::from(call.time(2)?) + sign * interval(call)?;
            Ok(Value::Time(millis.rem_euclid(DAY) as i32))
        })
    }
}

/// The milliseconds that a call's first two arguments name.
fn interval(call: &Call<'_, '_>) -> Flow<i64> {
    let units = [
        ("DAYS", DAY),
        ("HOURS", 3_600_000),
        ("MINUTES", 60_000),
        ("SECONDS", 1000),
        ("MILLISECONDS", 1),
    ];
    let unit =
        call.keyword(0, units, "the unit must be MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS")?;
    Ok(unit * i64::from(call.int(1)?))
}

type PatternAndZone = (Cached<Pattern>, Cached<Zone>);

fn write<'a>(call: &Call<'a, '_>, subject: Subject<'_>, last: &Cached<Pattern>) -> Outcome<'a> {
    let mut text = call.new_text(32);
    last.with(call.text(1)?, |pattern| Ok(pattern.write(subject, &mut text)?))?;
    finish(text)
}

fn write_timestamp<'a>(
    call: &Call<'a, '_>,
    millis: i64,
    (pattern, zone): &PatternAndZone,
) -> Outcome<'a> {
    let id = call.optional(2, Call::text, "UTC")?;
    zone.with(id, |zone| write(call, Subject::Timestamp(millis, zone), pattern))
}

fn read_timestamp(call: &Call<'_, '_>, (pattern, zone): &PatternAndZone) -> Flow<i64> {
    let (text, id) = (call.text(0)?, call.optional(2, Call::text, "UTC")?);
    zone.with(id, |zone| {
        pattern.with(call.text(1)?, |pattern| Ok(pattern.read_timestamp(text, zone)?))
    })
}
