//! Scalar functions, table functions and operators, by subject.

mod array;
mod choice;
mod encoding;
mod json;
mod lambda;
mod like;
mod map;
mod mask;
mod math;
mod operator;
mod regexp;
mod round;
mod sequence;
mod table;
mod text;
mod time;
mod url;

use crate::library::Library;

pub(crate) fn declare(library: &mut Library) {
    library.section("Operators", &[operator::declare, like::declare]);
    library.section("Choosing a value", &[choice::declare]);
    library.section("Numbers", &[round::declare, math::declare]);
    library.section("Strings", &[sequence::declare, text::declare, mask::declare]);
    library.section("Bytes and encodings", &[encoding::declare]);
    library.section("Regular expressions", &[regexp::declare]);
    library.section("Dates and times", &[time::declare]);
    library.section("Arrays and maps", &[array::declare, map::declare, lambda::declare]);
    library.section("JSON", &[json::declare]);
    library.section("URLs", &[url::declare]);
    library.section("Table functions", &[table::declare]);
}
