//! Times decoding and encoding in every format, on a small record and on a wide one.
//!
//! `cargo bench -p weir-formats [FORMAT]` prints nanoseconds a record, the best of several rounds.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use weir_formats::{DecodeError, Decoder, Encoder, MemoryRegistry, Part, Spec, check};
use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, SqlType, Value};

/// Enough different records that the processor cannot learn their branches.
const RECORDS: usize = 2000;
const MEASURE_FOR: Duration = Duration::from_millis(300);

struct Shape {
    name: &'static str,
    fields: Vec<Field>,
    text_length: usize,
}

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    println!("| format | record | bytes | decode all | decode 3 | encode |");
    println!("| --- | --- | ---: | ---: | ---: | ---: |");
    for kind in FormatKind::ALL {
        if only.as_ref().is_none_or(|only| only == kind.name()) {
            shapes().iter().for_each(|shape| measure(kind, shape));
        }
    }
}

fn shapes() -> Vec<Shape> {
    use SqlType::{BigInt, Boolean, Double, Int, String, Timestamp};
    let small = [
        ("VIEW_TIME", Timestamp),
        ("USER_ID", String),
        ("PAGE", String),
        ("REFERRER", String),
        ("STATUS", Int),
        ("AMOUNT", Double),
        ("PAID", Boolean),
    ];
    let small = small.map(|(name, ty)| Field::new(name, ty));
    let nested = [SqlType::Struct(small[..3].into()), SqlType::array(BigInt)];
    let flat = [String, BigInt, String, Double, String, Int, Boolean, String];
    let wide = flat.iter().chain(&nested).cycle().take(50).enumerate();
    let wide = wide.map(|(n, ty)| Field::new(format!("ATTRIBUTE_{n}"), ty.clone()));
    let decimal = SqlType::Decimal { precision: 12, scale: 2 };
    vec![
        Shape { name: "one string", fields: vec![Field::new("ID", String)], text_length: 12 },
        Shape { name: "one decimal", fields: vec![Field::new("PRICE", decimal)], text_length: 0 },
        Shape { name: "7 fields", fields: small.into(), text_length: 12 },
        Shape { name: "50 fields", fields: wide.collect(), text_length: 24 },
    ]
}

fn value<'a>(ty: &SqlType, text_length: usize, rng: &mut Rng, arena: &'a Arena) -> Value<'a> {
    match ty {
        SqlType::Boolean => Value::Boolean(rng.bool()),
        SqlType::Int => Value::Int(rng.i32(0..600)),
        SqlType::BigInt => Value::BigInt(rng.i64(0..10_000_000)),
        SqlType::Timestamp => Value::Timestamp(rng.i64(1_700_000_000_000..1_800_000_000_000)),
        SqlType::Double => Value::Double(f64::from(rng.i32(1..100_000)) / 100.0),
        SqlType::Decimal { scale, .. } => {
            Value::decimal(weir_types::Decimal::new(rng.i64(0..10_000_000), *scale), arena)
        }
        SqlType::Array(ty) => {
            Value::Array(arena.alloc_slice_fill_with(4, |_| value(ty, text_length, rng, arena)))
        }
        SqlType::Struct(fields) => Value::Struct(row(fields, text_length, rng, arena)),
        _ => {
            let length = rng.usize(text_length / 2..=text_length * 3 / 2);
            Value::String(
                arena.alloc_str(&(0..length).map(|_| rng.lowercase()).collect::<String>()),
            )
        }
    }
}

fn row<'a>(
    fields: &[Field],
    text_length: usize,
    rng: &mut Rng,
    arena: &'a Arena,
) -> &'a [Value<'a>] {
    arena
        .alloc_slice_fill_iter(fields.iter().map(|field| value(&field.ty, text_length, rng, arena)))
}

fn measure(kind: FormatKind, shape: &Shape) {
    let (format, registry) = (Format::new(kind), MemoryRegistry::default());
    let spec = Spec { format: &format, fields: &shape.fields, topic: "bench", part: Part::Value };
    if check(spec).is_err() {
        return;
    }
    let (mut rng, arena) = (Rng::with_seed(1), Arena::new());
    let rows: Vec<_> =
        (0..RECORDS).map(|_| row(spec.fields, shape.text_length, &mut rng, &arena)).collect();
    let mut encoder = Encoder::new(spec, &registry).unwrap();
    let mut records = vec![Vec::new(); RECORDS];
    let encode = time(|n| {
        records[n].clear();
        encoder.encode(rows[n], &mut records[n]).unwrap();
    });
    let width = spec.fields.len();
    let [all, three] = [1, width.div_ceil(3)].map(|step| {
        let slots: Vec<_> = (0..width).map(|n| (n % step == 0).then_some(n / step)).collect();
        let (mut decoder, mut arena) = (Decoder::new(spec, &slots), Arena::new());
        time(|n| {
            arena.reset();
            let row = arena.alloc_slice_fill_copy(width.div_ceil(step), Value::Null);
            match decoder.decode(&records[n], row, &arena) {
                Err(DecodeError::NeedsSchema(id)) => decoder.learn(id, &registry).unwrap(),
                decoded => _ = black_box((decoded.unwrap(), row)),
            }
        })
    });
    let bytes = records.iter().map(Vec::len).sum::<usize>() / RECORDS;
    println!("| {} | {} | {bytes} | {all} | {three} | {encode} |", kind.name(), shape.name);
}

/// Nanoseconds for each call, in the fastest round over the records.
fn time(mut call: impl FnMut(usize)) -> u128 {
    let mut round = || {
        let start = Instant::now();
        (0..RECORDS).for_each(&mut call);
        start.elapsed().as_nanos() / RECORDS as u128
    };
    let (start, mut best) = (Instant::now(), round());
    while start.elapsed() < MEASURE_FOR {
        best = best.min(round());
    }
    best
}
