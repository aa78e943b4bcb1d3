//! `weir check`, `explain`, `graph` and `completions`.

use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::program::{Folder, resource, serve};

pub const TAPS: &str = "CREATE STREAM taps (gate STRING KEY, card STRING, fare INT) \
                        WITH (kafka_topic='taps', value_format='JSON');";
pub const TAKINGS: &str =
    "CREATE TABLE takings AS\n  SELECT gate, SUM(fare) AS total FROM taps GROUP BY gate;";

pub fn project(table: &str) -> String {
    resource("MaterializedTable", "takings", table)
        + "---\n"
        + &resource("StreamQuery", "taps", TAPS)
}

fn check(yaml: &str) -> crate::program::Outcome {
    Folder::with(&[("a.yaml", yaml)]).weir("check a.yaml")
}

#[test]
fn an_sql_error_is_at_the_files_own_line_and_column() {
    let folder = Folder::with(&[("a.yaml", &project(&TAKINGS.replace("fare", "fere")))]);
    folder
        .weir("check .")
        .expect(1, "./a.yaml:7:24: ")
        .expect(1, "did you mean `FARE`?")
        .expect(1, " ^^^^\n");
    let problem = &folder.weir("check a.yaml --output json").expect(1, "").json()[0];
    assert_eq!(
        json!([problem["file"], problem["line"], problem["column"]]),
        json!(["a.yaml", 7, 24])
    );
}

#[test]
fn a_script_has_its_errors_at_their_lines_and_none_that_only_follow() {
    let sql = format!(
        "{TAPS}\n{}\nCREATE TABLE copy AS SELECT * FROM takings;",
        TAKINGS.replace("fare", "fere")
    );
    Folder::with(&[("a.sql", &sql)])
        .weir("check a.sql")
        .expect(1, "a.sql:3:20: ")
        .expect(1, "1 problem\n");
}

#[test]
fn a_mistake_in_a_resource_is_named_with_its_fix() {
    for (from, to, message) in [
        (
            "spec:",
            "spec:\n  replica: 2",
            "a.yaml:5:3: unknown field `spec.replica`; did you mean `replicas`?",
        ),
        ("spec:", "spec:\n  replicas: two", "a.yaml:5:13: `spec.replicas` must be a whole number"),
        ("spec:", "spec:\n  replicas: 0", "`spec.replicas` needs at least 1"),
        ("spec:", "spec:\n  coPartitioning: trust", "did you mean `Trust`?"),
        ("spec:", "spec:\n  commitInterval: soon", "5:19: `spec.commitInterval` must be a length"),
        ("spec:", "spec:\n  startFrom: Latest", "give one of position, time, consumerGroup"),
        ("spec:", "spec:\n  emitFrom: {}", "a.yaml:5:13: `spec.emitFrom` needs exactly one of"),
        (
            "spec:",
            "spec:\n  startFrom: {time: 2026-01-31}",
            "5:21: `spec.startFrom.time` must be a",
        ),
        ("name: takings", "name: takings, namspace: a", "did you mean `namespace`?"),
        ("name: takings", "name: takings, labels: {tier: 1}", "put it in quotes"),
        ("  sql:", "  SQL:", "did you mean `sql`?"),
        ("MaterializedTable", "MaterialisedTable", "a.yaml:2:7: `kind` cannot be"),
        ("MaterializedTable", "StreamQuery", "write `kind: MaterializedTable`"),
        ("weir.dev/v1alpha1", "v1", "`apiVersion` must be weir.dev/v1alpha1"),
        ("name: takings", "name: Takings", "`metadata.name` must be lower-case"),
        ("name: takings", "name: takings, namespace: other", "TAPS"),
        ("kind: ", "kind:\u{a0}", "a.yaml:2:6: invalid YAML ("),
        ("kind: MaterializedTable", "", "`kind` is missing"),
        ("spec:", "\tspec:", "a.yaml:4:"),
    ] {
        check(&project(TAKINGS).replacen(from, to, 1)).expect(1, message);
    }
}

#[test]
fn a_query_that_cannot_be_seeded_is_refused_by_the_cause() {
    let seeded = |function, start| {
        let fields = format!("spec:\n  seedFromSink: true\n  startFrom: {{position: {start}}}");
        check(&project(&TAKINGS.replace("SUM", function)).replacen("spec:", &fields, 1))
    };
    seeded("SUM", "Latest").expect(0, "no problems");
    seeded("AVG", "Latest").expect(1, "a.yaml:5:17: `seedFromSink` cannot").expect(1, "AVG");
    seeded("SUM", "Earliest").expect(1, "counted twice");
}

