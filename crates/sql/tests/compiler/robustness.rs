//! Whatever the input, the compiler gives an effect or an error that can be shown.

use fastrand::Rng;
use weir_sql::{Effect, Session};

use crate::soundness::check;
use crate::{World, cases, execute, session, statements};

/// Whether the text compiled.
fn survives(session: &Session, sql: &str) -> bool {
    match execute(&mut session.clone(), sql, &World::default()) {
        Ok(Effect::Query(plan) | Effect::Push(weir_sql::Push { plan, .. })) => check(&plan, sql),
        Ok(_) => {}
        Err(error) => {
            assert!(sql.get(error.span()).is_some(), "{sql}");
            assert!(error.to_string().starts_with("line "), "{sql}");
            return false;
        }
    }
    true
}

fn pieces(sql: &str) -> Vec<&str> {
    sql.split_inclusive([' ', ',', '(', ')', '[', ']', '\'']).collect()
}

#[test]
fn arbitrary_text_never_panics() {
    let (mut random, session) = (Rng::with_seed(1), session());
    let alphabet: Vec<_> = "'`\"$/*-{}();.,eE09aZ_ \n\r\0é\u{feff}𝄞<>=[]".chars().collect();
    for _ in 0..10_000 {
        let text: String =
            (0..random.usize(..12)).map(|_| *random.choice(&alphabet).unwrap()).collect();
        survives(&session, &text);
        survives(&session, &format!("SELECT {text} FROM trips"));
    }
}

#[test]
fn mutated_statements_never_panic() {
    let cases: Vec<_> = ["select.", "statements.", "subqueries.", "ranks.", "errors-in-"]
        .into_iter()
        .flat_map(cases)
        .collect();
    let all: Vec<_> =
        cases.iter().flat_map(|case| pieces(statements(case).pop().unwrap())).collect();
    let (mut random, mut compiled) = (Rng::with_seed(2), 0);
    for case in &cases {
        let (mut session, statements) = (Session::default(), statements(case));
        let (last, before) = statements.split_last().unwrap();
        before.iter().for_each(|sql| _ = execute(&mut session, sql, &World::default()));
        for _ in 0..100 {
            let mut pieces = pieces(last);
            for _ in 0..random.usize(1..=2) {
                let (at, other) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
                match random.u8(..5) {
                    0 => pieces[at] = "",
                    1 => pieces.swap(at, other),
                    2 => pieces[at] = pieces[other],
                    3 => pieces[at] = random.choice(&all).unwrap(),
                    _ => pieces.insert(at, random.choice(&all).unwrap()),
                }
            }
            compiled += usize::from(survives(&session, &pieces.concat()));
        }
    }
    assert!(compiled > 150, "only {compiled} mutants compiled");
}

/// Random choices of clauses, most of which parse, so that the planner sees odd combinations.
#[test]
fn any_combination_of_clauses_gives_an_error_or_a_sound_plan() {
    let clauses: [&[&str]; 9] = [
        &[
            "SELECT",
            "SELECT",
            "CREATE STREAM out AS SELECT",
            "CREATE TABLE out WITH (format='JSON') AS SELECT",
        ],
        &[
            "*",
            "t.*",
            "t.bike",
            "dock",
            "ROWKEY",
            "t.ROWTIME AS at",
            "dock + 1",
            "t.WINDOWEND AS w",
        ],
        &["", ", km", ", COUNT(*)", ", SUM(km) * 2", ", EXPLODE(stops)", ", street", ", cost"],
        &["FROM trips t", "FROM trips t", "FROM bikes t"],
        &[
            "",
            "JOIN bikes b ON t.bike = b.bike",
            "LEFT JOIN docks d ON dock = d.id JOIN wards w ON ward = w.id",
            "FULL JOIN repairs r WITHIN 1 DAY ON note = part",
            "JOIN docks d ON LEN(t.bike) = d.id",
        ],
        &["", "", "WINDOW SESSION (1 HOUR)"],
        &["", "WHERE t.bike <> ''", "WHERE km > 1 AND ward = 2"],
        &[
            "",
            "GROUP BY t.bike",
            "GROUP BY dock, ROWKEY",
            "GROUP BY dock HAVING MAX(km) > 1",
            "PARTITION BY dock + 1",
            "PARTITION BY NULL",
        ],
        &["", "EMIT CHANGES", "EMIT CHANGES", "EMIT FINAL"],
    ];
    let (mut random, session) = (Rng::with_seed(3), session());
    let mut query = || clauses.map(|choices| *random.choice(choices).unwrap()).join(" ");
    let compiled = (0..6000).filter(|_| survives(&session, &query())).count();
    assert!(compiled > 100, "only {compiled} queries compiled");
}

