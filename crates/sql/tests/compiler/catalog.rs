//! Scripts that depend on each other.

use weir_sql::{Error, ErrorKind, Script, Subject, compile_catalog};

use crate::World;

fn catalog(scripts: &[&str]) -> Vec<Result<Subject, Error>> {
    let scripts: Vec<_> = scripts.iter().map(|sql| Script { sql, repartitions: false }).collect();
    compile_catalog(&scripts, &World::default())
}

fn said(result: &Result<Subject, Error>) -> String {
    result.as_ref().unwrap_err().to_string()
}

const A: &str =
    "CREATE STREAM a (k INT KEY, v INT) WITH (kafka_topic='a', value_format='JSON', partitions=2);";
const B: &str = "CREATE STREAM b AS SELECT * FROM a";
const C: &str = "CREATE STREAM c AS SELECT * FROM b";

#[test]
fn the_order_of_scripts_does_not_matter() {
    let mut backwards = catalog(&["INSERT INTO c SELECT * FROM a", C, B, A]);
    backwards.reverse();
    assert!(backwards.iter().all(Result::is_ok));
    assert_eq!(backwards, catalog(&[A, B, C, "INSERT INTO c SELECT * FROM a"]));
}

#[test]
fn statements_before_the_subject_are_private() {
    let results = catalog(&[&format!("{A} {B}"), C, "CREATE STREAM d AS SELECT * FROM a"]);
    assert!(results[0].is_ok() && results[1].is_ok());
    assert_eq!(results[2].as_ref().unwrap_err().kind(), &ErrorKind::MissingSource("A".into()));
}

#[test]
fn variables_can_name_a_subject_and_its_source() {
    let sql =
        "DEFINE name = 'b'; DEFINE source = 'a'; CREATE STREAM ${name} AS SELECT * FROM ${source}";
    assert!(catalog(&[C, sql, A]).iter().all(Result::is_ok));
}

#[test]
fn the_later_of_two_scripts_loses_a_name() {
    let results = catalog(&[A, B, "CREATE STREAM b AS SELECT k, 1 AS one FROM a", C]);
    assert!(said(&results[2]).contains("B is created by an older resource too"));
    assert!(results[3].as_ref().unwrap().relation.schema.column("V").is_some());
}

#[test]
fn a_cycle_is_named_and_what_reads_it_waits() {
    let results = catalog(&[C, B, "CREATE STREAM a AS SELECT * FROM b"]);
    assert!(said(&results[0]).contains("B has an error"));
    assert!(results[1..].iter().all(|result| said(result).contains("B reads A reads B")));
}

#[test]
fn a_script_has_one_subject() {
    let results = catalog(&[&format!("{A} {B}; {C}"), "-- nothing", "CREATE TYPE t AS INT"]);
    assert!(said(&results[0]).contains("only the last statement"));
    assert!(results[1..].iter().all(|result| said(result).contains("end with CREATE STREAM")));
}

#[test]
fn a_sink_has_its_sources_partitions_unless_the_deployment_repartitions() {
    let sql = "CREATE TABLE t (k INT PRIMARY KEY, w INT) WITH (kafka_topic='t', value_format='JSON', partitions=3);
        CREATE STREAM j AS SELECT * FROM b JOIN t ON b.k = t.k";
    assert!(said(&catalog(&[A, B, sql])[2]).contains("B has 2 partitions and T has 3"));
    let scripts = [A, B, sql].map(|sql| Script { sql, repartitions: true });
    assert!(compile_catalog(&scripts, &World::default())[2].is_ok());
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let links = (0..3000).map(|n| format!("CREATE STREAM s{n} AS SELECT * FROM s{}", n + 1));
    let scripts: Vec<_> = links.chain([A.replace("STREAM a", "STREAM s3000")]).collect();
    assert!(catalog(&scripts.iter().map(String::as_str).collect::<Vec<_>>())[0].is_ok());
}
