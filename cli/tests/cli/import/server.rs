//! Importing from a stand-in for ksqlDB's HTTP API, and from that of `weir run`.

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use weir_tests::StandIn;

use super::{TAPS, import, names, spec, sql};
use crate::program::Folder;
use crate::serving::Server;

/// Its first column is its key, a string, and the others are BIGINTs.
fn source(name: &str, topic: &str, columns: &[&str], statement: &str) -> Value {
    let field = |(index, name)| match index {
        0 => json!({"name": name, "schema": {"type": "STRING", "fields": null}, "type": "KEY"}),
        _ => json!({"name": name, "schema": {"type": "BIGINT", "memberSchema": null}}),
    };
    let fields: Vec<_> = columns.iter().enumerate().map(field).collect();
    json!({"name": name, "topic": topic, "valueFormat": "AVRO", "fields": fields, "statement": statement, "readQueries": []})
}

fn query(id: &str, sink: &str, state: &str, statement: &str) -> Value {
    json!({
        "id": id, "statementText": statement, "sinks": [sink], "queryType": "PERSISTENT",
        "overriddenProperties": {"auto.offset.reset": "earliest", "ksql.streams.num.stream.threads": 2},
        "ksqlHostQueryStatus": {"ksql-0:8088": state},
    })
}

/// Statements are as a server spells them, with the properties that it adds.
fn answer(statement: &str) -> Option<Value> {
    let taps = "CREATE STREAM TAPS (GATE STRING KEY, `fare` BIGINT) WITH (CLEANUP_POLICY='compact', KAFKA_TOPIC='taps', KEY_FORMAT='KAFKA', VALUE_FORMAT='AVRO', VALUE_SCHEMA_ID=4);\nALTER STREAM TAPS ADD COLUMN ZONE BIGINT;";
    let copy = |name| {
        format!(
            "CREATE STREAM {name} WITH (CLEANUP_POLICY='delete', KAFKA_TOPIC='{name}', PARTITIONS=2, REPLICAS=1, RETENTION_MS=604800000) AS SELECT *\nFROM TAPS TAPS\nEMIT CHANGES;"
        )
    };
    let totals = "CREATE TABLE A_TOTALS WITH (CLEANUP_POLICY='compact', KAFKA_TOPIC='A_TOTALS', PARTITIONS=2, REPLICAS=1, RETENTION_MS=604800000) AS SELECT\n  COPY.GATE GATE,\n  SUM(CAST(COPY.`fare` AS MONEY)) TOTAL\nFROM COPY COPY\nGROUP BY COPY.GATE\nEMIT CHANGES;";
    let all = ["GATE", "fare", "ZONE"];
    Some(match statement {
        "SHOW STREAMS EXTENDED;" => json!({"sourceDescriptions": [
            source("COPY", "COPY", &all, &copy("COPY")),
            source("KSQL_PROCESSING_LOG", "log", &[], "CREATE STREAM KSQL_PROCESSING_LOG (LEVEL STRING);"),
            source("OLDER", "OLDER", &all[..2], &copy("OLDER")),
            source("STOPPED", "STOPPED", &all, &copy("STOPPED")),
            source("TAPS", "taps", &all, taps),
        ]}),
        "SHOW TABLES EXTENDED;" => {
            json!({"sourceDescriptions": [source("A_TOTALS", "A_TOTALS", &["GATE", "TOTAL"], totals)]})
        }
        "SHOW QUERIES EXTENDED;" => json!({"queryDescriptions": [
            query("INSERTQUERY_9", "STOPPED", "PAUSED", "INSERT INTO STOPPED SELECT * FROM COPY;"),
            query("CTAS_A_TOTALS_7", "A_TOTALS", "RUNNING", totals),
            query("CSAS_OLDER_1", "OLDER", "RUNNING", &copy("OLDER")),
            {"id": "CSAS_COPY_3", "statementText": copy("COPY"), "sinks": ["COPY"], "consumerGroupId": "shared-1"},
            {"id": "transient_1", "statementText": "SELECT * FROM TAPS EMIT CHANGES;", "sinks": [], "queryType": "PUSH"},
        ]}),
        "SHOW PROPERTIES;" => json!({"properties": [
            {"name": "ksql.persistent.prefix", "scope": "KSQL", "value": "q_"},
            {"name": "ksql.persistence.default.format.value", "scope": "KSQL", "value": null},
            {"name": "ksql.streams.sasl.jaas.config", "scope": "KSQL", "value": "hunter2"},
        ]}),
        "SHOW TYPES;" => json!({"types": {"MONEY": {"type": "BIGINT"}}}),
        "SHOW CONNECTORS;" => json!({"connectors": [{"name": "gates", "type": "source"}]}),
        _ => return None,
    })
}

