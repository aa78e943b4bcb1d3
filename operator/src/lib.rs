//! Turns resources into running queries.
