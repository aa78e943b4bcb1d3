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
fn an_edit_that_state_cannot_follow_fails_unless_it_asks_for_a_rebuild() {
    let rebuilt = |sql: &str| project(sql).replacen("spec:", "spec:\n  stateVersion: 2", 1);
    for (from, to) in [("gate", "card"), ("SUM", "MAX")] {
        let edited = TAKINGS.replace(from, to);
        diff(&project(TAKINGS), &project(&edited))
            .expect(1, "stalled   MaterializedTable/takings: ")
            .expect(1, "stateVersion");
        diff(&project(TAKINGS), &rebuilt(&edited))
            .expect(0, "rewritten MaterializedTable/takings: new state is built");
    }
    diff(&project(TAKINGS), &rebuilt(TAKINGS)).expect(0, "stateVersion goes from 1 to 2");
    diff(&project(TAKINGS), &rebuilt(&TAKINGS.replace("takings", "income"))).expect(1, "stalled");
}

#[test]
fn an_edit_after_a_table_says_that_rows_are_rewritten() {
    let having = TAKINGS.replace(';', " HAVING SUM(fare) > 5;");
    diff(&project(TAKINGS), &project(&having))
        .expect(0, "rewritten MaterializedTable/takings: the rows that differ");
    let busy = |least| {
        let sql = format!("CREATE TABLE busy AS SELECT * FROM takings WHERE total > {least};");
        format!("{}---\n{}", project(TAKINGS), resource("MaterializedTable", "busy", &sql))
    };
    diff(&busy(1), &busy(2)).expect(0, "rewritten MaterializedTable/busy: ");
}

#[test]
fn a_deletion_says_whether_data_goes_with_it() {
    let taps = resource("StreamQuery", "taps", TAPS);
    diff(&project(TAKINGS), &taps).expect(0, "its topics and volumes stay");
    let doomed = project(TAKINGS).replacen("spec:", "spec:\n  deletionPolicy: Delete", 1);
    diff(&doomed, &taps).expect(0, "are DELETED");
}

#[test]
fn a_connection_may_change_but_for_its_prefix() {
    let connection = |more: &str| {
        format!(
            "{{apiVersion: weir.dev/v1alpha1, kind: KafkaConnection, metadata: {{name: default}},
              spec: {{bootstrapServers: ['kafka:9092'], {more}}}}}"
        )
    };
    diff(&connection(""), &connection("tls: {}")).expect(0, "KafkaConnection/default: tls changes");
    diff(&connection(""), &connection("topicPrefix: a")).expect(1, "cannot change");
}

#[test]
fn files_without_a_namespace_compare_with_those_of_a_cluster() {
    let live = project(TAKINGS).replace("metadata: {", "metadata: {namespace: rail, ");
    let folder = Folder::with(&[("live.yaml", &live), ("git.yaml", &project(TAKINGS))]);
    folder.weir("diff -n rail live.yaml git.yaml").expect(0, "2 unchanged");
    folder.weir("diff live.yaml git.yaml").expect(0, "deleted   StreamQuery/taps in rail: ");
}

#[test]
fn an_edit_that_can_go_on_says_what_changes() {
    let filter = |fare| {
        let sql = format!("{TAPS}\nCREATE STREAM dear AS SELECT * FROM taps WHERE fare > {fare};");
        resource("StreamQuery", "dear", &sql)
    };
    let edited = filter(5).replace("name: dear", "name: costly") + "  replicas: 3\n";
    diff(&filter(3), &edited)
        .expect(0, "updated   StreamQuery/costly: the new plan goes on from the same offsets")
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
