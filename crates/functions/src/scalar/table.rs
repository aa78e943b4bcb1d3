//! Table functions, which make several rows from one.

use weir_types::Value;

use super::round::same;
use crate::Kind;
use crate::call::{Call, Outcome, check_size};
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .add(Kind::Table, "EXPLODE", "A row for each element.")
        .code("array ARRAY<T> -> T", same)
        .example("EXPLODE(ARRAY[1, 2])", "1; 2");
    library
        .add(
            Kind::Table,
            "CUBE_EXPLODE",
            "A row for each different way to replace elements with NULL.",
        )
        .code("array ARRAY<T> -> ARRAY<T>", cube)
        .example("CUBE_EXPLODE(ARRAY[1, 2])", "[null, null]; [null, 2]; [1, null]; [1, 2]")
        .example("CUBE_EXPLODE(ARRAY[1, NULL])", "[null, null]; [1, null]");
}

fn cube<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let array = call.array(0)?;
    let present = array.iter().filter(|element| !element.is_null()).count() as u32;
    let rows = 2usize.saturating_pow(present);
    check_size(rows.saturating_mul(array.len()), 0)?;
    // Each bit of a row's number, from the highest, says whether a present element is kept.
    call.new_array((0..rows).map(|row| {
        let mut bit = rows;
        Value::Array(call.collect(array.iter().map(|&element| {
            bit >>= u32::from(!element.is_null());
            if row & bit == 0 { Value::Null } else { element }
        })))
    }))
}