#[test]
fn files_as_people_save_them_and_other_kinds_change_nothing() {
    let clean = project(TAKINGS);
    let other =
        "apiVersion: v1\nkind: ConfigMap\n---\napiVersion: other.example/v1\nkind: StreamQuery\n";
    let plan = |bytes: &[u8]| {
        let folder = Folder::with(&[]);
        folder.write("a.yaml", bytes);
        folder.weir("explain a.yaml").expect(0, "MaterializedTable/takings").out.clone()
    };
    let utf16: Vec<_> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(plan(&utf16), plan(clean.as_bytes()));
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n---\n# 空\n---\n{other}---\n\n{clean}---\n"),
        clean.replace(';', "").replace("CREATE", "create").replace("JSON", "json"),
    ] {
        assert_eq!(plan(saved.as_bytes()), plan(clean.as_bytes()));
    }
}

#[test]
fn two_resources_cannot_share_a_name_or_a_tables_topic() {
    let twin = |name, sql: &str| {
        format!("{}---\n{}", project(TAKINGS), resource("MaterializedTable", name, sql))
    };
    check(&twin("takings", &TAKINGS.replace("takings", "other"))).expect(1, "is given twice");
    let same_topic = TAKINGS.replace("takings", "other WITH (kafka_topic='TAKINGS')");
    check(&twin("other", &same_topic)).expect(1, "MaterializedTable/takings also writes topic");
}

#[test]
fn standard_input_is_read_as_yaml() {
    let folder = Folder::with(&[]);
    folder.start("check -").send(&project(TAKINGS)).finish().expect(0, "2 checked");
    let cluster = "kind: ConfigMap\n---\n".repeat(2000) + &project(TAKINGS);
    folder.start("check -").send(&cluster).finish().expect(0, "2 checked");
    folder.start("check -").send(TAPS).finish().expect(2, "files named *.sql");
}

#[test]
fn a_file_that_cannot_be_read_is_not_a_finding() {
    let folder = Folder::with(&[]);
    folder.write("latin.yaml", b"# caf\xe9\n");
    folder.weir("check latin.yaml").expect(2, "UTF-8");
    folder.weir("check missing.yaml").expect(2, "cannot read missing.yaml");
}

#[test]
fn inferred_columns_come_from_a_registry_whose_absence_is_not_a_finding() {
    let sql = "CREATE STREAM taps WITH (kafka_topic='taps', value_format='AVRO');";
    let folder = Folder::with(&[("a.sql", sql)]);
    folder.weir("check a.sql").expect(1, "give --schema-registry URL");
    let nobody =
        format!("check a.sql --schema-registry http://{}", weir_tests::own_address().unwrap());
    folder.weir(&nobody).expect(2, "Schema Registry is unavailable");

    let fields = json!([{"name": "fare", "type": "int"}]);
    let schema = json!({"type": "record", "name": "Tap", "fields": fields}).to_string();
    let latest = async move |headers: HeaderMap| {
        assert_eq!(headers["authorization"], "Bearer sesame");
        Json(json!({"id": 1, "version": 1, "schema": schema}))
    };
    let (url, _server) =
        serve(Router::new().route("/subjects/taps-value/versions/latest", get(latest)));
    folder.write("token", "sesame\n");
    folder.write("registry.json", json!({"url": url, "bearerTokenFile": "token"}).to_string());
    folder.weir("explain a.sql --schema-registry-file registry.json").expect(0, "`FARE` INTEGER");
}

#[test]
fn a_graph_is_a_tree_or_a_flowchart_in_which_names_stay_text() {
    let folder = Folder::with(&[("a.sql", &[TAPS, TAKINGS].concat())]);
    folder.write("b.yaml", resource("StreamQuery", "taps", TAPS) + "  connection: x\"]\n");
    folder.write("c.yaml", project(TAKINGS));
    assert_eq!(folder.weir("graph a.sql").out, "TAPS (stream)\n└── TAKINGS (table)\n");
    folder
        .weir("graph b.yaml c.yaml -o mermaid")
        .expect(0, "n2([\"default/x#34;#93;#58; TAPS\"])\n  n1 --> n0\n");
}

#[test]
fn a_broken_source_is_not_also_reported_by_those_that_read_it() {
    for (from, to) in [("fare INT", "fare INT INT"), ("name: taps}", "name: taps}\nstatu: {}")] {
        check(&project(TAKINGS).replace(from, to)).expect(1, "\n1 problem\n");
    }
}

#[test]
fn completions_know_the_options() {
    Folder::with(&[]).weir("completions bash").expect(0, "--bootstrap-servers");
}
