//! JSON Schemas that Weir would not write itself.

use serde_json::json;
use weir_formats::SchemaKind;

use crate::codec::{Codec, assert_refused, framed};

fn of(schema: serde_json::Value) -> Codec {
    Codec::of_schema(SchemaKind::Json, &schema.to_string())
}

#[test]
fn references_lists_of_types_and_combinations_give_columns() {
    let codec = of(json!({
        "$defs": {"id": {"type": ["integer", "null"]}},
        "allOf": [
            {"properties": {"id": {"$ref": "#/$defs/id"}, "parent": {"$ref": "#"}, "anything": {}}},
            {"properties": {"size": {"enum": ["S", "L"]}}},
        ],
        "properties": {"tags": {"type": "object", "additionalProperties": {"type": "number"}}},
    }));
    assert_eq!(codec.columns(), "id BIGINT, size STRING, tags MAP<STRING, DOUBLE>");
}

#[test]
fn a_choice_of_types_is_a_struct_with_one_field_set() {
    let codec =
        of(json!({"properties": {"v": {"oneOf": [{"type": "integer"}, {"type": "string"}]}}}));
    let row = r#"{"v":{"connect_union_field_0":null,"connect_union_field_1":"12"}}"#;
    assert_eq!(codec.decode(framed(br#"{"v":"12"}"#)).unwrap(), row);
    assert_eq!(codec.encode(row).unwrap(), framed(br#"{"v":"12"}"#));
    assert_refused(codec.decode(framed(br#"{"v":true}"#)), "a boolean cannot be read");
}

#[test]
fn null_is_written_only_where_the_schema_allows_it() {
    let codec = of(json!({"required": ["needed"], "properties": {
        "optional": {"type": "string"},
        "nullable": {"type": ["string", "null"]},
        "defaulted": {"type": "string", "default": "d"},
        "needed": {"type": "string"},
    }}));
    let written = framed(br#"{"nullable":null,"defaulted":"d","needed":"n"}"#);
    assert_eq!(codec.encode(r#"{"needed":"n"}"#).unwrap(), written);
    assert_refused(codec.encode("{}"), "`needed`: the schema allows no NULL");
}
