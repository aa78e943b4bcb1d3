//! Random queries with a time to live, each with the answer that following the rules one record
//! at a time gives.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Row;
use super::input::{Event, Input};
use super::queries::{Query, column};

/// A table that has `rows` when its input ends, and none after the idle timeout.
fn table(select: String, rows: Vec<Row>) -> Query {
    Query { before_timeout: Some(rows), late: Some(0), ..Query::table(select, Vec::new()) }
}

fn latest(events: &[Event]) -> i64 {
    events.iter().map(|event| event.time).max().unwrap_or(0)
}

pub fn groups(rng: &mut Rng, input: &Input) -> Query {
    let ((by, group_of), ttl) = (column(rng), rng.i64(10..300));
    let (mut groups, mut now) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for event in input.of("a").into_iter().filter(|event| group_of(event).is_some()) {
        now = now.max(event.time);
        groups.retain(|_, events| latest(events) + ttl > now);
        groups.entry(group_of(&event)).or_default().push(event);
    }
    groups.retain(|_, events| latest(events) + ttl > now);
    let ttl = format!("TTL {ttl} MILLISECONDS");
    if rng.bool() {
        let select = format!("SELECT {by}, SUM(v) AS total FROM a GROUP BY {by} {ttl}");
        let total = |events: &[Event]| events.iter().map(|event| event.v).sum();
        return table(select, groups.iter().map(|(by, all)| vec![*by, total(all)]).collect());
    }
    let select = format!(
        "SELECT {by}, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY {by} ORDER BY v) = 1 {ttl}"
    );
    let least = |events: &[Event]| events.iter().filter_map(|event| event.v).min();
    table(select, groups.iter().map(|(by, all)| vec![*by, least(all)]).collect())
}

pub fn rows(rng: &mut Rng, input: &Input) -> Query {
    let (ttl, least, now) = (rng.i64(10..300), rng.i64(-20..20), latest(&input.of("t")));
    let rows = input.rows("t").into_values();
    let rows = rows.filter(|row| row.time + ttl > now && row.v >= Some(least));
    let rest = format!("FROM (SELECT * FROM t TTL {ttl} MILLISECONDS) WHERE v >= {least}");
    if rng.bool() {
        return table(
            format!("SELECT k, v {rest}"),
            rows.map(|it| vec![Some(it.k), it.v]).collect(),
        );
    }
    let mut values: Vec<_> = rows.map(|row| row.v).collect();
    values.sort();
    let select = format!("SELECT v {rest} QUALIFY ROW_NUMBER() OVER (ORDER BY v) <= 3");
    table(select, (1..=3).zip(values).map(|(place, v)| vec![Some(place), v]).collect())
}

/// The key with the highest sum in each window, which may also stay for good.
pub fn ranked_windows(rng: &mut Rng, input: &Input) -> Query {
    let (size, grace, all) = (rng.i64(10..90), input.slack, input.of("a"));
    let ttl = rng.bool().then(|| size + grace + rng.i64(0..300));
    let select = format!(
        "SELECT WINDOWSTART AS opens, k, SUM(v) AS total FROM a \
         WINDOW TUMBLING (SIZE {size} MILLISECONDS, GRACE PERIOD {grace} MILLISECONDS) GROUP BY k \
         QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY total DESC, k DESC) = 1"
    );
    let mut windows = BTreeMap::<_, Vec<_>>::new();
    all.iter().for_each(|event| windows.entry(event.time / size * size).or_default().push(*event));
    windows.retain(|_, events| ttl.is_none_or(|ttl| latest(events) + ttl > latest(&all)));
    let winner = |(opens, events): (i64, Vec<Event>)| {
        let total = |k| events.iter().filter(|it| it.k == k).map(|it| it.v).sum::<Option<i64>>();
        let (total, k) = events.iter().map(|it| (total(it.k), it.k)).max().unwrap();
        vec![Some(opens), Some(k), total]
    };
    let winners = windows.into_iter().map(winner).collect();
    match ttl {
        Some(ttl) => table(format!("{select} TTL {ttl} MILLISECONDS"), winners),
        None => Query::table(select, winners),
    }
}

pub fn duplicates(rng: &mut Rng, input: &Input) -> Query {
    let ((by, key_of), ttl) = (column(rng), rng.i64(10..300));
    let select = format!(
        "SELECT k, g, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY {by} ORDER BY ROWTIME) = 1 \
         TTL {ttl} MILLISECONDS"
    );
    let (mut seen, mut now, mut expected) = (BTreeMap::new(), 0, Vec::new());
    for event in input.of("a") {
        now = now.max(event.time);
        seen.retain(|_, passed| *passed + ttl > now);
        seen.entry(key_of(&event)).or_insert_with(|| {
            expected.push(vec![Some(event.k), event.g, event.v]);
            now
        });
    }
    Query { late: Some(0), ..Query::stream(select, expected) }
}
