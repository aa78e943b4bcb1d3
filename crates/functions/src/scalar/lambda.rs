//! Functions that apply a lambda to an array or a map. If it fails for one element, the call fails.

use bumpalo::collections::Vec as ArenaVec;
use weir_types::Value;

use crate::call::{Call, Flow, Outcome, fail};
use crate::entries::Entries;
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar(
            "FILTER",
            "The elements or entries that pass a test. Keeping a map's NULL value is an error.",
        )
        .code("array ARRAY<T>, test (T) => BOOLEAN -> ARRAY<T>", |call| {
            Ok(Value::Array(filter(call, call.array(0)?, |element| [element])?))
        })
        .code("map MAP<K, V>, test (K, V) => BOOLEAN -> MAP<K, V>", |call| {
            let kept = filter(call, call.map(0)?, |(key, value)| [key, value])?;
            if kept.iter().any(|(_, value)| value.is_null()) {
                fail(NULL_ENTRY)
            } else {
                Ok(Value::Map(kept))
            }
        })
        .example("FILTER(ARRAY[1, 5, NULL, 9], n => n > 4)", "[5, 9]")
        .example("FILTER(MAP('a' := 1, 'b' := 2), (k, v) => v = 2)", "{b=2}");
    library
        .scalar(
            "TRANSFORM",
            "Replaces each element, or each key and value. In a map, a NULL or a repeated key is \
             an error.",
        )
        .code("array ARRAY<T>, element (T) => U -> ARRAY<U>", |call| {
            let run = runner(call);
            let elements = call.array(0)?.iter().map(|&element| run(1, &[element]));
            Ok(Value::Array(call.arena.alloc_slice_try_fill_iter(elements)?))
        })
        .code("map MAP<K, V>, key (K, V) => T, value (K, V) => U -> MAP<T, U>", transform_map)
        .example("TRANSFORM(ARRAY[1, 2], n => n * 10)", "[10, 20]")
        .example("TRANSFORM(MAP('a' := 1), (k, v) => UCASE(k), (k, v) => v + 1)", "{A=2}");
    library
        .scalar(
            "REDUCE",
            "Folds the elements or entries into a state. A NULL collection gives `initial`, and a \
             NULL `initial` gives NULL.",
        )
        .code("array ARRAY<T>, initial S, step (S, T) => S -> S", |call| {
            reduce(call, call.array(0).unwrap_or_default(), |state, element| [state, element])
        })
        .code("map MAP<K, V>, initial S, step (S, K, V) => S -> S", |call| {
            reduce(call, call.map(0).unwrap_or_default(), |state, (key, value)| [state, key, value])
        })
        .example("REDUCE(ARRAY[1, 2, 3], 10, (s, n) => s + n)", "16")
        .example("REDUCE(MAP('a' := 1), '', (s, k, v) => s + k)", "'a'");
}

/// Each run of a lambda keeps to the limits, but a million runs together need one of their own.
const MOST_BYTES: usize = 256 << 20;

/// Gives what runs the lambda at a position, until the call has made too much.
fn runner<'a>(call: &Call<'a, '_>) -> impl Fn(usize, &[Value<'a>]) -> Outcome<'a> {
    let used = || call.arena.allocated_bytes() - call.arena.chunk_capacity();
    let most = used() + MOST_BYTES;
    move |position, parameters| {
        if used() > most {
            return fail("the lambda's values passed the limit of 256 MiB for one call");
        }
        Ok((call.lambda)(position, parameters)?)
    }
}

const NULL_ENTRY: &str = "the map would have a NULL; replace it with IFNULL, or test for it";

fn filter<'a, T: Copy, const N: usize>(
    call: &Call<'a, '_>,
    items: &[T],
    parameters: fn(T) -> [Value<'a>; N],
) -> Flow<&'a [T]> {
    let (run, mut kept) = (runner(call), ArenaVec::with_capacity_in(items.len(), call.arena));
    for &item in items {
        if let Value::Boolean(true) = run(1, &parameters(item))? {
            kept.push(item);
        }
    }
    Ok(kept.into_bump_slice())
}

fn transform_map<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (run, mut map) = (runner(call), Entries::new(call.arena));
    for &(key, value) in call.map(0)? {
        let (key, value) = (run(1, &[key, value])?, run(2, &[key, value])?);
        if key.is_null() || value.is_null() {
            return fail(NULL_ENTRY);
        } else if !map.insert(key, value) {
            return fail("the lambda gave two entries the same key");
        }
    }
    Ok(Value::Map(map.finish()))
}

fn reduce<'a, T: Copy, const N: usize>(
    call: &Call<'a, '_>,
    items: &[T],
    parameters: fn(Value<'a>, T) -> [Value<'a>; N],
) -> Outcome<'a> {
    let (run, initial) = (runner(call), call.value(1));
    let items = if initial.is_null() { &[] } else { items };
    items.iter().try_fold(initial, |state, &item| run(2, &parameters(state, item)))
}
