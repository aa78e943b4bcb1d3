//! Protobuf's bytes, from its encoding guide, and schemas that Weir would not write itself.

use weir_formats::{Part, Registry, SchemaKind, SchemaText, infer};
use weir_plan::FormatKind;
use weir_types::SqlType;

use crate::codec::{Codec, SUBJECT, assert_refused, fields, framed};

fn proto3(body: &str) -> Codec {
    Codec::of_schema(SchemaKind::Protobuf, &format!(r#"syntax = "proto3"; {body}"#))
}

#[test]
fn each_kind_of_integer_has_its_own_bytes_and_defaults_have_none() {
    let codec = proto3(
        "message M { int32 a = 1; sint32 b = 2; fixed32 c = 3;
                     optional bool d = 4; string e = 2000; }",
    );
    let row = r#"{"a":150,"b":-2,"c":4294967295,"d":false,"e":"x"}"#;
    let bytes = framed(b"\0\x08\x96\x01\x10\x03\x1d\xff\xff\xff\xff\x20\0\x82\x7d\x01x");
    assert_eq!(codec.encode(row).unwrap(), bytes);
    assert_eq!(codec.decode(bytes).unwrap(), row);
    let defaults = r#"{"a":0,"b":0,"c":0,"d":null,"e":""}"#;
    assert_eq!(codec.encode(defaults).unwrap(), framed(&[0]));
    assert_eq!(codec.decode(framed(&[0])).unwrap(), defaults);
    assert_refused(codec.encode(r#"{"c":-1}"#), "`c`: the value does not fit");
}

#[test]
fn repeated_numbers_may_be_packed_or_not_and_unknown_fields_are_skipped() {
    let codec = proto3("message M { repeated int32 a = 1; map<int32, bool> m = 2; }");
    let bytes = framed(b"\0\x08\x01\x12\x02\x08\x05\x0a\x02\x02\x03\x4a\x01z\x08\x04");
    assert_eq!(codec.decode(bytes).unwrap(), r#"{"a":[1,2,3,4],"m":{"5":false}}"#);
    assert_eq!(codec.encode(r#"{"a":[0,1]}"#).unwrap(), framed(b"\0\x0a\x02\0\x01"));
    assert_refused(codec.encode(r#"{"a":[null]}"#), "allows no NULL");
    assert_refused(codec.decode(framed(b"\0\x4a\xff\xff\xff\xff\x0f")), "cut short");
}

#[test]
fn a_oneof_is_a_struct_and_its_fields_can_be_columns_too() {
    let mut codec =
        proto3("message M { int32 id = 1; oneof by { string card = 2; int64 account = 3; } }");
    assert_eq!(codec.columns(), "by_0 STRUCT<card STRING, account BIGINT>, id INTEGER");
    let row = r#"{"by_0":{"card":null,"account":0},"id":1}"#;
    let bytes = codec.encode(row).unwrap();
    assert_eq!(bytes, framed(b"\0\x08\x01\x18\0"));
    assert_eq!(codec.decode(&bytes).unwrap(), row);
    codec.fields = fields([("CARD", SqlType::String), ("ACCOUNT", SqlType::BigInt)]);
    assert_eq!(codec.decode(&bytes).unwrap(), r#"{"CARD":null,"ACCOUNT":0}"#);
}

#[test]
fn a_record_says_which_message_of_its_file_it_is() {
    let mut codec = proto3(
        "package p; message A { int32 v = 1; }
         message B { message X {} message C { int32 v = 7; } }",
    );
    assert_eq!(codec.decode(framed(&[2, 0, 8, 5])).unwrap(), r#"{"v":5}"#);
    codec.format.full_name = Some("p.B.C".into());
    let bytes = codec.encode(r#"{"v":5}"#).unwrap();
    assert_eq!(bytes, framed(&[4, 2, 2, 56, 5]));
    assert_eq!(codec.decode(bytes).unwrap(), r#"{"v":5}"#);
    assert_refused(codec.decode(framed(&[2, 8])), "message that its schema does not have");
}

#[test]
fn a_message_that_holds_itself_loses_that_field() {
    assert_eq!(
        proto3("message Tree { string name = 1; repeated Tree children = 2; }").columns(),
        "name STRING"
    );
}

#[test]
fn imports_come_only_from_references() {
    let codec = Codec::new(FormatKind::Protobuf, Vec::new());
    let schema = r#"syntax = "proto3"; import "Cargo.toml"; message M { int32 a = 1; }"#;
    codec.registry.register(SUBJECT, &SchemaText::new(SchemaKind::Protobuf, schema)).unwrap();
    assert_refused(infer(&codec.format, "topic", Part::Value, &codec.registry), "not found");
}

#[test]
fn a_decimal_carries_its_own_scale_which_may_be_negative() {
    let codec = proto3(
        r#"import "confluent/type/decimal.proto"; message M { confluent.type.Decimal d = 1; }"#,
    );
    let minus_two = b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    let bytes = framed(&[b"\0\x0a\x0e\x0a\x01\x07\x18", &minus_two[..]].concat());
    assert_eq!(codec.decode(bytes).unwrap(), r#"{"d":700}"#);
    assert_refused(codec.decode(framed(b"\0\x0a\x02\x18\x7f")), "scale is past the limit");
}
