//! Random queries of several steps, each step with the answer that a batch over its input gives.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::input::Input;
use super::queries::Query;

/// The columns `k`, which is the key, `g` and `v`.
type Row = (i64, Option<i64>, i64);

struct Step {
    sql: String,
    rows: Vec<Row>,
    is_table: bool,
}

pub fn query(rng: &mut Rng, input: &Input) -> Query {
    let Step { sql, rows, is_table } = step(rng, input, 3);
    let expected = rows.into_iter().map(|(k, g, v)| vec![Some(k), g, Some(v)]).collect();
    if is_table { Query::table(sql, expected) } else { Query::stream(sql, expected) }
}

fn source(input: &Input, name: &str) -> Step {
    let is_table = name >= "t";
    let events = if is_table { input.rows(name).into_values().collect() } else { input.of(name) };
    let rows = events.into_iter().map(|it| (it.k, it.g, it.v.unwrap())).collect();
    Step { sql: format!("SELECT * FROM {name}"), rows, is_table }
}

fn step(rng: &mut Rng, input: &Input, depth: usize) -> Step {
    if depth == 0 {
        return source(input, rng.choice(["a", "a", "b", "t", "u"]).unwrap());
    }
    let x = step(rng, input, depth - 1);
    match (rng.u8(..10), x.is_table) {
        (0, _) => x.filter(rng.i64(-20..30)),
        (1, _) => x.aggregate(rng.bool()),
        (2, _) => x.best(),
        (3, _) => x.top(rng.usize(2..6)),
        (4, _) => x.top_of_each(rng.usize(2..4)),
        (5, false) => x.rekey(),
        (6, false) => x.deduplicate(),
        (_, is_table) => {
            let mut others = std::iter::repeat_with(|| step(rng, input, depth - 1));
            let y = others.find(|other| other.is_table == is_table).unwrap();
            if is_table { x.join(&y, rng.bool()) } else { x.union(y) }
        }
    }
}

impl Step {
    /// `select` has a `#` for this step.
    fn then(&self, select: &str, rows: impl Iterator<Item = Row>) -> Self {
        let sql = select.replace('#', &format!("({})", self.sql));
        Self { sql, rows: rows.collect(), is_table: self.is_table }
    }

    fn into_table(self) -> Self {
        Self { is_table: true, ..self }
    }

    fn groups(&self, by_key: bool) -> impl Iterator<Item = (i64, Vec<Row>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in &self.rows {
            groups.entry(if by_key { Some(row.0) } else { row.1 }).or_default().push(*row);
        }
        groups.into_iter().filter_map(|(group, rows)| Some((group?, rows)))
    }

    fn filter(&self, least: i64) -> Self {
        let rows = self.rows.iter().filter(|row| row.2 >= least);
        let select = format!("SELECT k, v % 5 AS g, v + k AS v FROM # WHERE v >= {least}");
        self.then(&select, rows.map(|&(k, _, v)| (k, Some(v % 5), v + k)))
    }

    fn rekey(&self) -> Self {
        let select = "SELECT g AS k, k AS g, v FROM # WHERE g IS NOT NULL PARTITION BY g";
        self.then(select, self.rows.iter().filter_map(|&(k, g, v)| Some((g?, Some(k), v))))
    }

    fn deduplicate(&self) -> Self {
        let select = "SELECT k, g, v % 2 AS v FROM # \
                      QUALIFY ROW_NUMBER() OVER (PARTITION BY g, k, v % 2) = 1";
        let rows = BTreeSet::from_iter(self.rows.iter().map(|&(k, g, v)| (k, g, v % 2)));
        self.then(select, rows.into_iter())
    }

    fn union(self, other: Self) -> Self {
        let sql = format!("({}) UNION ALL ({})", self.sql, other.sql);
        Self { sql, rows: [self.rows, other.rows].concat(), is_table: false }
    }

    fn aggregate(&self, by_key: bool) -> Self {
        let by = if by_key { "k" } else { "g" };
        let select = format!(
            "SELECT {by} AS k, COUNT(DISTINCT v % 7) AS g, MIN(v) + COUNT(*) FILTER (WHERE v > 9) \
             + CAST(APPROX_PERCENTILE(v % 100, 0.5) AS BIGINT) AS v \
             FROM # GROUP BY {by} HAVING COUNT(*) > 0"
        );
        let rows = self.groups(by_key).map(|(group, rows)| {
            let values = || rows.iter().map(|row| row.2);
            let distinct = BTreeSet::from_iter(values().map(|v| v % 7)).len() as i64;
            let large = values().filter(|v| *v > 9).count() as i64;
            // Percentiles of such small numbers are exact.
            let mut small = Vec::from_iter(values().map(|v| v % 100));
            let median = *small.select_nth_unstable((rows.len() - 1) / 2).1;
            (group, Some(distinct), values().min().unwrap() + large + median)
        });
        self.then(&select, rows).into_table()
    }

    fn best(&self) -> Self {
        let select = "SELECT g AS k, k AS g, v FROM # \
                      QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY v, k DESC) = 1";
        let rows = self.groups(false).map(|(group, rows)| {
            let (k, _, v) = rows.into_iter().min_by_key(|&(k, _, v)| (v, Reverse(k))).unwrap();
            (group, Some(k), v)
        });
        self.then(select, rows).into_table()
    }

    fn top(&self, places: usize) -> Self {
        let select = format!(
            "SELECT n AS k, g, v FROM \
             (SELECT g, v, ROW_NUMBER() OVER (ORDER BY v DESC, g NULLS FIRST) AS n FROM #) \
             WHERE n <= {places}"
        );
        let mut rows = self.rows.clone();
        rows.sort_by_key(|&(_, g, v)| (Reverse(v), g));
        let rows = (1..).zip(rows).take(places).map(|(n, (_, g, v))| (n, g, v));
        self.then(&select, rows).into_table()
    }

    fn top_of_each(&self, places: usize) -> Self {
        let select = format!(
            "SELECT g AS k, COUNT(*) AS g, SUM(v * n) AS v FROM \
             (SELECT g, v, ROW_NUMBER() OVER (PARTITION BY g ORDER BY v) AS n FROM # QUALIFY n <= {places}) \
             GROUP BY g HAVING COUNT(*) > 0"
        );
        let rows = self.groups(false).map(|(group, mut rows)| {
            rows.sort_by_key(|row| row.2);
            rows.truncate(places);
            (group, Some(rows.len() as i64), (1..).zip(&rows).map(|(n, row)| row.2 * n).sum())
        });
        self.then(&select, rows).into_table()
    }

    fn join(&self, other: &Self, is_foreign: bool) -> Self {
        let on = if is_foreign { "g" } else { "k" };
        let select = format!(
            "SELECT x.k AS k, y.v % 9 AS g, x.v AS v FROM # x LEFT JOIN ({}) y ON x.{on} = y.k",
            other.sql
        );
        let rows = self.rows.iter().map(|&(k, g, v)| {
            let wanted = if is_foreign { g } else { Some(k) };
            (k, other.rows.iter().find(|row| Some(row.0) == wanted).map(|row| row.2 % 9), v)
        });
        self.then(&select, rows)
    }
}
