//! Scalar functions, table functions and operators, by subject.

mod like;
mod operator;

use crate::library::Library;

pub(crate) fn declare(library: &mut Library) {
    library.section("Operators");
    operator::declare(library);
    like::declare(library);
}
