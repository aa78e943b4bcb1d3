//! `weir sql`, against `weir run`.

use crate::check::{TAKINGS, TAPS};
use crate::program::{Folder, Running, repository};
use crate::serving::Server;

fn sql(server: &Server, output: &str, statements: &str) -> Running {
    Running::start(&repository(), ["sql", "--url", &server.url, "-o", output, "-e", statements])
}

fn server(folder: &Folder) -> Server {
    folder.write("a.sql", [TAPS, TAKINGS].concat());
    folder.write("a.csv", "gate,card,fare\n\"n,1\",,2\n港,c,30\n");
    let server = Server::start(folder, "-f a.sql --input taps=a.csv");
    server.weir.await_note("all input is processed");
    server
}

#[test]
fn rows_come_as_a_table_as_json_or_as_csv() {
    let folder = Folder::with(&[]);
    let server = server(&folder);
    let query = "DEFINE d = '1.50'; SELECT card, gate, fare * ${d} AS due FROM taps";
    for (output, text) in [
        ("csv", "CARD,GATE,DUE\n,\"n,1\",3.00\nc,港,45.00\n"),
        (
            "json",
            "{\"CARD\":null,\"GATE\":\"n,1\",\"DUE\":3.00}\n{\"CARD\":\"c\",\"GATE\":\"港\",\"DUE\":45.00}\n",
        ),
        ("table", "CARD  GATE  DUE\nnull  n,1   3.00\nc     港    45.00\n"),
    ] {
        assert_eq!(sql(&server, output, query).finish().expect(0, "").out, text);
    }
    let script = "DESCRIBE takings;\nSHOW STREAMS;";
    let outcome = folder.start(&format!("sql --url {}", server.url)).send(script).finish();
    outcome.expect(0, "GATE   STRING   KEY\n").expect(0, "TAPS  taps");
}

#[test]
fn a_push_query_prints_rows_as_they_come_until_ctrl_c() {
    let folder = Folder::with(&[]);
    let server = server(&folder);
    let query =
        "SET 'auto.offset.reset' = 'earliest'; SELECT fare FROM taps WHERE fare > 2 EMIT CHANGES;";
    let mut push = sql(&server, "json", query);
    assert_eq!(push.next_line(), "{\"FARE\":30}\n");
    sql(&server, "json", "INSERT INTO taps (fare) VALUES (7);").finish().expect(0, "");
    assert_eq!(push.next_line(), "{\"FARE\":7}\n");
    push.interrupt();
    assert_eq!(push.finish().expect(130, "").err, "");
}

#[test]
fn a_push_query_shows_a_row_that_leaves_a_table() {
    let folder = Folder::with(&[]);
    let server = server(&folder);
    let query = "SET 'auto.offset.reset' = 'earliest';
        SELECT gate, SUM(fare) AS total FROM taps GROUP BY gate HAVING SUM(fare) > 9 EMIT CHANGES;";
    let push = sql(&server, "json", query);
    assert_eq!(push.next_line(), "{\"GATE\":\"港\",\"TOTAL\":30}\n");
    sql(&server, "json", "INSERT INTO taps VALUES ('港', 'c', -30);").finish().expect(0, "");
    assert_eq!(push.next_line(), "{\"GATE\":\"港\",\"TOTAL\":null,\"_DELETED\":true}\n");
}

#[test]
fn text_in_csv_is_never_a_formula() {
    let folder = Folder::with(&[]);
    let query = "SELECT '=1+' + card AS `@a`, -fare AS b FROM taps WHERE fare = 30;";
    assert_eq!(sql(&server(&folder), "csv", query).finish().out, "'@a,B\n'=1+c,-30\n");
}

#[test]
fn a_refusal_stops_the_script_and_a_missing_server_is_named() {
    let folder = Folder::with(&[]);
    let mut server = server(&folder);
    let outcome = sql(&server, "csv", "SELECT fere FROM taps; SHOW STREAMS;").finish();
    assert_eq!(outcome.expect(1, "did you mean `FARE`?").out, "");
    server.weir.interrupt();
    server.weir.finish();
    server.url = format!("http://{}", weir_tests::own_address().unwrap());
    sql(&server, "csv", "SHOW STREAMS;").finish().expect(2, "no answer from http://127.");
}
