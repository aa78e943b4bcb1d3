//! The runner fails a case whose expectations are changed, and says what differed.

use weir_cases::{Case, Json, Trial};

use crate::suite;

const CASE: &str = r#"{"tests": [{
  "name": "litres by tank",
  "statements": [
    "CREATE STREAM fills (tank STRING KEY, litres DECIMAL(4,2)) WITH (kafka_topic='fills', value_format='JSON');",
    "CREATE TABLE levels AS SELECT tank, SUM(litres) AS total FROM fills WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY tank;"
  ],
  "inputs": [
    {"topic": "fills", "key": "east", "value": {"litres": 1.25}, "timestamp": 10},
    {"topic": "fills", "key": "east", "value": {"litres": 2.25}, "timestamp": 20}
  ],
  "outputs": [
    {"topic": "LEVELS", "key": "east", "value": {"TOTAL": 1.25}, "window": {"start": 0, "end": 1000, "type": "time"}},
    {"topic": "LEVELS", "key": "east", "value": {"TOTAL": 3.50}, "window": {"start": 0, "end": 1000, "type": "time"}, "timestamp": 20 }
  ],
  "post": {"sources": [{"name": "LEVELS", "type": "table", "schema": "TANK STRING KEY, TOTAL DECIMAL(4,2)"}]}
}]}"#;

fn outcome(case: &Case, trial: Trial) -> Result<(), String> {
    case.runs().try_for_each(|run| run.execute(trial))
}

fn edited(from: &str, to: &str) -> Case {
    assert!(CASE.contains(from), "{from}");
    weir_cases::parse(&CASE.replacen(from, to, 1)).unwrap().remove(0)
}

#[test]
fn a_failure_says_what_differed() {
    for (from, to, message) in [
        ("3.50", "3.75", "record 2: value.TOTAL is 3.50, expected 3.75"),
        ("2.25", "\"much\"", "dead letter: "),
        ("3.50", "3.5", "the decimal places differ"),
        ("20 }", "21 }", "record 2: timestamp is 20, expected 21"),
        ("\"end\": 1000", "\"end\": 2000", "record 1: window.end is 1000, expected 2000"),
        (
            r#"LEVELS", "key": "east"#,
            r#"LEVELS", "key": "west"#,
            r#"key is "east", expected "west""#,
        ),
        ("20 }", r#"20, "headers": [{"KEY": "h"}]}"#, "record 2: headers is []"),
        ("\"table\"", "\"stream\"", "LEVELS: the type is table, expected stream"),
        ("TOTAL DECIMAL(4,2)", "TOTAL DOUBLE", "LEVELS: the schema is"),
        ("\"post\"", "\"expectedException\"", "the last statement was accepted"),
    ] {
        for trial in [Trial::Plain, Trial::Restarts, Trial::Partitions] {
            assert_eq!(outcome(&edited(from, from), trial), Ok(()));
            let failure = outcome(&edited(from, to), trial).unwrap_err();
            assert!(failure.contains(message), "{failure}");
        }
    }
}

#[test]
fn only_the_last_statement_may_be_rejected() {
    for (from, passes) in [("SUM(litres)", true), ("STRING KEY, litres", false)] {
        let mut case = edited(from, "no such thing");
        case.expected_exception = Some(Json::Null);
        assert_eq!(outcome(&case, Trial::Plain).is_ok(), passes);
    }
}

#[test]
fn each_case_fails_when_a_value_a_timestamp_or_the_count_is_changed() {
    let changes: [fn(&mut Case); 4] = [
        |case| case.outputs[0].value = Json::String("changed".into()),
        |case| case.outputs[0].timestamp = Some(weir_types::Timestamp(987_654_321)),
        |case| case.outputs.push(case.outputs[0].clone()),
        |case| drop(case.outputs.remove(0)),
    ];
    let mut cases = suite::load(&suite::own_folder());
    // A topic with no expected record left is not judged.
    cases.retain(|(_, case)| {
        case.outputs.len() > 1 && case.outputs[0].topic == case.outputs[1].topic
    });
    for (file, case) in cases.into_iter().filter(|(_, case)| case.runs().next().is_some()) {
        for (index, change) in changes.iter().enumerate() {
            let mut changed = case.clone();
            change(&mut changed);
            assert!(outcome(&changed, Trial::Plain).is_err(), "{file}: {}: {index}", case.name);
        }
    }
}
