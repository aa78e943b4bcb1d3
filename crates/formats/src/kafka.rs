//! The KAFKA format: one column, as Kafka's own serializers write it.

use weir_types::{SqlType, Value};

use crate::error::{Fault, Result};
use crate::scalar;

#[inline]
pub fn read<'a>(bytes: &'a [u8], ty: &SqlType) -> Result<Value<'a>> {
    Ok(match ty {
        SqlType::Int => Value::Int(i32::from_be_bytes(exactly(bytes, ty)?)),
        SqlType::BigInt => Value::BigInt(i64::from_be_bytes(exactly(bytes, ty)?)),
        SqlType::Double => Value::Double(f64::from_be_bytes(exactly(bytes, ty)?)),
        _ => scalar::from_bytes(bytes, ty)?,
    })
}

#[inline]
pub fn write(value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
    match *value {
        Value::Int(v) => out.extend_from_slice(&v.to_be_bytes()),
        Value::BigInt(v) => out.extend_from_slice(&v.to_be_bytes()),
        Value::Double(v) => out.extend_from_slice(&v.to_be_bytes()),
        Value::String(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        _ => return Err(Fault::unfit(value.is_null())),
    }
    Ok(())
}

fn exactly<const N: usize>(bytes: &[u8], ty: &SqlType) -> Result<[u8; N]> {
    let wrong = |_| Fault::new(format!("a KAFKA {ty} has {N} bytes, not {}", bytes.len()));
    bytes.try_into().map_err(wrong)
}
