//! Aggregates give one result however their rows are split, stored and undone.

use fastrand::Rng;
use weir_types::{Arena, OwnedValue, SqlType, Value};

use super::generate::{calls, has_type, row};
use crate::{Accumulator, Aggregate, Argument, Kind, aggregate, equal};

type Rows<'r, 'a> = &'r [Vec<Value<'a>>];

/// Runs `check` on each aggregate that it applies to, with seeded rows.
fn for_each_aggregate(applies: fn(&dyn Aggregate) -> bool, check: fn(&str, &dyn Aggregate, Rows)) {
    let mut random = Rng::with_seed(4);
    for (function, arguments, signature) in
        calls().into_iter().filter(|c| c.0.kind == Kind::Aggregate)
    {
        let code = aggregate(function.name, &arguments).unwrap();
        for count in (0..12).filter(|_| applies(&*code)) {
            let arena = Arena::new();
            let rows = std::iter::repeat_with(|| row(&arguments, &mut random, &arena));
            // Sums of huge doubles depend on their order.
            let rows: Vec<_> = rows.filter(|row| row.iter().all(is_moderate)).take(count).collect();
            let result = code.result(&fold(&*code, &rows), &arena);
            assert!(result.map_or(true, |value| has_type(&value, &signature.returns)));
            check(function.name, &*code, &rows);
        }
    }
}

fn is_moderate(value: &Value<'_>) -> bool {
    match value {
        Value::Double(number) => *number == 0.0 || (0.1..100.0).contains(&number.abs()),
        Value::Decimal(number) => number.digits() < 70,
        Value::Array(values) => values.iter().all(is_moderate),
        _ => true,
    }
}

fn fold(code: &dyn Aggregate, rows: Rows) -> Accumulator {
    let mut state = code.start();
    rows.iter().for_each(|row| code.add(&mut state, row).unwrap());
    state
}

fn assert_same(name: &str, code: &dyn Aggregate, a: &Accumulator, b: &Accumulator) {
    let arena = Arena::new();
    let (a, b) = (code.result(a, &arena), code.result(b, &arena));
    let is_same = match (a, b) {
        (Ok(Value::Double(a)), Ok(Value::Double(b))) if !a.is_nan() => (a - b).abs() < 1e-6,
        (Ok(a), Ok(b)) => equal(&a, &b),
        _ => a == b,
    };
    assert!(is_same, "{name} gave {a:?} and {b:?}");
}

fn stored(code: &dyn Aggregate, state: &Accumulator) -> Vec<u8> {
    let mut bytes = Vec::new();
    code.write(state, &mut bytes);
    bytes
}

#[test]
fn a_state_that_is_stored_and_read_goes_on_as_before() {
    for_each_aggregate(
        |_| true,
        |name, code, rows| {
            let (early, late) = rows.split_at(rows.len() / 2);
            let bytes = stored(code, &fold(code, early));
            let mut input = &bytes[..];
            let mut state = code.read(&mut input).unwrap();
            assert!(input.is_empty());
            assert!(code.read(&mut &bytes[..bytes.len() - 1]).is_err(), "{name} read a cut state");
            late.iter().for_each(|row| code.add(&mut state, row).unwrap());
            assert_same(name, code, &state, &fold(code, rows));
        },
    );
}

#[test]
fn merging_states_is_adding_their_rows() {
    for_each_aggregate(
        |_| true,
        |name, code, rows| {
            let (early, late) = rows.split_at(rows.len() / 2);
            let (mut forwards, mut backwards) = (fold(code, early), fold(code, late));
            code.merge(&mut forwards, &backwards).unwrap();
            assert_same(name, code, &forwards, &fold(code, rows));
            if code.is_order_free() {
                code.merge(&mut backwards, &fold(code, early)).unwrap();
                assert_same(name, code, &backwards, &forwards);
            }
        },
    );
}

#[test]
fn retracting_rows_undoes_them() {
    for_each_aggregate(
        |code| code.retracts(),
        |name, code, rows| {
            // A row that came after a limit was reached has nothing of its own to undo.
            let rows = if name == "COLLECT_LIST" { &rows[..rows.len().min(2)] } else { rows };
            let (kept, undone) = rows.split_at(rows.len() / 2);
            let mut state = fold(code, rows);
            undone.iter().for_each(|row| code.retract(&mut state, row).unwrap());
            assert_same(name, code, &state, &fold(code, kept));
        },
    );
}

#[test]
fn a_state_that_is_seeded_with_a_result_goes_on_as_the_one_that_gave_it() {
    for_each_aggregate(
        |code| code.is_seedable(),
        |name, code, rows| {
            let ((early, late), arena) = (rows.split_at(rows.len().div_ceil(2)), Arena::new());
            let Ok(result) = code.result(&fold(code, early), &arena) else { return };
            let mut state = code.start();
            code.seed(&mut state, &result).unwrap();
            late.iter().for_each(|row| code.add(&mut state, row).unwrap());
            assert_same(name, code, &state, &fold(code, rows));
        },
    );
}

