//! What a decoder makes of the registry's answers.

use weir_formats::{DecodeError, Registered, Registry, RegistryError, SchemaText};
use weir_plan::FormatKind;
use weir_types::{Arena, SqlType, Value};

use crate::codec::{Codec, assert_refused, fields};

struct Failing(RegistryError);

impl Registry for Failing {
    fn by_id(&self, _: u32) -> Result<SchemaText, RegistryError> {
        Err(self.0.clone())
    }

    fn version(&self, _: &str, _: Option<i32>) -> Result<Registered, RegistryError> {
        Err(self.0.clone())
    }

    fn register(&self, _: &str, _: &SchemaText) -> Result<u32, RegistryError> {
        Err(self.0.clone())
    }
}

#[test]
fn older_and_newer_records_are_each_read_by_their_own_schema() {
    for kind in [FormatKind::Avro, FormatKind::JsonSr, FormatKind::Protobuf] {
        let mut codec = Codec::new(kind, fields([("id", SqlType::Int)]));
        let older = codec.encode(r#"{"id":1}"#).unwrap();
        codec.fields = fields([
            ("LATER", SqlType::Double),
            ("NAME", SqlType::String),
            ("ID", SqlType::BigInt),
        ]);
        let newer = codec.encode(r#"{"LATER":0.5,"NAME":"b","ID":2}"#).unwrap();
        codec.fields = fields([("ID", SqlType::BigInt), ("NAME", SqlType::String)]);
        assert_eq!(codec.decode(older).unwrap(), r#"{"ID":1,"NAME":null}"#);
        assert_eq!(codec.decode(newer).unwrap(), r#"{"ID":2,"NAME":"b"}"#);
    }
}

#[test]
fn a_registry_that_cannot_answer_never_makes_a_record_invalid() {
    let codec = Codec::new(FormatKind::Avro, fields([("ID", SqlType::Int)]));
    let (bytes, arena) = (codec.encode(r#"{"ID":1}"#).unwrap(), Arena::new());
    let (mut decoder, mut row) = (codec.decoder(|_| true), [Value::Null]);
    for error in [
        RegistryError::Unavailable("down".into()),
        RegistryError::Denied("401".into()),
        RegistryError::NotConfigured,
    ] {
        assert_eq!(decoder.learn(1, &Failing(error.clone())), Err(error));
        assert_eq!(decoder.decode(&bytes, &mut row, &arena), Err(DecodeError::NeedsSchema(1)));
    }
    decoder.learn(1, &codec.registry).unwrap();
    assert_eq!((decoder.decode(&bytes, &mut row, &arena), row), (Ok(true), [Value::Int(1)]));
}

#[test]
fn a_record_is_invalid_if_it_names_no_schema_or_one_of_another_language() {
    let mut codec = Codec::new(FormatKind::Protobuf, fields([("ID", SqlType::Int)]));
    let bytes = codec.encode(r#"{"ID":1}"#).unwrap();
    codec.format.kind = FormatKind::Avro;
    assert_refused(codec.decode(bytes), "is in Protobuf, which the AVRO format does not use");
    assert_refused(codec.decode([0, 0, 0, 0, 9, 0]), "has no schema with id 9");
    assert_refused(codec.decode("{}"), "does not start with a schema's id");
}
