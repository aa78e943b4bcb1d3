//! Runs the project's case files, and ksqlDB's where they are to hand.

mod examples;
mod expression;
mod mutation;
mod random;
mod suite;
