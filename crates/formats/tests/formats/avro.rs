//! Avro's bytes, from its specification, and schemas that Weir would not write itself.

use serde_json::json;
use weir_formats::{Part, Reference, Registry, SchemaKind, SchemaText, avro_key_name, infer};
use weir_plan::FormatKind;
use weir_types::SqlType;

use crate::codec::{Codec, SUBJECT, assert_refused, fields, framed};

fn record(fields: serde_json::Value) -> Codec {
    let schema = json!({"type": "record", "name": "R", "namespace": "n", "fields": fields});
    Codec::of_schema(SchemaKind::Avro, &schema.to_string())
}

#[test]
fn a_union_of_several_types_is_a_struct_and_can_be_read_as_a_string() {
    let size = json!({"type": "enum", "name": "Size", "symbols": ["S", "L"]});
    let mut codec = record(json!([{"name": "u", "type": ["null", "int", size]}]));
    assert_eq!(codec.columns(), "u STRUCT<int INTEGER, Size STRING>");
    let row = r#"{"u":{"int":null,"Size":"L"}}"#;
    assert_eq!(codec.encode(row).unwrap(), framed(&[4, 2]));
    assert_eq!(codec.decode(framed(&[4, 2])).unwrap(), row);
    assert_refused(codec.encode(r#"{"u":{"Size":"XL"}}"#), "does not fit");
    codec.fields = fields([("U", SqlType::String)]);
    assert_eq!(codec.decode(framed(&[2, 3])).unwrap(), r#"{"U":"-2"}"#);
}

#[test]
fn a_topic_of_several_kinds_of_record_is_read_by_kind_or_by_field() {
    let kind =
        |name| json!({"type": "record", "name": name, "fields": [{"name": "id", "type": "int"}]});
    let mut codec = Codec::of_schema(
        SchemaKind::Avro,
        &json!(["null", kind("Paid"), kind("Sent")]).to_string(),
    );
    assert_eq!(codec.decode(framed(&[4, 6])).unwrap(), r#"{"Paid":null,"Sent":{"id":3}}"#);
    codec.fields = fields([("ID", SqlType::BigInt)]);
    assert_eq!(codec.decode(framed(&[4, 6])).unwrap(), r#"{"ID":3}"#);
    assert_eq!(codec.decode(framed(&[0])).unwrap(), "null");
}

#[test]
fn fixed_decimals_are_padded_and_take_their_columns_scale() {
    let ty = json!({
        "type": "fixed", "name": "D", "size": 3,
        "logicalType": "decimal", "precision": 6, "scale": 1,
    });
    let mut codec = record(json!([{"name": "d", "type": ty}]));
    let bytes = codec.encode(r#"{"d":-0.2}"#).unwrap();
    assert_eq!(bytes, framed(&[0xff, 0xff, 0xfe]));
    codec.fields = fields([("D", SqlType::Decimal { precision: 9, scale: 3 })]);
    assert_eq!(codec.decode(&bytes).unwrap(), r#"{"D":-0.200}"#);
    codec.fields = fields([("D", SqlType::Decimal { precision: 9, scale: 0 })]);
    assert_refused(codec.decode(&bytes), "more decimal places");
}

#[test]
fn microseconds_are_a_bigint_unless_the_column_is_a_timestamp() {
    for (mark, unit) in
        [("logicalType", "timestamp-micros"), ("connect.name", "io.debezium.time.MicroTimestamp")]
    {
        let mut codec = record(json!([{"name": "at", "type": {"type": "long", mark: unit}}]));
        assert_eq!(codec.columns(), "at BIGINT");
        let bytes = codec.encode(r#"{"at":-1500}"#).unwrap();
        codec.fields = fields([("AT", SqlType::Timestamp)]);
        assert_eq!(codec.decode(bytes).unwrap(), r#"{"AT":-2}"#);
    }
}

#[test]
fn arrays_come_in_blocks_and_a_false_count_is_refused() {
    let codec = record(json!([
        {"name": "a", "type": {"type": "array", "items": "int"}},
        {"name": "nothing", "type": {"type": "array", "items": "null"}},
    ]));
    assert_eq!(codec.decode(framed(&[3, 4, 2, 4, 2, 6, 0, 0])).unwrap(), r#"{"a":[1,2,3]}"#);
    let huge = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    assert_refused(codec.decode(framed(&huge)), "cut short");
    assert_refused(codec.decode(framed(&[&[0], &huge[..], &[0]].concat())), "cut short");
    assert_refused(codec.decode(framed(&[0, 0, 0])), "bytes follow");
}

#[test]
fn a_record_that_holds_itself_is_read_to_the_nesting_limit() {
    let codec =
        record(json!([{"name": "id", "type": "int"}, {"name": "next", "type": ["null", "R"]}]));
    assert_eq!(codec.columns(), "id INTEGER");
    let chain = |links| framed(&[[2, 2].repeat(links), vec![2, 0]].concat());
    assert_eq!(codec.decode(chain(127)).unwrap(), r#"{"id":1}"#);
    assert_refused(codec.decode(chain(128)), "limit of 128");
}

#[test]
fn a_schema_that_doubles_at_each_level_is_refused_and_its_records_are_still_read() {
    let level = |n: usize| {
        let half = |name| json!({"name": name, "type": format!("T{}", n - 1)});
        let halves = if n == 0 { json!([]) } else { json!([half("a"), half("b")]) };
        let ty = json!({"type": "record", "name": format!("T{n}"), "fields": halves});
        json!({"name": format!("f{n}"), "type": ty})
    };
    let schema =
        json!({"type": "record", "name": "R", "fields": (0..60).map(level).collect::<Vec<_>>()});
    let codec = Codec::new(FormatKind::Avro, fields([("OTHER", SqlType::Int)]));
    codec
        .registry
        .register(SUBJECT, &SchemaText::new(SchemaKind::Avro, schema.to_string()))
        .unwrap();
    assert_refused(infer(&codec.format, "topic", Part::Value, &codec.registry), "limit of 100000");
    assert_eq!(codec.decode(framed(&[])).unwrap(), r#"{"OTHER":null}"#);
}

#[test]
fn fields_with_no_column_take_their_defaults() {
    let mut codec = record(json!([
        {"name": "id", "type": "int"},
        {"name": "m", "type": {"type": "map", "values": ["string", "null"]}, "default": {"a": "b"}},
        {"name": "raw", "type": "bytes", "default": "\u{ff}"},
    ]));
    codec.fields.truncate(1);
    assert_eq!(codec.encode(r#"{"id":1}"#).unwrap(), framed(b"\x02\x02\x02a\x00\x02b\x00\x02\xff"));
    assert_refused(codec.encode("{}"), "`id`: the schema allows no NULL");
    codec.fields.clear();
    assert_refused(codec.encode("{}"), "`id`: the field is required");
}

#[test]
fn bytes_that_are_the_whole_value_have_no_length() {
    let mut codec = Codec::new(FormatKind::Avro, fields([("B", SqlType::Bytes)]));
    codec.format.unwrapped = true;
    assert_eq!(codec.encode(r#"{"B":"AQI="}"#).unwrap(), framed(&[1, 2]));
    assert_eq!(codec.latest_schema(), r#""bytes""#);
}

#[test]
fn named_types_come_from_references_and_theirs() {
    let mut codec = Codec::new(FormatKind::Avro, Vec::new());
    for (subject, name, ty, uses) in [
        ("a", "x.A", "long", None),
        ("b", "x.B", "A", Some("a")),
        (SUBJECT, "y.C", "x.B", Some("b")),
    ] {
        let schema = json!({"type": "record", "name": name, "fields": [{"name": "f", "type": ty}]});
        let mut schema = SchemaText::new(SchemaKind::Avro, schema.to_string());
        schema.references.extend(uses.map(|uses: &str| Reference {
            name: uses.into(),
            subject: uses.into(),
            version: 1,
        }));
        codec.registry.register(subject, &schema).unwrap();
    }
    codec.fields = infer(&codec.format, "topic", Part::Value, &codec.registry).unwrap().fields;
    assert_eq!(codec.decode([0, 0, 0, 0, 3, 14]).unwrap(), r#"{"F":{"F":{"F":7}}}"#);
}

#[test]
fn a_keys_record_is_named_after_its_relation() {
    assert_eq!(avro_key_name("PAGE_VIEWS"), "io.confluent.ksql.avro_schemas.PageViewsKey");
    assert_eq!(avro_key_name("2nd-try"), "io.confluent.ksql.avro_schemas._2ndTryKey");
}
