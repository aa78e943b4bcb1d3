//! Properties of the whole library. What each function gives is tested by its examples and by cases.

mod aggregates;
mod generate;
mod manual;
mod scalars;
