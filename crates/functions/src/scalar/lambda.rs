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
            "Replaces each element, or each key and value. In a map, a NULL or a repeated key is an error.",
        )
        .code("array ARRAY<T>, element (T) => U -> ARRAY<U>", |call| {
            let elements = call.array(0)?.iter().map(|&element| (call.lambda)(1, &[element]));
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

const NULL_ENTRY: &str = "the map would have a NULL; replace it with IFNULL, or test for it";

fn filter<'a, T: Copy, const N: usize>(
    call: &Call<'a, '_>,
    items: &[T],
    parameters: fn(T) -> [Value<'a>; N],
) -> Flow<&'a [T]> {
    let mut kept = ArenaVec::with_capacity_in(items.len(), call.arena);
    for &item in items {
        if let Value::Boolean(true) = (call.lambda)(1, &parameters(item))? {
            kept.push(item);
        }
    }
    Ok(kept.into_bump_slice())
}

fn transform_map<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let mut map = Entries::new(call.arena);
    for &(key, value) in call.map(0)? {
        let (key, value) = ((call.lambda)(1, &[key, value])?, (call.lambda)(2, &[key, value])?);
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
    let initial = call.value(1);
    let items = if initial.is_null() { &[] } else { items };
    Ok(items.iter().try_fold(initial, |state, &item| (call.lambda)(2, &parameters(state, item)))?)
}
