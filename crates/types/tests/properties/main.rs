//! Seeded properties of decimals, and of the two encodings of values.

mod decimal;
mod encodings;
