//! Properties of the whole library. Examples and case files test what each function gives.

mod aggregates;
mod generate;
mod manual;
mod scalars;
