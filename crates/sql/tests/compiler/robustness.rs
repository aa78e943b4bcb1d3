//! Whatever the input, the compiler gives an effect or an error that can be shown.

use fastrand::Rng;
use weir_plan::{Expr, ExprKind, Node, Plan};
use weir_sql::{Effect, Session};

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

/// The plan can be shown and stored, and reads only columns that its rows have.
fn check(plan: &Plan, sql: &str) {
    assert!(!plan.explain().is_empty() && !plan.stages().is_empty());
    let stored: Plan = serde_json::from_str(&serde_json::to_string(plan).unwrap()).unwrap();
    assert_eq!(*plan, stored, "{sql}");
    shape(&plan.root, sql);
}

/// How many columns a node's key and row have.
fn shape(node: &Node, sql: &str) -> (usize, usize) {
    fn fits(expr: &Expr, (key, row): (usize, usize)) -> bool {
        match expr.kind {
            ExprKind::Key(at) => at < key,
            ExprKind::Column(at) => at < row,
            _ => expr.children().into_iter().all(|child| fits(child, (key, row))),
        }
    }
    let inputs: Vec<_> = node.inputs().into_iter().map(|input| shape(input, sql)).collect();
    let (key, row) = (inputs.first().map_or(0, |it| it.0), inputs.iter().map(|it| it.1).sum());
    let arguments =
        |calls: &[weir_plan::Call]| calls.iter().flat_map(|it| it.arguments.clone()).collect();
    let (exprs, own): (Vec<_>, _) = match node {
        Node::Scan(scan) => (vec![], (scan.source.schema.keys().count(), scan.columns.len())),
        Node::Filter { predicate, .. } => (vec![predicate.clone()], (key, row)),
        Node::Project { columns, .. } => (columns.clone(), (key, columns.len())),
        Node::Rekey { key, .. } => (key.clone(), (key.len(), row)),
        Node::Explode { calls, .. } => (arguments(calls), (key, row + calls.len())),
        Node::Aggregate(it) => (arguments(&it.calls), (key, it.calls.len())),
        Node::Rank(it) => {
            let order = it.order.iter().map(|key| key.value.clone()).collect();
            (order, (key + usize::from(it.is_numbered()), row))
        }
        Node::Lookup(it) => (vec![it.key.clone()], (key, row)),
        Node::Union { inputs } => (vec![], (key, row / inputs.len())),
        _ => (vec![], (key, row)),
    };
    assert!(exprs.iter().all(|expr| fits(expr, (key, row))), "{sql}");
    own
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
    let cases: Vec<_> =
        ["select.", "statements.", "errors-in-"].into_iter().flat_map(cases).collect();
    let all: Vec<_> =
        cases.iter().flat_map(|case| pieces(statements(case).pop().unwrap())).collect();
    let (mut random, mut compiled) = (Rng::with_seed(2), 0);
    for case in &cases {
        let (mut session, statements) = (Session::default(), statements(case));
        let (last, before) = statements.split_last().unwrap();
        before.iter().for_each(|sql| _ = execute(&mut session, sql, &World::default()));
        for _ in 0..150 {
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
