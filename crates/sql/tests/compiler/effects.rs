//! The statements that ask about, or stop, what a session has.

use weir_sql::{Describe, Effect, Explain, Show};

use crate::{World, compile, execute, plan, session};

#[test]
fn listings_and_descriptions_say_what_to_show() {
    for (sql, effect) in [
        ("list streams extended", Effect::Show(Show::Streams { extended: true })),
        ("SHOW ALL TOPICS", Effect::Show(Show::Topics { all: true, extended: false })),
        ("DESCRIBE TABLES", Effect::Describe(Describe::Tables { extended: false })),
        ("DESCRIBE FUNCTION abs", Effect::Describe(Describe::Function("ABS".into()))),
    ] {
        assert_eq!(compile(sql).unwrap(), effect, "{sql}");
    }
    let relation = session().relation("DOCKS").unwrap().clone().into();
    let described = Effect::Describe(Describe::Relation { relation, extended: true });
    assert_eq!(compile("DESCRIBE docks EXTENDED").unwrap(), described);
    assert_eq!(compile("DESCRIBE EXTENDED docks").unwrap(), described);
}

#[test]
fn a_querys_id_needs_no_quotes() {
    let id = "WEIR.MY-2ND.3.TOTALS".to_owned();
    assert_eq!(
        compile("TERMINATE weir.my-2nd.3.TOTALS;").unwrap(),
        Effect::Terminate(Some(id.clone()))
    );
    assert_eq!(
        compile("EXPLAIN weir.my-2nd.3.totals").unwrap(),
        Effect::Explain(Explain::Query(id))
    );
    assert_eq!(compile("TERMINATE ALL").unwrap(), Effect::Terminate(None));
}

#[test]
fn explaining_a_statement_gives_its_plan_and_changes_nothing() {
    let (mut session, text) = (session(), "CREATE STREAM out AS SELECT * FROM trips");
    let effect = execute(&mut session, &format!("EXPLAIN {text};"), &World::default()).unwrap();
    assert_eq!(
        effect,
        Effect::Explain(Explain::Statement { text: text.into(), plan: plan(text).into() })
    );
    assert!(session.relation("OUT").is_none());
}

#[test]
fn a_statement_can_use_the_sessions_variables() {
    let mut session = session();
    session.define("Source", "trips");
    let effect = execute(&mut session, "SELECT km FROM ${source}", &World::default());
    assert_eq!(effect, compile("SELECT km FROM trips"));
}

#[test]
fn an_insert_keeps_its_id_in_the_plan() {
    let insert =
        |id| format!("INSERT INTO repairs {id} SELECT bike, note AS part, dock AS cost FROM trips");
    assert_eq!(plan(&insert("WITH (query_id='from_trips')")).query_id.unwrap(), "FROM_TRIPS");
    assert_eq!(plan(&insert("")).query_id, None);
    assert!(compile(&insert("WITH (query_id='a/b')")).is_err());
}

#[test]
fn a_declaration_may_name_the_connector_that_fills_its_topic() {
    let declare = |more| {
        compile(&format!("CREATE STREAM s (a INT) WITH (kafka_topic='s', format='JSON'{more})"))
    };
    assert_eq!(declare(", source_connector='pg'").unwrap(), declare("").unwrap());
}
