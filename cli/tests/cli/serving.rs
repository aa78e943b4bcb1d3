//! The HTTP API of `weir run`.

use serde_json::json;

use crate::check::{TAKINGS, TAPS};
use crate::program::{Folder, Running};

pub struct Server {
    pub weir: Running,
    pub url: String,
    client: reqwest::blocking::Client,
}

impl Server {
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        let weir = folder.start(&format!("run --listen 127.0.0.1:0 {arguments}"));
        let client = weir_tests::http_client().build().unwrap();
        Self { url: weir.await_note("serving on"), weir, client }
    }

    fn get(&self, path: &str) -> serde_json::Value {
        self.client.get(format!("{}{path}", self.url)).send().unwrap().json().unwrap()
    }

    fn ksql(&self, sql: &str) -> Result<(), String> {
        let response = self
            .client
            .post(format!("{}/ksql", self.url))
            .json(&json!({"ksql": sql}))
            .send()
            .unwrap();
        if response.status().is_success() { Ok(()) } else { Err(response.text().unwrap()) }
    }

    /// Waits until a pull query's answer ends in `row`.
    #[track_caller]
    fn await_row(&self, sql: &str, row: &str) {
        let last_line = || {
            let request = self.client.post(format!("{}/query-stream", self.url));
            let answer = request.json(&json!({"sql": sql})).send()?.text()?;
            Ok(answer.lines().last().unwrap_or_default().to_owned())
        };
        weir_tests::wait_for_value(sql, &row.to_owned(), last_line).unwrap();
    }
}

#[test]
fn a_pull_query_reads_the_input_and_ctrl_c_is_quiet() {
    let folder = Folder::with(&[
        ("a.sql", &[TAPS, TAKINGS].concat()),
        ("a.csv", "gate,card,fare\nn,c,2\nn,c,3\n"),
    ]);
    let mut server = Server::start(&folder, "-f a.sql --input taps=a.csv --quiet");
    server.weir.await_note("all input is processed");
    server.await_row("SELECT total FROM takings WHERE gate = 'n';", "[5]");
    server.weir.interrupt();
    let outcome = server.weir.finish();
    assert_eq!((outcome.code, &*outcome.out, &*outcome.err), (0, "", ""));
}

#[test]
fn statements_create_replace_and_drop_queries() {
    let folder = Folder::with(&[]);
    let server = Server::start(&folder, "");
    let tap =
        |fare: i32| server.ksql(&format!("INSERT INTO taps VALUES ('n', 'c', {fare});")).unwrap();
    let takings = |row| server.await_row("SELECT * FROM takings;", row);
    let paid = |least| {
        format!("CREATE OR REPLACE STREAM paid AS SELECT * FROM taps WHERE fare > {least};")
    };
    let from_paid = TAKINGS.replace("taps", "paid");

    server.ksql(&[TAPS, &paid(0), &from_paid].concat()).unwrap();
    [2, 3].into_iter().for_each(tap);
    takings(r#"["n",5]"#);

    server.ksql(&paid(10)).unwrap();
    [4, 20].into_iter().for_each(tap);
    takings(r#"["n",25]"#);

    let regrouped = from_paid.replace("CREATE", "CREATE OR REPLACE").replace("SUM", "MAX");
    assert!(server.ksql(&regrouped).is_err());
    assert!(server.ksql("DROP STREAM paid;").unwrap_err().contains("TAKINGS"));
    takings(r#"["n",25]"#);

    server.ksql("DROP TABLE takings DELETE TOPIC;").unwrap();
    server.ksql(&regrouped).unwrap();
    takings(r#"["n",20]"#);

    server.ksql("INSERT INTO paid SELECT gate, card, fare * 10 AS fare FROM taps;").unwrap();
    takings(r#"["n",200]"#);
    server.ksql("TERMINATE `weir.default.TAKINGS`;").unwrap();
    assert!(server.ksql("TERMINATE `weir.default.TAKINGS`;").unwrap_err().contains("no query"));
}

#[test]
fn the_latest_dead_letters_of_a_query_are_served_and_no_other_topic() {
    let sql = "CREATE STREAM s (at_ms BIGINT) WITH (kafka_topic='s', value_format='JSON', timestamp='at_ms');
               CREATE STREAM t AS SELECT * FROM s;";
    let folder = Folder::with(&[("a.sql", sql), ("a.jsonl", &"{\"at_ms\": -1}\n".repeat(150))]);
    let server = Server::start(&folder, "-f a.sql --input s=a.jsonl");
    server.weir.await_note("all input is processed");
    let letters = server.get("/v1/dead-letters/weir.default.T.dead-letters");
    let offsets = letters.as_array().unwrap().iter().map(|it| it["origin"]["offset"].as_i64());
    assert!(offsets.eq((140..150).map(Some)), "{letters}");
    assert_eq!(letters[0]["reason"], "timestamp");
    assert_eq!(server.get("/v1/dead-letters/s")["error_code"], 40400);
}

#[test]
fn an_edit_after_a_table_corrects_the_rows_that_are_written() {
    let folder = Folder::with(&[
        ("a.sql", &[TAPS, TAKINGS].concat()),
        ("a.csv", "gate,card,fare\nn,c,2\ns,c,30\n"),
    ]);
    let server = Server::start(&folder, "-f a.sql --input taps=a.csv");
    server.weir.await_note("all input is processed");
    let edited = TAKINGS
        .replace("CREATE", "CREATE OR REPLACE")
        .replace(" AS total", " AS total, SUM(fare) * 2 AS twice");
    server.ksql(&edited.replace(';', " HAVING SUM(fare) > 5;")).unwrap();
    let printed: Vec<_> = (0..4).map(|_| server.weir.next_line()).collect();
    assert_eq!(
        printed[2..],
        ["TAKINGS  GATE=\"n\" _DELETED=true\n", "TAKINGS  GATE=\"s\" TOTAL=30 TWICE=60\n"]
    );
    server.await_row("SELECT twice FROM takings;", "[60]");
}

#[test]
fn a_reader_follows_its_writer_to_other_columns_in_a_format_without_names() {
    let folder = Folder::with(&[]);
    let server = Server::start(&folder, "");
    let paid = |more| {
        format!(
            "CREATE OR REPLACE STREAM paid WITH (value_format='DELIMITED') AS SELECT gate, fare {more} FROM taps;"
        )
    };
    let tap = "INSERT INTO taps VALUES ('n', 'c', 2);";
    let takings = TAKINGS.replace("taps", "paid").replace("CREATE", "CREATE OR REPLACE");
    server.ksql(&[TAPS, &paid(""), &takings, tap].concat()).unwrap();
    server.await_row("SELECT * FROM takings;", r#"["n",2]"#);
    server.ksql(&[&paid(", card"), tap].concat()).unwrap();
    server.weir.await_note("waiting for a source's new columns");
    server.ksql(&[&takings, tap].concat()).unwrap();
    server.await_row("SELECT * FROM takings;", r#"["n",6]"#);
}
