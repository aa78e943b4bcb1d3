//! `weir diff`.

use crate::check::{TAKINGS, TAPS, project};
use crate::program::{Folder, Outcome, resource};

fn diff(old: &str, new: &str) -> Outcome {
    Folder::with(&[("old.yaml", old), ("new.yaml", new)]).weir("diff old.yaml new.yaml")
}

#[test]
fn spacing_and_comments_change_nothing() {
    let edited = TAKINGS.replace("SELECT", "-- by gate\n\nSELECT  ");
    diff(&project(TAKINGS), &project(&edited)).expect(0, "0 to change, 0 would stall, 2 unchanged");
}

#[test]
fn an_edit_that_would_stall_fails() {
    for (from, to) in [("gate", "card"), ("SUM", "MAX"), ("takings", "income")] {
        diff(&project(TAKINGS), &project(&TAKINGS.replace(from, to)))
            .expect(1, "stalled  MaterializedTable/takings: the query cannot go on");
    }
}

#[test]
fn an_edit_that_can_go_on_says_what_changes() {
    let filter = |fare| {
        let sql = format!("{TAPS}\nCREATE STREAM dear AS SELECT * FROM taps WHERE fare > {fare};");
        resource("StreamQuery", "dear", &sql)
    };
    let edited = filter(5).replace("name: dear", "name: costly") + "  replicas: 3\n";
    diff(&filter(3), &edited)
        .expect(0, "updated  StreamQuery/costly: the new plan goes on from the same offsets")
        .expect(0, "it takes the place of StreamQuery/dear; replicas goes from 1 to 3");
}

#[test]
fn resources_that_come_and_go_are_listed_in_json() {
    let folder = Folder::with(&[("one.yaml", &resource("StreamQuery", "taps", TAPS))]);
    for (order, change) in [("one.yaml -", "created"), ("- one.yaml", "deleted")] {
        let lines =
            folder.start(&format!("diff -o json {order}")).send(&project(TAKINGS)).finish().json();
        assert_eq!(lines.len(), 1);
        assert_eq!(
            [&lines[0]["resource"], &lines[0]["change"]],
            ["MaterializedTable/takings", change]
        );
    }
}

#[test]
fn an_edit_that_breaks_a_dependent_fails_at_the_dependent() {
    diff(&project(TAKINGS), &project(TAKINGS).replace("fare INT", "price INT"))
        .expect(1, "new.yaml:7:24: ");
}
