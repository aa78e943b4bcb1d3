//! `weir compare` on topics that hold the same in other bytes, or do not.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use weir_formats::{Registry as _, SchemaKind, SchemaText};
use weir_kafka::KafkaLog;
use weir_runtime::{Log, UNSTAMPED};
use weir_tests::{Namespace, Record};
use weir_types::Partition;

use crate::LONG_AGO;

fn compare(ns: &Namespace, options: &str) -> Result<(i32, String)> {
    let Namespace { name, broker, .. } = ns;
    let arguments =
        format!("compare {name}.left {name}.right --bootstrap-servers {broker} {options}");
    super::weir(Path::new("."), &arguments)
}

fn lines(printed: &str) -> Result<Vec<Value>> {
    printed.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

#[test]
fn topics_that_are_equal_as_tables_can_differ_as_streams() -> Result<()> {
    let ns = Namespace::new()?;
    let (left, right) = (ns.topic("left").create(3)?, ns.topic("right").create(2)?);
    let deletion = Record { key: Some("gone".into()), ..Record::default() };
    left.write([
        Record::new("a", r#"{"N":1}"#).at(LONG_AGO),
        Record::new("a", r#"{"N":2.0,"M":"x"}"#),
        Record::new("gone", "{}").at(LONG_AGO + 1),
        deletion.at(LONG_AGO + 2),
    ])?;
    right.write([Record::new("a", r#"{"M": "x", "N": 2, "NEW": null}"#)])?;
    // What an aborted transaction wrote is in the topic, and is no part of it.
    let log = KafkaLog::connect(&ns.connection)?;
    let mut writer = log.writer(&ns.name, 1 << 20)?;
    let to = writer.destination(&right.name)?;
    writer.send(
        to,
        Partition(0),
        weir_types::Record { key: Some(b"b"), value: Some(b"{}"), ..UNSTAMPED },
    );
    weir_tests::wait_until("it is in the topic", || {
        writer.poll()?;
        Ok(log
            .offsets(&right.name, 2, weir_runtime::Position::End)?
            .iter()
            .map(|it| it.0)
            .sum::<i64>()
            == 2)
    })?;
    drop(log.writer(&ns.name, 1 << 20)?);

    let (code, printed) = compare(&ns, "--as table")?;
    assert!(
        code == 0 && printed.starts_with("as tables: 1 rows equal, 0 changed, 0 only"),
        "{printed}"
    );
    let (code, printed) = compare(&ns, "--limit 1 --output json")?;
    let [first, tally] = &lines(&printed)?[..] else { panic!("{printed}") };
    assert_eq!((code, &first["difference"]), (1, &json!("onlyLeft")));
    assert_eq!((&first["left"]["key"], &first["left"]["value"]), (&json!("a"), &json!({"N": 1})));
    assert_eq!(
        *tally,
        json!({"as": "stream", "equal": 1, "changed": 0, "onlyLeft": 3, "onlyRight": 0})
    );
    assert_eq!(compare(&ns, "--since 2024-01-02T00:00:00Z")?.0, 0);

    right.write([Record::new("a", r#"{"N":3}"#)])?;
    let (code, printed) = compare(&ns, "--as table")?;
    assert!(code == 1 && printed.starts_with(r#"< "a" {"M":"x","N":2}"#), "{printed}");
    assert!(printed.contains("\n> \"a\" {\"N\":3}") && printed.contains("1 changed"), "{printed}");
    Ok(())
}

#[test]
fn windowed_avro_is_compared_by_value_whatever_its_schemas() -> Result<()> {
    let ns = Namespace::new()?;
    let write = |side: &str, fields: [&str; 2], rows: &[(i64, [u8; 2])]| {
        let topic = ns.topic(side).create(1)?;
        let frame = |part: &str, names: &[&str]| -> Result<Vec<u8>> {
            let fields: Vec<_> =
                names.iter().map(|name| json!({"name": name, "type": "int"})).collect();
            let schema = json!({"type": "record", "name": side, "fields": fields}).to_string();
            let schema = SchemaText::new(SchemaKind::Avro, schema);
            let id = ns.registry.schemas.register(&format!("{}-{part}", topic.name), &schema)?;
            Ok([&[0][..], &id.to_be_bytes()].concat())
        };
        let (key, value) = (frame("key", &["ID"])?, frame("value", &fields)?);
        topic.write(rows.iter().map(|(start, row)| {
            Record::new(
                [&key[..], &[14], &start.to_be_bytes()].concat(),
                [&value[..], row].concat(),
            )
        }))
    };
    write("left", ["A", "B"], &[(0, [2, 4]), (1000, [2, 4])])?;
    write("right", ["B", "A"], &[(0, [4, 2]), (1000, [2, 4])])?;

    let options = format!("--as table --window time -o json --schema-registry {}", ns.registry.url);
    let (code, printed) = compare(&ns, &options)?;
    let [changed, tally] = &lines(&printed)?[..] else { panic!("{printed}") };
    assert_eq!((code, &tally["equal"], &tally["changed"]), (1, &json!(1), &json!(1)));
    let right = ["key", "window", "value"].map(|part| changed["right"][part].clone());
    assert_eq!(right, [json!({"ID": 7}), json!([1000]), json!({"A": 2, "B": 1})]);

    let (code, printed) = compare(&ns, "--value-format avro")?;
    assert!(code == 2 && printed.contains("AVRO needs --schema-registry"), "{printed}");
    Ok(())
}
