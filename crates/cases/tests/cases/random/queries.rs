//! Random queries, each with the answer that a batch over all its input gives.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::Row;
use super::input::{Event, Input};

#[derive(Default)]
pub struct Query {
    pub sql: String,
    pub expected: Vec<Row>,
    /// Whether its records are all results, and not updates of one another.
    pub appends: bool,
    /// Whether pull queries see all its results in the end.
    pub is_readable: bool,
    /// Whether its answer holds only if all input is there at the start.
    pub needs_backlog: bool,
    /// Whether its records may be put in any partition, for `Repartition` to sort out.
    pub can_scatter: bool,
    /// How many records are late, if any can be. Stream time is then that of a single partition.
    pub late: Option<usize>,
    /// The results before the idle timeout, if that expires some.
    pub before_timeout: Option<Vec<Row>>,
}

impl Query {
    pub fn table(select: String, expected: Vec<Row>) -> Self {
        let sql = format!("CREATE TABLE result AS {select};");
        Self { sql, expected, is_readable: true, ..Self::default() }
    }

    pub fn stream(select: String, expected: Vec<Row>) -> Self {
        let sql = format!("CREATE STREAM result AS {select};");
        Self { sql, expected, appends: true, ..Self::default() }
    }
}

type Column = fn(&Event) -> Option<i64>;

/// The key, or a column that takes a shuffle.
pub fn column(rng: &mut Rng) -> (&'static str, Column) {
    if rng.bool() { ("k", |event| Some(event.k)) } else { ("g", |event| event.g) }
}

/// A join's SQL, and whether it keeps unmatched rows of the left and of the right.
fn join_kind(rng: &mut Rng, kinds: usize) -> (&'static str, bool, bool) {
    let all = [
        ("JOIN", false, false),
        ("LEFT JOIN", true, false),
        ("RIGHT JOIN", false, true),
        ("FULL OUTER JOIN", true, true),
    ];
    all[rng.usize(..kinds)]
}

/// Aggregates stream `a`. `windows` cuts the events of a group into those of each result.
fn aggregate(
    rng: &mut Rng,
    input: &Input,
    (window, emit): (&str, &str),
    windows: impl Fn(&[Event]) -> Vec<(Row, Vec<Event>)>,
) -> Query {
    let ((by, group_of), least, odd_only) = (column(rng), rng.i64(-20..20), rng.bool());
    let having = if odd_only { "HAVING COUNT(*) % 2 = 1" } else { "" };
    // Only on the key is the order of arrival the order of the input.
    let keeps_order = by == "k" && rng.bool();
    let last = if keeps_order { "LATEST_BY_OFFSET(v)" } else { "MAX(v)" };
    let select = format!(
        "SELECT {by}, COUNT(*) AS n, SUM(v) AS total, {last} AS picked FROM a {window} \
         WHERE v >= {least} GROUP BY {by} {having} {emit}"
    );
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for event in input.of("a").into_iter().filter(|event| event.v >= Some(least)) {
        groups.entry(group_of(&event)).or_default().push(event);
    }
    let mut expected = Vec::new();
    for (group, events) in groups.into_iter().filter(|(group, _)| group.is_some()) {
        for (bounds, events) in windows(&events) {
            let values = || events.iter().filter_map(|event| event.v);
            let picked = if keeps_order { values().next_back() } else { values().max() };
            let totals = [Some(events.len() as i64), Some(values().sum()), picked];
            if !odd_only || events.len() % 2 == 1 {
                expected.push([&[group], &bounds[..], &totals].concat());
            }
        }
    }
    Query::table(select, expected)
}

fn windowed(
    rng: &mut Rng,
    input: &Input,
    shape: &str,
    windows: impl Fn(&[Event]) -> Vec<(Row, Vec<Event>)>,
) -> Query {
    let (is_final, is_retained) = (rng.bool(), rng.bool());
    let retention = if is_retained { "RETENTION 5 SECONDS," } else { "" };
    let window = format!("WINDOW {shape}, {retention} GRACE PERIOD {} MILLISECONDS)", input.slack);
    let emit = if is_final { "EMIT FINAL" } else { "EMIT CHANGES" };
    let query = aggregate(rng, input, (&window, emit), windows);
    Query { appends: is_final, is_readable: is_retained, ..query }
}

