//! What `/ksql` answers.

use serde_json::json;

use crate::world::World;

fn orders() -> World {
    World::new(
        "CREATE STREAM orders (id INT KEY, lines ARRAY<STRUCT<price DECIMAL(6, 2)>>)
           WITH (kafka_topic='orders', partitions=3, value_format='JSON');
         CREATE TABLE counts AS SELECT id, COUNT(*) AS n FROM orders GROUP BY id;",
    )
}

#[test]
fn a_description_has_nested_types_and_the_queries_that_depend_on_it() {
    let entity = &orders().statements("DESCRIBE orders EXTENDED;")[0];
    assert_eq!(entity["statementText"], "DESCRIBE orders EXTENDED;");
    let description = &entity["sourceDescription"];
    assert_eq!(description["partitions"], 3);
    assert_eq!(description["sourceConstraints"], json!(["COUNTS"]));
    assert_eq!(description["fields"][0]["type"], "KEY");
    let price = &description["fields"][1]["schema"]["memberSchema"]["fields"][0]["schema"];
    assert_eq!(price["type"], "DECIMAL");
    assert_eq!(price["parameters"], json!({"precision": 6, "scale": 2}));
}

#[test]
fn a_listed_query_is_explained_by_its_id() {
    let world = orders();
    let id = world.statements("SHOW QUERIES;")[0]["queries"][0]["id"].take();
    let explained = world.statements(&format!("EXPLAIN {};", id.as_str().unwrap()));
    assert_eq!(explained[0]["queryDescription"]["sources"], json!(["ORDERS"]), "{explained}");
}

#[test]
fn a_function_is_listed_and_described() {
    let entities = orders().statements("SHOW FUNCTIONS; DESCRIBE FUNCTION sum;");
    assert!(entities[0]["functions"].as_array().unwrap().iter().any(|it| it["name"] == "SUM"));
    assert_eq!(entities[1]["type"], "AGGREGATE");
}

#[test]
fn a_failure_names_its_statement_and_keeps_the_entities_before_it() {
    let failure = orders().statements("SHOW TABLES; SELECT * FROM counts; SHOW STREAMS;");
    assert_eq!(failure["error_code"], 40002);
    assert_eq!(failure["statementText"], "SELECT * FROM counts;");
    assert_eq!(failure["entities"].as_array().unwrap().len(), 1);
}

#[test]
fn a_variable_stays_text_in_a_definition_that_is_handed_on() {
    let failure =
        orders().statements("DEFINE t = 'x''); DROP'; CREATE STREAM s WITH (kafka_topic='${t}');");
    assert_eq!(
        failure["message"],
        "asked to define CREATE STREAM s WITH (kafka_topic='x''); DROP');"
    );
}