#[test]
fn a_percentile_is_within_its_stated_error_and_its_state_is_bounded() {
    let (mut random, arena) = (Rng::with_seed(9), Arena::new());
    for (fraction, powers, error) in [(0.07, 9.0, 0.008), (0.99, 9.0, 0.008), (0.5, 60.0, 0.07)] {
        let literal = Some(OwnedValue::new(Value::Double(fraction)));
        let arguments =
            [Argument::of(SqlType::Double), Argument::Value { ty: SqlType::Double, literal }];
        let code = aggregate("APPROX_PERCENTILE", &arguments).unwrap();
        let mut values: Vec<_> =
            (0..20_000).map(|_| -(10f64.powf(random.f64() * powers))).collect();
        let state = fold(&*code, &Vec::from_iter(values.iter().map(|&it| vec![Value::Double(it)])));
        values.sort_by(f64::total_cmp);
        let exact = values[(fraction * 20_000.0).round() as usize - 1];
        let Ok(Value::Double(found)) = code.result(&state, &arena) else { panic!() };
        assert!((0.0..error).contains(&(1.0 - found / exact)), "{found} for {exact}");
        assert!(stored(&*code, &state).len() < 16_000);
    }
}

#[test]
fn states_that_took_rows_in_turns_merge_in_the_order_of_arrival() {
    let three = Argument::Value { ty: SqlType::Int, literal: Some(OwnedValue::new(Value::Int(3))) };
    let arguments = [Argument::of(SqlType::BigInt), three];
    let rows: Vec<_> = (0..7).map(|n| vec![Value::BigInt(n)]).collect();
    for name in ["EARLIEST_BY_OFFSET", "LATEST_BY_OFFSET"] {
        for code in [1, 2].map(|count| aggregate(name, &arguments[..count]).unwrap()) {
            let [mut even, mut odd] = [code.start(), code.start()];
            for (sequence, row) in (0..).zip(&rows) {
                code.add_at(if sequence % 2 == 0 { &mut even } else { &mut odd }, row, sequence)
                    .unwrap();
            }
            let mut both = even.clone();
            code.merge(&mut both, &odd).unwrap();
            code.merge(&mut odd, &even).unwrap();
            assert_same(name, &*code, &both, &fold(&*code, &rows));
            assert_same(name, &*code, &odd, &both);
        }
    }
}

#[test]
fn count_distinct_is_exact_then_close_and_its_state_is_bounded() {
    let code = aggregate("COUNT_DISTINCT", &[Argument::of(SqlType::BigInt)]).unwrap();
    let (mut state, arena) = (code.start(), Arena::new());
    for count in 1..=200_000 {
        code.add(&mut state, &[Value::BigInt(count)]).unwrap();
        if count % 512 == 0 {
            let Ok(Value::BigInt(found)) = code.result(&state, &arena) else { panic!() };
            assert!(
                (found - count).abs() <= if count <= 2048 { 0 } else { count / 40 },
                "{found} for {count}"
            );
        }
    }
    let bytes = stored(&*code, &state);
    assert!(bytes.len() < 16_400 && state.heap_size() < 17_000);
    let mut merged = fold(&*code, &[vec![Value::BigInt(1)]]);
    code.merge(&mut merged, &code.read(&mut &bytes[..]).unwrap()).unwrap();
    assert_same("COUNT_DISTINCT", &*code, &merged, &state);
}

#[test]
fn the_stored_bytes_do_not_change() {
    let rows = [vec![Value::BigInt(300)], vec![Value::BigInt(-2)]];
    for (name, expected) in [
        ("COUNT", "04"),
        ("SUM", "d404"),
        ("AVG", "d40404"),
        ("MAX", "05d804"),
        ("LATEST_BY_OFFSET", "020503"),
        ("COLLECT_LIST", "0205d8040503"),
        ("COLLECT_SET", "0205800000000000012c02057ffffffffffffffe02"),
        ("COUNT_DISTINCT", "02dfa50355658243380aa397f5e5690fe9"),
    ] {
        let code = aggregate(name, &[Argument::of(SqlType::BigInt)]).unwrap();
        let hex: String =
            stored(&*code, &fold(&*code, &rows)).iter().map(|b| format!("{b:02x}")).collect();
        assert_eq!(hex, expected, "{name}");
    }
}

#[test]
fn totals_and_extremes_of_numbers_need_no_heap() {
    assert!(size_of::<Accumulator>() <= 48);
    for_each_aggregate(
        |_| true,
        |name, code, rows| {
            let is_number = |value: &Value| !matches!(value, Value::String(_) | Value::Bytes(_));
            if ["COUNT", "SUM", "AVG", "MIN", "MAX"].contains(&name)
                && rows.iter().flatten().all(is_number)
            {
                assert_eq!(fold(code, rows).heap_size(), 0, "{name}");
            }
        },
    );
}