fn between(events: &[Event], first: i64, last: i64) -> Vec<Event> {
    events.iter().filter(|event| (first..=last).contains(&event.time)).copied().collect()
}

pub fn stream_aggregate(rng: &mut Rng, input: &Input) -> Query {
    aggregate(rng, input, ("", ""), |events| vec![(vec![], events.to_vec())])
}

pub fn time_windows(rng: &mut Rng, input: &Input) -> Query {
    let size = rng.i64(5..90);
    let advance = if rng.bool() { size } else { rng.i64(size / 5..=size) };
    let shape = format!("HOPPING (SIZE {size} MILLISECONDS, ADVANCE BY {advance} MILLISECONDS");
    windowed(rng, input, &shape, |events| {
        let starts = (0..2_000).step_by(advance as usize);
        let windows = starts.map(|at| (vec![Some(at)], between(events, at, at + size - 1)));
        windows.filter(|(_, events)| !events.is_empty()).collect()
    })
}

pub fn sessions(rng: &mut Rng, input: &Input) -> Query {
    let gap = rng.i64(1..70);
    windowed(rng, input, &format!("SESSION ({gap} MILLISECONDS"), |events| {
        let mut times: Vec<_> = events.iter().map(|event| event.time).collect();
        times.sort();
        let session = |times: &[i64]| {
            let (start, end) = (times[0], times[times.len() - 1]);
            (vec![Some(start), Some(end)], between(events, start, end))
        };
        times.chunk_by(|a, b| b - a <= gap).map(session).collect()
    })
}

pub fn over_a_table(rng: &mut Rng, input: &Input) -> Query {
    let least = rng.i64(-20..50);
    let rows = input.rows("t").into_values().filter(|row| row.v >= Some(least));
    if rng.bool() {
        let expected = rows.map(|row| vec![Some(row.k), row.g, row.v]).collect();
        return Query::table(format!("SELECT k, g, v FROM t WHERE v >= {least}"), expected);
    }
    let mut groups = BTreeMap::new();
    rows.for_each(|row| tally(&mut groups, row.g, row.v));
    let select = format!(
        "SELECT g, COUNT(*) AS n, SUM(v) AS total FROM t WHERE v >= {least} \
         GROUP BY g HAVING COUNT(*) > 0"
    );
    Query::table(select, groups.into_values().collect())
}

/// The column that holds a join's key.
fn join_key(kind: &str, left: &str) -> String {
    if kind.starts_with("FULL") { "ROWKEY".into() } else { left.into() }
}

pub fn stream_join(rng: &mut Rng, input: &Input) -> Query {
    let ((kind, keeps_left, keeps_right), (on, key)) = (join_kind(rng, 4), column(rng));
    // An outer row that is past its window when it comes is padded at once, whatever follows.
    let least = if keeps_left || keeps_right { input.slack } else { 0 };
    let (before, after) = (least + rng.i64(0..30), least + rng.i64(0..30));
    let (first, second) = if kind == "RIGHT JOIN" { (after, before) } else { (before, after) };
    let select = format!(
        "SELECT {}, a.v AS x, b.v AS y FROM a {kind} b \
         WITHIN ({first} MILLISECONDS, {second} MILLISECONDS) GRACE PERIOD {} MILLISECONDS \
         ON a.{on} = b.{on}",
        join_key(kind, &format!("a.{on}")),
        input.slack,
    );
    let (left, right) = (input.of("a"), input.of("b"));
    let meet = |a: &Event, b: &Event| {
        key(a).is_some() && key(a) == key(b) && (-before..=after).contains(&(b.time - a.time))
    };
    let mut expected = Vec::new();
    for a in &left {
        expected.extend(right.iter().filter(|b| meet(a, b)).map(|b| vec![key(a), a.v, b.v]));
        if keeps_left && !right.iter().any(|b| meet(a, b)) {
            expected.push(vec![key(a), a.v, None]);
        }
    }
    let lonely = right.iter().filter(|b| keeps_right && !left.iter().any(|a| meet(a, b)));
    expected.extend(lonely.map(|b| vec![key(b), None, b.v]));
    Query { can_scatter: true, ..Query::stream(select, expected) }
}

