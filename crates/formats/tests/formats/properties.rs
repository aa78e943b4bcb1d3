//! What holds in every format, for seeded random columns and rows.

use fastrand::Rng;
use weir_formats::{Encoder, Part, Registry, SchemaText, can_unwrap, check, infer, read_json};
use weir_plan::{FormatKind, ProtobufNullable};
use weir_types::{Arena, Field, SqlType, Value, limits};

use crate::codec::{Codec, SUBJECT, assert_refused, fields};
use crate::random::Random;

const SEEDS: u64 = 40;

/// Calls `test` with random columns that each format can hold.
fn for_each_codec(mut test: impl FnMut(&Codec, &mut Random<'_>)) {
    for kind in FormatKind::ALL.into_iter().filter(|&kind| kind != FormatKind::None) {
        for seed in 0..SEEDS {
            let is_protobuf = matches!(kind, FormatKind::Protobuf | FormatKind::ProtobufNosr);
            let arena = Arena::new();
            let mut random =
                Random { rng: Rng::with_seed(seed), arena: &arena, has_nulls: !is_protobuf };
            let mut codec = Codec::new(kind, random.fields(3));
            while check(codec.spec()).is_err() {
                codec.fields = random.fields(seed as usize % 3);
            }
            let is_single = codec.fields.len() == 1 && can_unwrap(kind);
            codec.format.unwrapped = is_single && random.rng.bool();
            if kind == FormatKind::Delimited {
                codec.format.delimiter = random.rng.choice([',', '\t', '-', 'é']);
            }
            if is_protobuf {
                let nullable =
                    [None, Some(ProtobufNullable::Optional), Some(ProtobufNullable::Wrapper)];
                codec.format.nullable = nullable[seed as usize % 3];
            }
            test(&codec, &mut random);
        }
    }
}

/// Random rows with their bytes.
fn records<'a>(
    codec: &Codec,
    random: &mut Random<'a>,
    count: usize,
) -> Vec<(&'a [Value<'a>], Vec<u8>)> {
    let mut encoder = Encoder::new(codec.spec(), &codec.registry).unwrap();
    let record = |_| {
        let (row, mut bytes) = (random.row(&codec.fields), Vec::new());
        encoder.encode(row, &mut bytes).unwrap().then_some((row, bytes))
    };
    (0..count).filter_map(record).collect()
}

#[test]
fn a_row_is_read_as_it_was_written_whichever_columns_are_read() {
    for_each_codec(|codec, random| {
        for mask in [u32::MAX, random.rng.u32(..)] {
            let is_read = |column: usize| mask >> column & 1 == 1;
            let mut decoder = codec.decoder(is_read);
            for (row, bytes) in records(codec, random, 10) {
                let kept = |(column, &value)| if is_read(column) { value } else { Value::Null };
                let expected: Vec<_> = row.iter().enumerate().map(kept).collect();
                let decoded = codec.decode_with(&mut decoder, &bytes, random.arena);
                // Printing shows a decimal's scale, which equality ignores.
                let (decoded, expected) = (decoded.unwrap(), Value::Struct(&expected));
                assert_eq!(format!("{decoded:?}"), format!("{expected:?}"), "{:?}", codec.spec());
            }
        }
    });
}

#[test]
fn columns_are_inferred_from_the_schema_that_they_register() {
    for_each_codec(|codec, random| {
        if codec.format.kind.is_framed() && !codec.format.unwrapped {
            records(codec, random, 0);
            let inferred = infer(&codec.format, "topic", Part::Value, &codec.registry);
            assert_eq!(inferred.unwrap().fields, codec.fields);
        }
    });
}

