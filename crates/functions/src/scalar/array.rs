//! Functions of arrays.

use std::cmp::Ordering;

use weir_types::{SqlType, Value};

use super::choice::extreme;
use crate::call::{Call, Outcome, Stop, check_size, fail, finish};
use crate::entries::Entries;
use crate::equal;
use crate::library::Library;
use crate::print::{list, print};

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("ARRAY_LENGTH", "The number of elements.")
        .code("array ARRAY<T> -> INT", |call| Ok(Value::Int(call.array(0)?.len() as i32)))
        .example("ARRAY_LENGTH(ARRAY[7, NULL])", "2");
    library
        .scalar(
            "ARRAY_CONTAINS",
            "Whether an element equals `value`; NULL finds NULL. False for a NULL array.",
        )
        .code("array ARRAY<T>, value T -> BOOLEAN", |call| {
            let (array, value) = (call.array(0).unwrap_or_default(), call.value(1));
            Ok(Value::Boolean(array.iter().any(|element| equal(element, &value))))
        })
        .example("ARRAY_CONTAINS(ARRAY['a', 'b'], 'b')", "true");
    library
        .scalar("ARRAY_REMOVE", "The elements that do not equal `value`; NULL removes NULL.")
        .code("array ARRAY<T>, value T -> ARRAY<T>", |call| {
            call.new_array(call.array(0)?.iter().copied().filter(|e| !equal(e, &call.value(1))))
        })
        .example("ARRAY_REMOVE(ARRAY[1, 2, NULL, 1], 1)", "[2, null]");
    library
        .scalar(
            "ARRAY_CONCAT",
            "The elements of `a`, then those of `b`. If one is NULL, the other.",
        )
        .code("a ARRAY<T>, b ARRAY<T> -> ARRAY<T>", |call| match (call.array(0), call.array(1)) {
            (Ok(a), Ok(b)) => {
                check_size(a.len() + b.len(), a.len().max(b.len()))?;
                call.new_array(a.iter().chain(b).copied())
            }
            (a, b) => a.or(b).map(Value::Array),
        })
        .example("ARRAY_CONCAT(ARRAY[1, 2], ARRAY[2])", "[1, 2, 2]");
    library
        .scalar("ARRAY_DISTINCT", "Each element once, in the order of first appearance.")
        .code("array ARRAY<T> -> ARRAY<T>", |call| distinct(call, call.array(0)?))
        .example("ARRAY_DISTINCT(ARRAY[3, 1, 3])", "[3, 1]");
    library
        .scalar("ARRAY_UNION", "Each element of either array, once.")
        .code("a ARRAY<T>, b ARRAY<T> -> ARRAY<T>", |call| {
            distinct(call, call.array(0)?.iter().chain(call.array(1)?))
        })
        .example("ARRAY_UNION(ARRAY[1, 2, 1], ARRAY[3, 2])", "[1, 2, 3]");
    library
        .scalar("ARRAY_INTERSECT", "Each element of `a` that is in `b`, once.")
        .code("a ARRAY<T>, b ARRAY<T> -> ARRAY<T>", |call| sift(call, true))
        .example("ARRAY_INTERSECT(ARRAY[1, 2, 2], ARRAY[3, 2])", "[2]");
    library
        .scalar("ARRAY_EXCEPT", "Each element of `a` that is not in `b`, once.")
        .code("a ARRAY<T>, b ARRAY<T> -> ARRAY<T>", |call| sift(call, false))
        .example("ARRAY_EXCEPT(ARRAY[1, 2, 1], ARRAY[3, 2])", "[1]");
    library
        .scalar("ARRAY_MIN", "The least element other than NULL.")
        .code("array ARRAY<ORDERED> -> ORDERED", |call| extreme(call.array(0)?, Ordering::Less))
        .example("ARRAY_MIN(ARRAY[4, NULL, 2])", "2");
    library
        .scalar("ARRAY_MAX", "The greatest element other than NULL.")
        .code("array ARRAY<ORDERED> -> ORDERED", |call| extreme(call.array(0)?, Ordering::Greater))
        .example("ARRAY_MAX(ARRAY['a', 'Z'])", "'a'");
    library
        .scalar("ARRAY_SORT", "The elements in `ASC` or `DESC` order, with NULL last in both.")
        .code("array ARRAY<ORDERED>, [direction STRING] -> ARRAY<ORDERED>", sort)
        .example("ARRAY_SORT(ARRAY[2, NULL, 1])", "[1, 2, null]")
        .example("ARRAY_SORT(ARRAY[2, NULL, 3], 'desc')", "[3, 2, null]");
    library
        .scalar("ARRAY_JOIN", "The elements as text, with a comma or `delimiter` between them.")
        .code("array ARRAY<T>, [delimiter STRING] -> STRING", |call| {
            let (array, mut text) = (call.array(0)?, call.new_text(32));
            let delimiter = call.optional(1, Call::text, ",").unwrap_or_default();

            if let SqlType::Array(ty) = &call.signature.parameters[0] {
                list(["", delimiter, ""], array, &mut text, |value, text| print(value, ty, text))?;
            }
            finish(text)
        })
        .example("ARRAY_JOIN(ARRAY[1, NULL, 3], '+')", "'1+null+3'");
    library
        .scalar(
            "SLICE",
            "The elements at `from` to `to`, counting from 1. A NULL bound is the array's own; one \
             outside the array gives NULL.",
        )
        .code("array ARRAY<T>, from INT, to INT -> ARRAY<T>", |call| {
            let array = call.array(0)?;
            let start = call.int(1).map_or(0, |from| (from as usize).wrapping_sub(1));
            let end = call.int(2).map_or(array.len(), |to| to as usize);
            array.get(start..end).map(Value::Array).ok_or(Stop::Null)
        })
        .example("SLICE(ARRAY[5, 6, 7], 2, NULL)", "[6, 7]")
        .example("SLICE(ARRAY[5, 6, 7], 2, 9)", "NULL");
    library
        .scalar(
            "GENERATE_SERIES",
            "The numbers from `start` to `end`, in steps of 1, -1 or `step`.",
        )
        .code("start INT, end INT, [step INT] -> ARRAY<INT>", |call| {
            series(call, call.int(0)?.into(), call.int(1)?.into(), |n| Value::Int(n as i32))
        })
        .code("start BIGINT, end BIGINT, [step INT] -> ARRAY<BIGINT>", |call| {
            series(call, call.bigint(0)?, call.bigint(1)?, Value::BigInt)
        })
        .example("GENERATE_SERIES(3, 1)", "[3, 2, 1]")
        .example("GENERATE_SERIES(0, 7, 3)", "[0, 3, 6]")
        .example("GENERATE_SERIES(0, 2000000000)", "error");
}

