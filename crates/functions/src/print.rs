//! The text of a value, as a cast to STRING gives it.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use bumpalo::collections::String as ArenaString;
use weir_types::{JavaDouble, SqlType, Value, limits};

use crate::EvalError;
use crate::call::push;
use crate::time::iso;

/// Arrays, maps and structs look as Java prints them: `[1, null]`, `{a=1}`, `Struct{A=1,B=2}`.
pub fn print(value: &Value<'_>, ty: &SqlType, out: &mut ArenaString<'_>) -> Result<(), EvalError> {
    match (*value, ty) {
        (Value::Boolean(v), _) => out.push_str(if v { "true" } else { "false" }),
        (Value::Int(v), _) => out.push_str(itoa::Buffer::new().format(v)),
        (Value::BigInt(v), _) => out.push_str(itoa::Buffer::new().format(v)),
        (Value::Double(v), _) => push(out, JavaDouble(v)),
        (Value::Decimal(v), _) => push(out, v),
        (Value::String(v), _) => out.push_str(v),
        (Value::Bytes(v), _) => push(out, Base64Display::new(v, &BASE64_STANDARD)),
        (Value::Date(v), _) => iso::write_date(v.into(), out)?,
        (Value::Time(v), _) => iso::write_time(v, out),
        (Value::Timestamp(v), _) => iso::write_timestamp(v, out)?,
        (Value::Array(values), SqlType::Array(element)) => {
            list(["[", ", ", "]"], values, out, |value, out| print(value, element, out))?;
        }
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            list(["{", ", ", "}"], entries, out, |(key, value), out| {
                print(key, key_type, out)?;
                out.push('=');
                print(value, value_type, out)
            })?;
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            let present = fields.iter().zip(values).filter(|(_, value)| !value.is_null());
            list(["Struct{", ",", "}"], present, out, |(field, value), out| {
                out.extend([&field.name, "="]);
                print(value, &field.ty, out)
            })?;
        }
        _ => out.push_str("null"),
    }
    Ok(())
}

/// Writes items between an opening and a closing, with a separator.
pub fn list<'a, T>(
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = T>,
    out: &mut ArenaString<'a>,
    mut write: impl FnMut(T, &mut ArenaString<'a>) -> Result<(), EvalError>,
) -> Result<(), EvalError> {
    out.push_str(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push_str(separator);
        }
        write(item, out)?;
        // Elements may share one large value, so a list can print far larger than it is.
        if out.len() > limits::RECORD_BYTES {
            return Err(EvalError("the text would pass the limit of 16 MiB"));
        }
    }
    out.push_str(close);
    Ok(())
}