/// Each has the columns `k`, `n` and `s`, and so has each `#` in it. No two have one type.
const STEPS: [&str; 24] = [
    "SELECT * FROM # x",
    "SELECT k, n, s FROM # x WHERE ROWTIME > n",
    "SELECT s, n, k FROM # x WHERE s <> ''",
    "SELECT k, n + 1 AS n, CAST(k AS STRING) AS s FROM # x",
    "SELECT k + 1 AS k, n, s FROM # x PARTITION BY k + 1",
    "SELECT k, EXPLODE(ARRAY[n, 1]) AS n, s FROM # x",
    "SELECT k, SUM(n) FILTER (WHERE s <> '') AS n, 'a' AS s FROM # x GROUP BY k",
    "SELECT LEN(s) AS k, COUNT(DISTINCT k) AS n, s FROM # x GROUP BY s TTL 1 DAY",
    "SELECT 1 AS k, SUM(n) AS n, 'a' AS s FROM # x",
    "SELECT k, WINDOWEND AS n, 'a' AS s FROM # x WINDOW TUMBLING (SIZE 1 DAY) GROUP BY k HAVING COUNT(s) > 1",
    "SELECT k, n, s FROM # x UNION ALL SELECT k, n, s FROM # y",
    "SELECT k, n, s FROM # x UNION ALL SELECT 1, k, s FROM # y",
    "SELECT x.k AS k, x.n AS n, y.s AS s FROM # x JOIN # y ON x.k = y.k",
    "SELECT y.k AS k, y.n AS n, x.s AS s FROM # x LEFT JOIN # y ON LEN(x.s) = y.k",
    "SELECT ROWKEY AS k, y.n AS n, x.s AS s FROM # x FULL JOIN # y WITHIN 1 DAY ON x.k = y.k",
    "SELECT x.k AS k, y.n AS n, x.s AS s FROM # x JOIN # y ON LEN(x.s) = y.k",
    "SELECT /*+ BROADCAST(y) */ x.k AS k, y.n AS n, y.s AS s FROM # x JOIN # y ON LEN(x.s) = y.k",
    "SELECT k, n, s FROM # x QUALIFY ROW_NUMBER() OVER (PARTITION BY s ORDER BY ROWTIME) = 1",
    "SELECT k, n, s FROM # x QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY s DESC) = 1",
    "SELECT k, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) AS n, s FROM # x QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) < 4 TTL 1 DAY",
    "SELECT k, r AS n, s FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY s) AS r FROM # y) x WHERE r <= 2",
    "SELECT k, SUM(n) AS n, 'a' AS s FROM # x GROUP BY k QUALIFY ROW_NUMBER() OVER (ORDER BY COUNT(s), k) = 1",
    "SELECT k, n, s FROM # x TTL 1 DAY",
    "SELECT k, WINDOWSTART AS n, s FROM # x",
];

const LEAVES: [&str; 4] = [
    "(SELECT dock AS k, ROWOFFSET AS n, note AS s FROM trips PARTITION BY dock)",
    "(SELECT cost AS k, ROWTIME AS n, bike AS s FROM repairs)",
    "(SELECT id AS k, ROWOFFSET AS n, street AS s FROM docks)",
    "(SELECT id AS k, ROWOFFSET AS n, title AS s FROM wards WHERE ROWPARTITION = 0)",
];

fn nest(random: &mut Rng, depth: usize) -> String {
    let mut pieces = random.choice(STEPS).unwrap().split('#');
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |sql, rest| match random.usize(..depth) {
        0 => sql + random.choice(LEAVES).unwrap() + rest,
        _ => format!("{sql}({}){rest}", nest(random, depth - 1)),
    })
}

#[test]
fn any_nesting_of_queries_gives_an_error_or_a_sound_plan() {
    let (mut random, session) = (Rng::with_seed(4), session());
    let forms = [
        "# EMIT CHANGES",
        "CREATE STREAM out WITH (format='JSON') AS #",
        "CREATE TABLE out WITH (format='JSON') AS #",
    ];
    let mut compiled = 0;
    for _ in 0..700 {
        let query = nest(&mut random, 4);
        compiled += forms.iter().filter(|it| survives(&session, &it.replace('#', &query))).count();
    }
    assert!(compiled > 400, "only {compiled} queries compiled");
}
