//! Values as `pack` and `key` write them.

use std::cmp::Ordering;

use fastrand::Rng;
use weir_types::{Arena, Decimal, Value, key, pack};

const SCALARS: usize = 10;
const KINDS: usize = SCALARS + 3;

/// Values of one `kind` have one type. They are drawn from few, so that many are equal or alike.
fn value<'a>(kind: usize, random: &mut Rng, arena: &'a Arena) -> Value<'a> {
    let number =
        random.choice([i64::MIN, -257, -256, -1, 0, 1, 127, 128, 1 << 31, i64::MAX]).unwrap();
    let int = number.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let length = random.usize(..4);
    let text: String =
        (0..length).map(|_| random.choice(['\0', '\x01', '\x02', 'é']).unwrap()).collect();
    match kind {
        _ if random.u8(..10) == 0 => Value::Null,
        0 => Value::Boolean(random.bool()),
        1 => Value::Int(int),
        2 => Value::BigInt(number),
        3 => {
            let doubles =
                [f64::NEG_INFINITY, -1.5, -5e-324, -0.0, 0.0, 2.5, f64::MAX, f64::NAN, -f64::NAN];
            Value::Double(random.choice(doubles).unwrap())
        }
        4 => Value::decimal(Decimal::new(i128::from(number) * i128::from(int), 3), arena),
        5 => Value::String(arena.alloc_str(&text)),
        6 => Value::Bytes(
            arena.alloc_slice_fill_with(length, |_| random.choice([0, 1, 2, 255]).unwrap()),
        ),
        7 => Value::Date(int),
        8 => Value::Time(int),
        9 => Value::Timestamp(number),
        10 => Value::Array(arena.alloc_slice_fill_with(length, |_| value(5, random, arena))),
        11 => Value::Struct(arena.alloc([10, 1].map(|kind| value(kind, random, arena)))),
        _ => {
            Value::Map(arena.alloc_slice_fill_with(length, |n| {
                (Value::Int(n as i32), value(11, random, arena))
            }))
        }
    }
}

/// Lists are ordered by their first difference.
fn compare(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) | (Value::Struct(a), Value::Struct(b)) => {
            let mut orders = a.iter().zip(*b).map(|(a, b)| compare(a, b));
            orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        _ => a.compare(b).unwrap(),
    }
}

fn written(write: fn(&[Value<'_>], &mut Vec<u8>), row: &[Value<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(row, &mut bytes);
    bytes
}

fn rows(seed: u64, arena: &Arena) -> impl Iterator<Item = [Value<'_>; 3]> {
    let mut random = Rng::with_seed(seed);
    (0..2000).map(move |_| [(); 3].map(|()| value(random.usize(..KINDS), &mut random, arena)))
}

#[test]
fn a_packed_row_reads_back_as_it_was() {
    let arena = Arena::new();
    for row in rows(1, &arena) {
        let bytes = written(pack::write_row, &row);
        let mut input = &bytes[..];
        // Their text, since NaN does not equal itself and -0.0 equals 0.0.
        assert_eq!(
            format!("{:?}", pack::read_row(&mut input, &arena).unwrap()),
            format!("{row:?}")
        );
        assert!(input.is_empty());
    }
}

#[test]
fn a_key_reads_back_as_equal_values() {
    let arena = Arena::new();
    for row in rows(2, &arena) {
        let bytes = written(key::write, &row);
        let mut input = &bytes[..];
        let read = key::read(&mut input, row.len(), &arena).unwrap();
        assert!(read.iter().zip(&row).all(|(a, b)| a == b || compare(a, b).is_eq()), "{row:?}");
        assert!(input.is_empty());
    }
}

#[test]
fn the_bytes_of_keys_sort_as_their_values_do() {
    let (mut random, arena) = (Rng::with_seed(3), Arena::new());
    for _ in 0..10_000 {
        // A map has no order.
        let kinds = [(); 2].map(|()| random.usize(..KINDS - 1));
        let [a, b] = [(); 2].map(|()| kinds.map(|kind| value(kind, &mut random, &arena)));
        let order = compare(&Value::Struct(&a), &Value::Struct(&b));
        assert_eq!(written(key::write, &a).cmp(&written(key::write, &b)), order, "{a:?} {b:?}");
    }
}

#[test]
fn the_sortable_form_of_bytes_sorts_as_they_do() {
    let mut random = Rng::with_seed(5);
    for _ in 0..10_000 {
        let shared = vec![random.u8(..2); random.usize(..45)];
        let [a, b] = [(); 2].map(|()| {
            let own = (0..random.usize(..4)).map(|_| [0, 1, 23, 255][random.usize(..4)]);
            shared.iter().copied().chain(own).collect::<Vec<_>>()
        });
        assert_eq!(key::Sortable::new(&a).cmp(&key::Sortable::new(&b)), a.cmp(&b), "{a:?} {b:?}");
    }
}

#[test]
fn the_order_of_a_maps_entries_does_not_change_its_key() {
    let (a, b) = ((Value::String("a"), Value::Int(2)), (Value::String("b"), Value::Int(1)));
    assert_eq!(
        written(key::write, &[Value::Map(&[a, b])]),
        written(key::write, &[Value::Map(&[b, a])])
    );
}

#[test]
fn cut_bytes_are_refused_and_damaged_ones_never_panic() {
    let (mut random, arena) = (Rng::with_seed(4), Arena::new());
    for row in rows(5, &arena) {
        let [mut packed, mut keyed] =
            [pack::write_row, key::write].map(|write| written(write, &row));
        assert!(pack::read_row(&mut &packed[..random.usize(..packed.len())], &arena).is_err());
        assert!(key::read(&mut &keyed[..random.usize(..keyed.len())], 3, &arena).is_err());
        for bytes in [&mut packed, &mut keyed] {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice([0, 1, 13, 14, 0x80, 0xff]).unwrap();
        }
        let _ = (pack::read_row(&mut &packed[..], &arena), key::read(&mut &keyed[..], 3, &arena));
    }
}
