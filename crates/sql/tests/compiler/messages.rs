//! The case runner checks that a statement is rejected; these check what the error says.

use weir_sql::{ErrorKind, Session};

use crate::{World, cases, compile, execute, statements};

#[test]
fn each_rejected_case_gets_the_message_that_it_names() {
    let mut wrong = Vec::new();
    for case in cases("errors-in-") {
        let (mut session, mut world) = (Session::default(), World::default());
        for topic in case["topics"].as_array().into_iter().flatten() {
            let count = topic["partitions"].as_u64().unwrap() as u32;
            world.partitions.insert(topic["name"].as_str().unwrap().to_owned(), count);
        }
        let all = statements(&case);
        let result = all.iter().try_for_each(|sql| execute(&mut session, sql, &world).map(|_| ()));
        let said = result.map_or_else(|error| error.to_string(), |()| "nothing".to_owned());
        if !said.contains(case["expectedException"]["message"].as_str().unwrap()) {
            wrong.push(format!("{}: {said}", case["name"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_error_spans_what_is_at_fault() {
    let sql = "SELECT bike,\n  km + note AS x FROM trips EMIT CHANGES";
    let error = compile(sql).unwrap_err();
    assert_eq!((&sql[error.span()], error.position()), ("km + note", (2, 3)));
}

#[test]
fn an_error_has_a_kind_that_says_whether_to_wait() {
    let kind = |sql| compile(sql).unwrap_err().kind().clone();
    assert_eq!(kind("SELECT FROM trips"), ErrorKind::Syntax);
    assert_eq!(kind("SELECT pace FROM trips"), ErrorKind::Invalid);
    assert_eq!(kind("SELECT * FROM boats"), ErrorKind::MissingSource("BOATS".into()));
    assert_eq!(kind("SELECT pace(km) FROM trips"), ErrorKind::UnknownFunction("PACE".into()));
    assert_eq!(kind("PRINT trips"), ErrorKind::NotImplemented);
}