async fn ksql(headers: HeaderMap, Json(body): Json<Value>) -> Result<Json<Value>, StatusCode> {
    // user:hunter2
    if headers.get("authorization").is_none_or(|it| it != "Basic dXNlcjpodW50ZXIy") {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let entity = body["ksql"].as_str().and_then(answer).ok_or(StatusCode::BAD_REQUEST)?;
    Ok(Json(json!([entity])))
}

#[test]
fn a_server_s_queries_get_their_groups_and_must_make_the_columns_that_it_has() {
    let info =
        async || Json(json!({"KsqlServerInfo": {"version": "7.6.0", "ksqlServiceId": "eu_"}}));
    let routes = Router::new().route("/api/info", get(info)).route("/api/ksql", post(ksql));
    let server = StandIn::start(routes).unwrap();
    let import = format!("import --server {}/api", server.url);

    let folder = Folder::with(&[("secret", "user:hunter2\r\n")]);
    folder.weir(&import).expect(2, "give valid credentials with --credentials-file");
    let outcome = folder.weir(&format!("{import} --credentials-file secret"));
    outcome
        .expect(1, "OLDER: its statement does not give column `ZONE` as the server has it")
        .expect(1, "connector gates");
    assert!(!format!("{outcome:?}").contains("hunter2"));
    assert_eq!(names(&outcome), ["taps", "copy", "stopped", "a-totals", "stopped-from-copy"]);
    assert!(sql(&outcome, "stopped").starts_with("CREATE STREAM STOPPED (\n"));
    assert!(sql(&outcome, "a-totals").starts_with("CREATE TYPE MONEY AS BIGINT;"));
    let group = |name| spec(&outcome, name)["startFrom"]["consumerGroup"].clone();
    assert_eq!(group("copy"), "shared-1");
    assert_eq!(group("a-totals"), "_confluent-ksql-eu_q_CTAS_A_TOTALS_7");
    assert_eq!(group("stopped-from-copy"), "_confluent-ksql-eu_q_INSERTQUERY_9");
    assert_eq!(spec(&outcome, "stopped-from-copy")["suspend"], true);
}

#[test]
fn what_weir_run_serves_is_imported_as_its_script_is() {
    let script = format!(
        "{TAPS}
         CREATE SOURCE TABLE gates (id STRING PRIMARY KEY, zone INT) WITH (kafka_topic='gates', value_format='JSON');
         CREATE STREAM paid AS SELECT * FROM taps WHERE fare > 0;
         INSERT INTO paid SELECT * FROM taps WHERE fare < 0;
         CREATE TABLE by_gate AS SELECT gate, SUM(fare) AS total FROM paid GROUP BY gate;"
    );
    let folder = Folder::with(&[("a.sql", &script)]);
    let server = Server::start(&folder, "-f a.sql");
    let (served, written) =
        (folder.weir(&format!("import --server {}", server.url)), import(&script, ""));
    assert_eq!(names(served.expect(0, "5 imported")).len(), 5);
    for name in names(&written) {
        assert_eq!(sql(&served, &name), sql(&written, &name));
    }
    assert_eq!(spec(&served, "by-gate")["seedFromSink"], true);
}
