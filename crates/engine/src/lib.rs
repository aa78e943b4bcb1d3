//! Expressions and operators.