fn distinct<'a>(
    call: &Call<'a, '_>,
    elements: impl IntoIterator<Item = &'a Value<'a>>,
) -> Outcome<'a> {
    let seen = set(call, elements).finish();
    call.new_array(seen.iter().map(|&(element, _)| element))
}

fn set<'a>(call: &Call<'a, '_>, elements: impl IntoIterator<Item = &'a Value<'a>>) -> Entries<'a> {
    Entries::of(elements.into_iter().map(|&element| (element, Value::Null)), call.arena)
}

/// The elements of the first array that are in the second, or those that are not.
fn sift<'a>(call: &Call<'a, '_>, shared: bool) -> Outcome<'a> {
    let other = set(call, call.array(1)?);
    distinct(call, call.array(0)?.iter().filter(|e| other.position(e).is_some() == shared))
}

fn sort<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let directions = [("ASC", false), ("ASCENDING", false), ("DESC", true), ("DESCENDING", true)];
    let read = |call: &Call, at| call.keyword(at, directions, "the direction must be ASC or DESC");
    let descending = call.optional(1, read, false)?;
    let elements = call.arena.alloc_slice_copy(call.array(0)?);
    elements.sort_unstable_by(|a, b| {
        let order = a.compare(b).unwrap_or(Ordering::Equal);
        if descending || a.is_null() || b.is_null() { order.reverse() } else { order }
    });
    Ok(Value::Array(elements))
}

fn series<'a>(
    call: &Call<'a, '_>,
    start: i64,
    end: i64,
    value: fn(i64) -> Value<'a>,
) -> Outcome<'a> {
    let step = i64::from(call.optional(2, Call::int, if end < start { -1 } else { 1 })?);
    if step == 0 || (start != end && (step > 0) != (end > start)) {
        return fail("the step must lead from the start towards the end");
    }
    let count = ((start.abs_diff(end) / step.unsigned_abs()) as usize).saturating_add(1);
    check_size(count, 0)?;
    Ok(Value::Array(call.arena.alloc_slice_fill_with(count, |n| value(start + n as i64 * step))))
}
