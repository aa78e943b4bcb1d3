//! The start that each kind of query is given.

use serde_json::{Value, json};

use super::{TAPS, import, resources, spec};
use crate::program::Outcome;

const SOURCES: &str = "
    CREATE STREAM exits (gate STRING KEY, n INT) WITH (kafka_topic='exits', value_format='JSON');
    CREATE TABLE gates (id STRING PRIMARY KEY, zone INT) WITH (kafka_topic='gates', value_format='JSON');
    CREATE TABLE zones (id INT PRIMARY KEY, name STRING) WITH (kafka_topic='zones', value_format='JSON');";

/// A spec, without its SQL.
fn start_of(outcome: &Outcome, name: &str) -> Value {
    let mut spec = spec(outcome, name);
    spec.as_object_mut().unwrap().remove("sql");
    spec
}

#[test]
fn each_kind_of_query_resumes_seeds_or_warms_up_and_an_unsafe_one_is_suspended() {
    const PAIRS: &str = "FROM taps t JOIN exits e WITHIN 1 HOUR ON t.gate = e.gate";
    const ZONED: &str = "FROM taps JOIN gates ON gate = id";
    const HOURLY: &str = "FROM taps WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY gate";
    let (resume, seed, warm, both, none) = ("resume", "resume seed", "warm", "warm seed", "");
    for (kind, query, expected) in [
        ("STREAM", "fare, gate FROM taps WHERE fare > 0 PARTITION BY fare".to_owned(), resume),
        ("STREAM", format!("gate, zone {ZONED}"), resume),
        ("STREAM", format!("t.gate, n {PAIRS}"), warm),
        ("STREAM", format!("t.gate, n {}", PAIRS.replace("1 HOUR", "30 DAYS")), none),
        ("TABLE", "id, zone FROM gates WHERE zone > 1".to_owned(), warm),
        ("TABLE", "g.id, name FROM gates g JOIN zones z ON g.zone = z.id".to_owned(), warm),
        ("TABLE", "zone, COUNT(*) AS n FROM gates GROUP BY zone".to_owned(), warm),
        ("TABLE", "gate, SUM(fare) AS n FROM taps GROUP BY gate".to_owned(), seed),
        ("TABLE", "gate, AVG(fare) AS n FROM taps GROUP BY gate".to_owned(), none),
        (
            "TABLE",
            "gate, COUNT(*) AS n FROM taps GROUP BY gate HAVING COUNT(*) > 2".to_owned(),
            none,
        ),
        ("TABLE", format!("zone, SUM(fare) AS n {ZONED} GROUP BY zone"), seed),
        ("TABLE", format!("t.gate, SUM(n) AS n {PAIRS} GROUP BY t.gate"), both),
        ("TABLE", format!("gate, MAX(fare) AS n {HOURLY}"), seed),
        ("TABLE", format!("gate, AVG(fare) AS n {HOURLY}"), warm),
        ("TABLE", format!("gate, MAX(fare) AS n {}", HOURLY.replace("1 HOUR", "30 DAYS")), seed),
        ("TABLE", format!("gate, AVG(fare) AS n {}", HOURLY.replace("1 HOUR", "30 DAYS")), none),
        ("TABLE", format!("gate, MAX(fare) AS n {HOURLY} EMIT FINAL"), warm),
    ] {
        let id = format!("C{}AS_Q_9", &kind[..1]);
        let script = format!("{TAPS}{SOURCES} CREATE {kind} q AS SELECT {query};");
        let outcome = import(&script, &format!("--service-id eu_ --query-id {id}"));
        let group = json!({"consumerGroup": format!("_confluent-ksql-eu_query_{id}")});
        let mut start = match expected.split(' ').next() {
            Some("resume") => json!({"startFrom": group}),
            Some("warm") => json!({"startFrom": {"position": "Earliest"}, "emitFrom": group}),
            _ => json!({"suspend": true}),
        };
        if expected.ends_with("seed") {
            start["seedFromSink"] = true.into();
        }
        assert_eq!(start_of(&outcome, "q"), start, "{query}");
        let unsafe_starts = i32::from(expected.is_empty());
        outcome.expect(unsafe_starts, &format!("{unsafe_starts} with no safe start"));
        resources(&outcome);
    }
}

#[test]
fn an_insert_is_suspended_unless_its_start_is_known() {
    let script = format!(
        "SET 'auto.offset.reset' = 'latest'; {TAPS} {}
         INSERT INTO a SELECT * FROM taps WHERE fare = 1;
         INSERT INTO a SELECT * FROM taps WHERE fare = 2;
         INSERT INTO a WITH (QUERY_ID='third') SELECT * FROM taps WHERE fare = 3;",
        TAPS.replace("taps", "a")
    );
    let starts = |outcome: &Outcome| {
        ["a-from-taps", "a-from-taps-2", "a-from-taps-3"].map(|name| start_of(outcome, name))
    };
    let held = json!({"suspend": true});
    let from =
        |id| json!({"startFrom": {"consumerGroup": format!("_confluent-ksql-s_query_{id}")}});

    let unknown = import(&script, "");
    assert_eq!(
        starts(unknown.expect(0, "a-from-taps is suspended")),
        [(); 3].map(|()| held.clone())
    );
    let latest = json!({"startFrom": {"position": "Latest"}});
    assert_eq!(starts(&import(&script, "--fresh")), [(); 3].map(|()| latest.clone()));
    let known =
        import(&script, "--service-id s_ --query-id INSERTQUERY_3,a-from-taps-2=INSERTQUERY_5");
    known
        .expect(1, "INSERTQUERY_3: it fits no one query")
        .expect(1, "a-from-taps: its query's id is not known");
    assert_eq!(starts(&known), [held, from("INSERTQUERY_5"), from("THIRD")]);
    import(&script, "--service-id s_ --query-id a-from-taps-3=FOURTH").expect(2, "has two ids");
}
