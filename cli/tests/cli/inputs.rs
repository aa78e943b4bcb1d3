//! `weir run` on files.

use serde_json::{Value, json};

use crate::program::{Folder, Outcome, command};

const SQL: &str =
    "CREATE TABLE stock (sku STRING PRIMARY KEY, price DECIMAL(5,2), due DATE, tags ARRAY<STRING>)
  WITH (kafka_topic='stock', value_format='AVRO');
CREATE TABLE copy AS SELECT * FROM stock;";

const CSV: &str = "sku,price,due,tags,ROWTIME\n茶,1.50,1970-01-03,\"[\"\"a\"\"]\",7\nb,,,,8\n";

fn run(name: &str, content: &str) -> Outcome {
    Folder::with(&[("a.sql", SQL), (name, content)])
        .weir(&format!("run -f a.sql --input stock={name} --exit -o json"))
}

fn rows(outcome: &Outcome) -> Vec<Value> {
    outcome
        .expect(0, "all input is processed")
        .json()
        .iter()
        .map(|line| line["row"].clone())
        .collect()
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    let expected = [
        json!({"SKU": "茶", "PRICE": 1.5, "DUE": 2, "TAGS": ["a"], "ROWTIME": 7}),
        json!({"SKU": "b", "PRICE": null, "DUE": null, "TAGS": null, "ROWTIME": 8}),
    ];
    let lines = "\u{feff}{\"sku\":\"茶\",\"price\":1.5,\"due\":\"1970-01-03\",\"tags\":[\"a\"],\"rowtime\":7}\r\n\r\n\
                 {\"sku\":\"b\",\"extra\":1,\"rowtime\":\"1970-01-01T00:00:00.008Z\"}";
    for (name, content) in [
        ("a.csv", CSV.to_owned()),
        ("a.CSV", format!("\u{feff}Stock, in March\r\n\r\n{},,,,\r\n", CSV.replace('\n', "\r\n"))),
        ("a.csv", CSV.replace(',', ";").replace("sku", " Sku ")),
        ("a.csv", CSV.replace('\n', "\r")),
        (
            "a.csv",
            "due, sku, price, tags, ROWTIME\n1970-01-03, 茶, 1.5, [\"a\"], 7\n, b, , , 8"
                .to_owned(),
        ),
        ("a.tsv", CSV.replace(',', "\t")),
        ("a.jsonl", lines.to_owned()),
        ("again.jsonl", format!("{}\n{}\n", expected[0], expected[1])),
    ] {
        assert_eq!(rows(&run(name, &content)), expected, "{content}");
    }
}

#[test]
fn a_row_that_cannot_be_read_stops_the_run_and_names_its_line() {
    for (name, content, message) in [
        (
            "a.csv",
            CSV.replace("1.50", "\"1,50\""),
            "a.csv: line 2: PRICE: `1,50` is not DECIMAL(5, 2)",
        ),
        ("a.csv", CSV.replace("1.50", "1,50"), "line 2: 6 cells where the header has 5"),
        ("a.csv", CSV.replace("b,,", "b,,3/1/70"), "line 3: DUE: `3/1/70` is not DATE"),
        ("a.csv", CSV.replace("price", "cost"), "the header has no PRICE"),
        ("a.csv", CSV.replace("b,,", ",,"), "line 3: a row of table STOCK needs its key"),
        ("a.jsonl", "{\"sku\":\"a\"}\n\n{\"sku\":".to_owned(), "a.jsonl: line 3: "),
        ("a.txt", CSV.to_owned(), "--input-format csv"),
    ] {
        assert_eq!(run(name, &content).expect(2, message).out, "");
    }
}

#[test]
fn results_are_printed_as_rows_arrive() {
    let folder = Folder::with(&[("a.sql", SQL)]);
    let mut weir = folder.start("run -f a.sql --input stock=- --exit");
    weir.send("{\"sku\": \"a\", \"due\": 2}\n");
    assert_eq!(weir.next_line(), "COPY  SKU=\"a\" PRICE=null DUE=1970-01-03 TAGS=null\n");
    weir.send("{\"sku\": \"a\", \"_deleted\": true}\n");
    assert_eq!(weir.next_line(), "COPY  SKU=\"a\" _DELETED=true\n");
    weir.finish().expect(0, "read 2 records and wrote 2");
}

#[test]
fn a_dead_letter_is_reported() {
    let sql = "CREATE STREAM s (at_ms BIGINT) WITH (kafka_topic='s', value_format='JSON', timestamp='at_ms');
               CREATE STREAM t AS SELECT * FROM s;";
    Folder::with(&[("a.sql", sql), ("a.jsonl", "{\"at_ms\": -1}")])
        .weir("run -f a.sql --input s=a.jsonl --exit")
        .expect(0, "T.dead-letters: timestamp, offset 0 of s partition 0: ")
        .expect(0, "1 dead letters");
}

#[test]
fn a_misspelt_topic_is_refused() {
    Folder::with(&[("a.sql", SQL)])
        .weir("run -f a.sql --input stok=- --exit")
        .expect(2, "did you mean `stock`?");
}

#[test]
fn a_misspelt_field_of_a_connection_is_refused() {
    Folder::with(&[("kafka.json", r#"{"tls": {"CA": "ca.pem"}}"#)])
        .weir("run --connection kafka.json")
        .expect(2, "kafka.json: unknown field `CA`; did you mean `ca`?");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let examples = crate::program::repository().join("examples");
    for arguments in [
        "run -f clickstream -i requests=clickstream/requests.csv --exit",
        "test .",
        "explain shop",
        "completions zsh",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome =
            command(&examples).args(arguments.split(' ')).stdout(writer).output().unwrap();
        assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(141), &b""[..]), "{arguments}");
    }
}
