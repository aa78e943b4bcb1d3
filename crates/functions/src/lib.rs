//! Every SQL function, operator and cast: its signature, documentation, examples and code.

mod aggregate;
mod call;
mod cast;
mod compare;
mod entries;
mod error;
mod json;
mod library;
mod print;
mod regex;
mod resolve;
mod scalar;
mod shape;
#[cfg(test)]
mod tests;
mod time;

pub use aggregate::{Accumulator, Aggregate, count_distinct};
pub use call::{Context, Lambda, Scalar};
pub use cast::{can_cast, cast};
pub use compare::{common_type, equal};
pub use error::{EvalError, SignatureError};
pub use library::{Example, Function, Kind};
pub use resolve::{
    Argument, Signature, aggregate, functions, kind, lambda_parameters, names, resolve, scalar,
    table,
};
pub use time::parse::TimestampPattern;