#[test]
fn damaged_records_give_a_row_or_an_error_in_little_memory() {
    let mut outcomes = [0; 2];
    for_each_codec(|codec, random| {
        let mut decoders = [true, false].map(|is_read| codec.decoder(|_| is_read));
        for (_, bytes) in records(codec, random, 4) {
            for attempt in 0..40 {
                let (damaged, arena) = (random.damage(&bytes), Arena::new());
                let decoded = codec.decode_with(&mut decoders[attempt % 2], &damaged, &arena);
                outcomes[usize::from(decoded.is_ok())] += 1;
                assert!(arena.allocated_bytes() < 1 << 20);
            }
        }
    });
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn damaged_schemas_give_columns_or_an_error() {
    let mut refused = 0;
    for_each_codec(|codec, random| {
        let records = records(codec, random, 2);
        let Ok(latest) = codec.registry.latest(SUBJECT) else { return };
        for _ in 0..5 {
            let text = random.damage(latest.schema.text.as_bytes());
            let damaged = SchemaText::new(latest.schema.kind, String::from_utf8_lossy(&text));
            codec.registry.register_as(latest.id, SUBJECT, &damaged);
            refused += infer(&codec.format, "topic", Part::Value, &codec.registry).map_or(1, |_| 0);
            let mut decoder = codec.decoder(|_| true);
            for (_, bytes) in &records {
                _ = codec.decode_with(&mut decoder, bytes, random.arena);
            }
        }
    });
    assert!(refused > 100, "{refused}");
}

#[test]
fn json_is_accepted_exactly_when_an_independent_parser_accepts_it() {
    for_each_codec(|codec, random| {
        if codec.format.kind != FormatKind::Json {
            return;
        }
        let skipping = Codec::new(FormatKind::Json, fields([("NO_SUCH_FIELD", SqlType::Int)]));
        for (_, bytes) in records(codec, random, 5) {
            for _ in 0..100 {
                let Ok(text) = String::from_utf8(random.damage(&bytes)) else { continue };
                let is_json = |text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
                let read = read_json(&text, &SqlType::String, random.arena);
                assert_eq!(read.is_ok(), is_json(&text), "{text}");
                let nested = format!(r#"{{"unread":{text}}}"#);
                assert_eq!(skipping.decode(&nested).is_ok(), is_json(&nested), "{nested}");
            }
        }
    });
}

#[test]
fn what_a_json_decoder_has_read_before_never_changes_a_result() {
    for_each_codec(|codec, random| {
        if codec.format.kind != FormatKind::Json || codec.format.unwrapped {
            return;
        }
        let names =
            codec.fields.iter().flat_map(|field| [field.name.clone(), field.name.to_lowercase()]);
        let names: Vec<_> = names.chain(["other".into()]).collect();
        let codec = Codec::new(
            FormatKind::Json,
            names.iter().step_by(3).map(|name| Field::new(name, SqlType::Int)).collect(),
        );
        let mut spelt: Vec<_> = (0..6).map(|_| &names[random.rng.usize(..names.len())]).collect();
        let mut decoders = [codec.decoder(|_| true), codec.decoder(|_| true)];
        codec.decode_with(&mut decoders[0], br#"{"unlike the rest":0}"#, random.arena).unwrap();
        for round in 0..60 {
            let fields = spelt.iter().zip(0..).map(|(name, value)| format!(r#""{name}": {value}"#));
            let mut bytes = format!("{{{}}}", fields.collect::<Vec<_>>().join(", ")).into_bytes();
            if round % 2 == 1 {
                bytes = random.damage(&bytes);
                spelt[random.rng.usize(2..6)] = &names[random.rng.usize(..names.len())];
            }
            let [searched, remembered] =
                decoders.each_mut().map(|decoder| codec.decode_with(decoder, &bytes, random.arena));
            assert_eq!(searched, remembered, "{}", String::from_utf8_lossy(&bytes));
        }
    });
}

#[test]
fn columns_that_pass_the_check_can_be_written_however_deep_they_are() {
    for kind in [FormatKind::Avro, FormatKind::JsonSr, FormatKind::Protobuf] {
        let mut codec = Codec::new(kind, fields([("A", SqlType::Int)]));
        while check(codec.spec()).is_ok() {
            codec.encode("{}").unwrap();
            codec.fields = fields([("A", codec.ty())]);
        }
        assert_refused(check(codec.spec()), "nests");
    }
}

#[test]
fn records_past_the_size_limit_are_refused_both_ways() {
    let codec = Codec::new(FormatKind::Kafka, fields([("B", SqlType::Bytes)]));
    let large = vec![0; limits::RECORD_BYTES + 1];
    assert_refused(codec.decode(&large), "limit of 16777216 bytes");
    let (mut encoder, mut out) = (Encoder::new(codec.spec(), &codec.registry).unwrap(), vec![7]);
    assert_refused(encoder.encode(&[Value::Bytes(&large)], &mut out), "limit of 16777216 bytes");
    assert_eq!(out, [7]);
}