pub fn stream_table_join(rng: &mut Rng, input: &Input) -> Query {
    let ((kind, keeps_left, _), (on, key)) = (join_kind(rng, 2), column(rng));
    let broadcasts = rng.bool();
    let kept = if broadcasts { "/*+ BROADCAST(t) */ a.k" } else { &format!("a.{on}") };
    let select = format!("SELECT {kept}, a.v AS x, t.v AS y FROM a {kind} t ON a.{on} = t.k");
    let table = input.of("t");
    let result = |a: Event| {
        let found = as_of(&table, key(&a), a.time).and_then(|row| row.v);
        let kept = if broadcasts { Some(a.k) } else { key(&a) };
        (keeps_left || found.is_some()).then(|| vec![kept, a.v, found])
    };
    let expected = input.of("a").into_iter().filter_map(result).collect();
    Query { needs_backlog: true, ..Query::stream(select, expected) }
}

pub fn table_join(rng: &mut Rng, input: &Input) -> Query {
    let ((kind, keeps_left, keeps_right), filters) = (join_kind(rng, 4), rng.bool());
    let filter = if filters { "WHERE NOT (t.v < 10)" } else { "" };
    let key = join_key(kind, "t.k");
    let select = format!("SELECT {key}, t.v AS x, u.v AS y FROM t {kind} u ON t.k = u.k {filter}");
    let (left, right) = (input.rows("t"), input.rows("u"));
    let result = |k: &i64| {
        let [x, y] = [&left, &right].map(|side| side.get(k).and_then(|row| row.v));
        let exists = (x.is_some() || keeps_right) && (y.is_some() || keeps_left);
        (exists && !(filters && x.is_some_and(|x| x < 10))).then(|| vec![Some(*k), x, y])
    };
    let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
    let expected = keys.into_iter().filter_map(result).collect();
    Query { can_scatter: true, ..Query::table(select, expected) }
}

pub fn foreign_key_join(rng: &mut Rng, input: &Input) -> Query {
    let (kind, keeps_left, _) = join_kind(rng, 2);
    let select = format!("SELECT t.k, t.v AS x, u.v AS y FROM t {kind} u ON t.g = u.k");
    let right = input.rows("u");
    let result = |row: Event| {
        let found = row.g.and_then(|g| right.get(&g)).and_then(|found| found.v);
        (keeps_left || found.is_some()).then(|| vec![Some(row.k), row.v, found])
    };
    Query::table(select, input.rows("t").into_values().filter_map(result).collect())
}

/// Two streams on a column, then a table on another, then groups on a third: three shuffles.
pub fn three_way_join(rng: &mut Rng, input: &Input) -> Query {
    let within = rng.i64(5..60);
    let select = format!(
        "SELECT t.g, COUNT(*) AS n, SUM(b.v) AS total FROM a \
         JOIN b WITHIN {within} MILLISECONDS GRACE PERIOD {} MILLISECONDS ON a.g = b.g \
         JOIN t ON a.k = t.k GROUP BY t.g",
        input.slack
    );
    let (right, table) = (input.of("b"), input.of("t"));
    let mut groups = BTreeMap::new();
    for a in input.of("a").iter().filter(|a| a.g.is_some()) {
        for b in right.iter().filter(|b| a.g == b.g && (a.time - b.time).abs() <= within) {
            let row = as_of(&table, Some(a.k), a.time.max(b.time));
            tally(&mut groups, row.and_then(|row| row.g), b.v);
        }
    }
    Query { needs_backlog: true, ..Query::table(select, groups.into_values().collect()) }
}

/// Adds a value to a row of its group's key, count and sum.
fn tally(groups: &mut BTreeMap<i64, Row>, group: Option<i64>, value: Option<i64>) {
    if let Some((group, value)) = group.zip(value) {
        let row = groups.entry(group).or_insert(vec![Some(group), Some(0), Some(0)]);
        (row[1], row[2]) = (row[1].map(|count| count + 1), row[2].map(|sum| sum + value));
    }
}

/// The row that a key had at `time`, or else its first.
fn as_of(table: &[Event], key: Option<i64>, time: i64) -> Option<&Event> {
    let all = table.iter().filter(|version| Some(version.k) == key);
    let versions: Vec<_> = all.skip_while(|version| version.v.is_none()).collect();
    let found = versions.iter().rfind(|version| version.time <= time).or(versions.first());
    found.copied().filter(|version| version.v.is_some())
}
