//! Scalar functions, table functions and operators, by subject.

use crate::library::Library;

pub(crate) fn declare(_library: &mut Library) {}
