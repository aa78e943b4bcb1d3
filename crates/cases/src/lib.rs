//! Runs case files.
