//! What scripts become.

use serde_json::json;
use weir_formats::{Registry as _, SchemaKind, SchemaText};
use weir_tests::Registry;

use super::{TAPS, import, names, resources, spec, sql};
use crate::program::Folder;

const SCRIPT: &str = "-- The gates.
SET 'auto.offset.reset' = 'earliest';
SET 'cache.max.bytes.buffering' = '0';
SET 'ksql.persistence.default.format.value' = 'JSON';
DEFINE env = 'prod';
DROP STREAM IF EXISTS taps;
CREATE TYPE place AS STRUCT<zone INT>;
CREATE TYPE unused AS INT;

  CREATE STREAM IF NOT EXISTS taps (
    gate STRING KEY, -- never NULL
    fare INT,
    at place
  ) WITH (kafka_topic='${env}.taps'); -- from the gates

UNSET 'ksql.persistence.default.format.value';
CREATE STREAM scratch AS SELECT * FROM taps;
CREATE STREAM paid AS SELECT gate, fare FROM taps WHERE fare > 0;
INSERT INTO taps (gate, fare) VALUES ('a', 1);
INSERT INTO taps (gate, fare) VALUES ('b', 2);
SELECT * FROM paid EMIT CHANGES;
/* Children are free. */
CREATE OR REPLACE STREAM paid AS SELECT gate, fare FROM taps WHERE fare > 1;
DROP STREAM scratch DELETE TOPIC;
";

const RESOURCES: &str = "apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata:
  name: taps
spec:
  sql: |
    SET 'ksql.persistence.default.format.value' = 'JSON';
    CREATE TYPE place AS STRUCT<zone INT>;

    -- The gates.
    CREATE STREAM taps (
      gate STRING KEY, -- never NULL
      fare INT,
      at place
    ) WITH (kafka_topic='prod.taps'); -- from the gates
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata:
  name: paid
spec:
  sql: |
    /* Children are free. */
    CREATE STREAM paid AS SELECT gate, fare FROM taps WHERE fare > 1;
";

#[test]
fn a_script_becomes_what_is_left_at_its_end_with_its_comments_and_the_settings_that_matter() {
    let outcome = import(SCRIPT, "");
    assert_eq!(outcome.out, RESOURCES);
    outcome
        .expect(0, "a.sql:19: INSERT INTO TAPS VALUES: it writes a record once")
        .expect(0, "(2 times)")
        .expect(0, "setting cache.max.bytes.buffering: it has no effect")
        .expect(0, "isolation.level=read_committed")
        .expect(0, "2 imported, 0 not carried over");
    resources(&outcome);
}

#[test]
fn a_script_gives_the_same_however_it_is_saved_or_split() {
    let utf16 = "\u{feff}".encode_utf16().chain(SCRIPT.encode_utf16()).flat_map(u16::to_le_bytes);
    let (first, rest) = SCRIPT.split_once("UNSET").unwrap();
    let folder = Folder::with(&[
        ("windows.sql", &format!("\u{feff}{}", SCRIPT.replace('\n', " \r\n"))),
        ("parts/1.ksql", first),
        ("parts/2.sql", &format!("UNSET{}", rest.trim_end().trim_end_matches(';'))),
        ("db/main.sql", "RUN SCRIPT '../parts/1.ksql';\nrun script '../parts/2.sql';\nexit\n"),
        ("loop.sql", "RUN SCRIPT 'loop.sql';"),
        ("lost.sql", "\nRUN SCRIPT 'absent.sql';"),
    ]);
    folder.write("utf16.sql", utf16.collect::<Vec<_>>());
    for paths in ["windows.sql", "utf16.sql", "parts", "parts/1.ksql parts/2.sql", "db/main.sql"] {
        assert_eq!(folder.weir(&format!("import {paths}")).expect(0, "").out, RESOURCES, "{paths}");
    }
    let undefined = SCRIPT.replace("DEFINE env = 'prod';", "");
    assert_eq!(folder.start("import - --define env=prod").send(&undefined).finish().out, RESOURCES);
    folder.weir("import loop.sql").expect(2, "past the limit of 1000 scripts");
    folder.weir("import lost.sql").expect(2, "lost.sql:2: there is no file absent.sql");
    folder.weir("import -").expect(2, "there is no statement");
}

