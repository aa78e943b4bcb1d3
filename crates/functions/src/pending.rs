use crate::*;
use weir_types::SqlType;
pub fn can_cast(_from: &SqlType, _to: &SqlType) -> bool {
    false
}
pub fn cast(_from: &SqlType, _to: &SqlType) -> Result<Box<dyn Scalar>, SignatureError> {
    Err(SignatureError("not implemented".into()))
}
pub struct TimestampPattern;
impl TimestampPattern {
    pub fn new(_pattern: &str) -> Result<Self, EvalError> {
        Err(EvalError("not implemented"))
    }
    pub fn parse(&self, _text: &str) -> Result<i64, EvalError> {
        Err(EvalError("not implemented"))
    }
}
