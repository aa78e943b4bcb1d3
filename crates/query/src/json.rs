//! Values as the API spells them: as in the JSON format, but with dates and times as text.

use weir_formats::{read_json, write_json};
use weir_functions::Context;
use weir_types::{Arena, Field, SqlType, Value};

pub(crate) fn write(value: &Value<'_>, ty: &SqlType, out: &mut Vec<u8>) {
    if !ty.contains(&is_temporal) {
        return write_json(value, ty, out);
    }
    let (arena, spelt) = (Arena::new(), as_text(ty));
    match cast(*value, ty, &spelt, &arena) {
        Some(text) => write_json(&text, &spelt, out),
        // A time too far off for the calendar is still a number.
        None => write_json(value, ty, out),
    }
}

/// `None` if the text is no value of the type. Dates and times may be numbers too.
pub(crate) fn read<'a>(json: &'a str, ty: &SqlType, arena: &'a Arena) -> Option<Value<'a>> {
    // The format drops a fraction, which here would store or find something else in silence.
    if matches!(ty, SqlType::Int | SqlType::BigInt) && json.contains(['.', 'e', 'E']) {
        return None;
    }
    let from_text = || {
        let spelt = Some(ty).filter(|ty| ty.contains(&is_temporal)).map(as_text)?;
        cast(read_json(json, &spelt, arena).ok()?, &spelt, ty, arena)
    };
    read_json(json, ty, arena).ok().or_else(from_text)
}

fn cast<'a>(value: Value<'a>, from: &SqlType, to: &SqlType, arena: &'a Arena) -> Option<Value<'a>> {
    weir_functions::cast(from, to).ok()?.call(&[value], &Context::new(arena)).ok()
}

fn is_temporal(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Date | SqlType::Time | SqlType::Timestamp)
}

fn as_text(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::Array(element) => SqlType::array(as_text(element)),
        SqlType::Map(key, value) => SqlType::map(as_text(key), as_text(value)),
        SqlType::Struct(fields) => {
            SqlType::Struct(fields.iter().map(|it| Field::new(&it.name, as_text(&it.ty))).collect())
        }
        _ if is_temporal(ty) => SqlType::String,
        _ => ty.clone(),
    }
}