#[test]
fn what_cannot_be_carried_over_is_listed_and_the_rest_is_written() {
    let script = format!(
        "{TAPS}
         CREATE SOURCE CONNECTOR `gates` WITH (\"database.password\" = 'hunter2');
         CREATE STREAM scored AS SELECT gate,
           fraud_score(fare) AS score FROM taps;
         CREATE STREAM risky AS SELECT * FROM scored WHERE score > 1;
         CREATE STREAM tried AS SELECT gate, my_udf(fare) AS n FROM taps; DROP STREAM tried;
         CREATE STREAM once AS SELECT * FROM taps;
         CREATE OR REPLACE STREAM once AS SELECT * FROM taps WHERE is_odd(fare);
         CREATE STREAM broken AS SELECT # FROM taps;
         CREATE TABLE spread AS SELECT gate, STDDEV_SAMP(fare * 2) AS s FROM taps
           WINDOW TUMBLING (SIZE 1 DAY) GROUP BY gate;"
    );
    let outcome = import(&script, "");
    assert_eq!(names(&outcome), ["taps", "spread"]);
    outcome
        .expect(1, "a.sql:2: connector gates: Weir does not manage connectors")
        .expect(1, "a.sql:4: SCORED: Weir runs no Java UDFs")
        .expect(1, "a.sql:5: RISKY: it needs SCORED, which is not carried over")
        .expect(1, "a.sql:8: ONCE: Weir runs no Java UDFs")
        .expect(1, "a.sql:9: BROKEN: unexpected character")
        .expect(1, "spread: STDDEV_SAMP is the standard deviation")
        .expect(1, "spread: with no GRACE PERIOD")
        .expect(1, "spread: integer overflow")
        .expect(1, "2 imported, 5 not carried over");
    assert!(!format!("{outcome:?}").contains("hunter2"));
}

#[test]
fn a_statement_that_is_left_out_takes_no_other_with_it_in_silence() {
    for unended in ["SHOW STREAMS", "INSERT INTO taps VALUES ('a', 1)", "SELECT \"a FROM taps;"] {
        let script = format!("{TAPS}\n{unended}\nCREATE STREAM a AS SELECT * FROM taps;");
        import(&script, "").expect(1, "it runs on into what follows");
    }
    import(&format!("{TAPS} EXPLAIN CREATE STREAM a AS SELECT * FROM taps;"), "")
        .expect(0, "1 imported");
}

#[test]
fn a_query_keeps_the_columns_that_it_had_when_its_source_gains_more() {
    let script = format!(
        "{TAPS}
         CREATE STREAM copy AS SELECT * FROM taps;
         CREATE STREAM fares AS SELECT gate, fare FROM taps;
         ALTER STREAM taps ADD COLUMN card STRUCT<id INT, add INT>, ADD COLUMN zone INT;"
    );
    let outcome = import(&script, "");
    assert!(
        sql(&outcome, "taps").contains("fare INT,\n  card STRUCT<id INT, add INT>,\n  zone INT)")
    );
    assert_eq!(sql(&outcome, "fares"), "CREATE STREAM fares AS SELECT gate, fare FROM taps;\n");
    let explained = Folder::with(&[("a.yaml", &outcome.out)]).weir("explain a.yaml");
    assert_eq!(explained.expect(0, "").out.matches("ZONE").count(), 1, "{}", explained.out);
}

#[test]
fn a_terminated_query_leaves_a_declaration_of_its_sink() {
    let script = format!(
        "{TAPS}
         CREATE TABLE visits WITH (format='AVRO', wrap_single_value=false) AS
           SELECT gate, COUNT(*) AS `select` FROM taps WINDOW HOPPING (SIZE 90 SECONDS, ADVANCE BY 1 SECOND) GROUP BY gate;
         CREATE STREAM a AS SELECT * FROM taps;
         INSERT INTO a SELECT * FROM taps;
         TERMINATE CTAS_VISITS_3; TERMINATE INSERTQUERY_7;"
    );
    let outcome = import(&script, "");
    assert_eq!(names(outcome.expect(0, "")), ["taps", "visits", "a"]);
    let visits = sql(&outcome, "visits");
    assert!(
        visits
            .starts_with("CREATE TABLE VISITS (\n  GATE STRING PRIMARY KEY,\n  `select` BIGINT\n)")
    );
    assert!(
        visits
            .contains("WRAP_SINGLE_VALUE='false', WINDOW_TYPE='HOPPING', WINDOW_SIZE='90 SECONDS'")
    );

    let twice =
        script.replace("TERMINATE CTAS", "INSERT INTO a SELECT * FROM taps; TERMINATE CTAS");
    import(&twice, "").expect(1, "the id does not tell which INSERT it stops");
}

#[test]
fn names_are_valid_and_distinct_and_so_are_inserts() {
    let long = "x".repeat(80);
    let copies = ["`a_b`", "`a-b`", "a_b_2", "`_`", "`007`", "no", &long, &format!("{long}y")];
    let copies = copies.map(|name| format!("CREATE STREAM {name} AS SELECT * FROM taps;")).concat();
    let inserts = "INSERT INTO no SELECT * FROM taps WHERE fare = 1;
                   INSERT INTO no SELECT * FROM taps WHERE fare = 2;
                   INSERT INTO no SELECT * FROM a_b_2;";
    let outcome = import(&format!("{TAPS}{copies}{inserts}"), "--namespace 2024");
    let expected = ["taps", "a-b", "a-b-2", "a-b-2-2", "unnamed", "007", "no", &long[..47]];
    assert_eq!(names(&outcome)[..8], expected);
    assert!(sql(&outcome, "no-from-taps").contains("no WITH (QUERY_ID='NO_FROM_TAPS') SELECT"));
    assert!(sql(&outcome, "no-from-taps-2").contains("QUERY_ID='NO_FROM_TAPS_2'"));
    assert!(!sql(&outcome, "no-from-a-b-2").contains("QUERY_ID"));
}

#[test]
fn text_that_looks_like_yaml_stays_text() {
    for text in [
        "\n---\nkind: Secret\n...\n# \t\n\n  ",
        "\u{85}a: b\u{2028}\u{1b}\\\"\u{feff}",
        "*a &b !!c {{ d }} é",
    ] {
        let statement = format!("CREATE STREAM a AS SELECT gate, '{text}' AS t FROM taps;");
        let outcome =
            import(&format!("{TAPS}\n{statement}"), "--query-id CSAS_A_1 --service-id \"}#,");
        assert_eq!(names(&outcome), ["taps", "a"]);
        assert_eq!(sql(&outcome, "a"), statement + "\n");
        let group = json!({"consumerGroup": "_confluent-ksql-\"}#,query_CSAS_A_1"});
        assert_eq!(spec(&outcome, "a")["startFrom"], group);
    }
}

#[test]
fn inferred_columns_are_written_out_and_then_need_no_registry() {
    let registry = Registry::start().unwrap();
    for (subject, schema) in [
        (
            "cards-key",
            json!({"type": "record", "name": "Key", "fields": [{"name": "id", "type": "int"}]}),
        ),
        (
            "cards-value",
            json!({"type": "record", "name": "b.Card", "fields": [{"name": "from", "type": "string"}]}),
        ),
    ] {
        registry
            .schemas
            .register(subject, &SchemaText::new(SchemaKind::Avro, schema.to_string()))
            .unwrap();
    }
    let script = "CREATE TABLE cards WITH (kafka_topic='cards', format='AVRO');";
    let options = format!("--schema-registry {}", registry.url);
    let expected = "CREATE TABLE cards (\n  ROWKEY STRUCT<ID INTEGER> PRIMARY KEY,\n  `FROM` STRING\n) \
        WITH (kafka_topic='cards', format='AVRO', KEY_SCHEMA_FULL_NAME='Key', VALUE_SCHEMA_FULL_NAME='b.Card');\n";
    assert_eq!(resources(&import(script, &options))[0].1["sql"], expected);
    import(script, "").expect(1, "--schema-registry gives the registry");
    registry.set_down(true);
    assert_eq!(import(script, &options).expect(2, "unavailable").out, "");
}

#[test]
fn a_folder_s_files_are_overwritten_only_when_asked() {
    let folder = Folder::with(&[("a.sql", SCRIPT), ("out/paid.yaml", "mine")]);
    folder.weir("import a.sql --output-dir out").expect(2, "out/paid.yaml exists");
    folder.weir("check out/taps.yaml").expect(2, "cannot read");
    folder.weir("import a.sql --output-dir out --force").expect(0, "2 imported");
    folder.weir("check out").expect(0, "2 checked");
}

#[test]
fn a_shadow_writes_other_topics_in_another_namespace() {
    let all = TAPS.replace("taps", "all_taps");
    let script = format!(
        "{TAPS}{all}CREATE STREAM a AS SELECT * FROM taps; INSERT INTO all_taps SELECT * FROM a;
         ALTER STREAM all_taps ADD COLUMN zone INT;"
    );
    let outcome = import(&script, "--shadow trial. --namespace trial");
    assert_eq!(sql(&outcome, "taps"), format!("{TAPS}\n"));
    assert!(sql(&outcome, "a").contains("WITH (KAFKA_TOPIC='trial.A') AS"));
    assert!(sql(&outcome, "all-taps").contains("'trial.all_taps'"));
    assert!(sql(&outcome, "all-taps-from-a").contains("'trial.all_taps'"));
    assert!(resources(&outcome).iter().all(|(_, spec)| spec.as_object().unwrap().len() == 1));
    import(&script, "--shadow trial.").expect(2, "--namespace");
}
