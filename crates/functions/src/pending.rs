use crate::*;
pub struct TimestampPattern;
impl TimestampPattern {
    pub fn new(_pattern: &str) -> Result<Self, EvalError> {
        Err(EvalError("not implemented"))
    }
    pub fn parse(&self, _text: &str) -> Result<i64, EvalError> {
        Err(EvalError("not implemented"))
    }
}
