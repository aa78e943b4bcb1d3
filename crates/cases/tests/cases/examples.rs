//! Runs the examples that stand with each function, through the compiler and the engine.

use serde_json::json;
use weir_cases::Trial;
use weir_engine::Evaluator;
use weir_functions::{Example, Kind, functions};
use weir_types::{Arena, SqlType, Value};

use crate::expression::compile;

#[test]
fn every_example_gives_its_result() {
    let mut failures = Vec::new();
    for function in functions() {
        for example in &function.examples {
            let outcome = match function.kind() {
                Kind::Scalar => evaluate(example),
                Kind::Aggregate | Kind::Table => run(example),
            };
            failures.extend(outcome.err().map(|failure| format!("{}: {failure}", example.sql)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn evaluate(example: &Example) -> Result<(), String> {
    let [plain, printed] = [example.sql, &format!("CAST({} AS STRING)", example.sql)].map(compile);
    let (plain, arena) = (plain.map_err(|error| error.to_string())?, Arena::new());
    let found = match Evaluator::new(&plain).unwrap().constant(&arena) {
        Err(_) => "error".into(),
        Ok(Value::Null) => "NULL".into(),
        Ok(_) => match Evaluator::new(&printed.unwrap()).unwrap().constant(&arena) {
            Ok(Value::String(text)) if plain.ty == SqlType::String => format!("'{text}'"),
            Ok(Value::String(text)) => text.into(),
            other => format!("{other:?}"),
        },
    };
    if found == example.result { Ok(()) } else { Err(format!("{found}, not {}", example.result)) }
}

/// Makes a case of it, in which an error shows as NULL. One record gives an aggregate all its rows.
fn run(example: &Example) -> Result<(), String> {
    let result = format!("CAST({} AS STRING) AS result", example.sql);
    let query = match example.rows {
        Some(rows) => format!(
            "CREATE STREAM xs AS SELECT EXPLODE(ARRAY[{rows}]) AS x FROM one;
             CREATE TABLE results AS SELECT 1 AS k, {result} FROM xs GROUP BY 1 \
             HAVING COUNT(*) = ARRAY_LENGTH(ARRAY[{rows}]);"
        ),
        None => format!("CREATE STREAM results AS SELECT {result} FROM one;"),
    };
    let source = "CREATE STREAM one (n INT) WITH (kafka_topic='one', format='JSON');";
    let statements: Vec<_> = [source].into_iter().chain(query.lines()).collect();
    let outputs = example.result.split("; ").map(|row| {
        let result = (!matches!(row, "NULL" | "error")).then(|| row.trim_matches('\''));
        json!({"topic": "RESULTS", "key": example.rows.map(|_| 1), "value": {"RESULT": result}})
    });
    let file = json!({"tests": [{
        "name": example.sql,
        "statements": statements,
        "inputs": [{"topic": "one", "value": {}}],
        "outputs": Vec::from_iter(outputs),
    }]});
    let cases = weir_cases::parse(&file.to_string()).unwrap();
    cases[0].runs().try_for_each(|run| run.execute(Trial::Plain))
}
