//! Functions that work alike on strings and on bytes.

use std::iter::{once, repeat_n};

use bumpalo::collections::Vec as ArenaVec;
use memchr::memmem;
use weir_types::Value;

use crate::call::{Call, Flow, Outcome, Stop, check_size, finish};
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("LEN", "The length.")
        .code("text STRING -> INT", |call| Ok(Value::Int(call.text(0)?.length() as i32)))
        .code("bytes BYTES -> INT", |call| Ok(Value::Int(call.bytes(0)?.length() as i32)))
        .example("LEN('Straße')", "6")
        .example("LEN('🌊')", "2");
    library
        .scalar(
            "SUBSTRING",
            "The part from `start`, counting from 1 or back from -1, of at most `length`.",
        )
        .code("text STRING, start INT, [length INT] -> STRING", substring::<str>)
        .code("bytes BYTES, start INT, [length INT] -> BYTES", substring::<[u8]>)
        .example("SUBSTRING('spillway', 2, 4)", "'pill'")
        .example("SUBSTRING('Straße', -2)", "'ße'")
        .example("SUBSTRING('weir', 9)", "''");
    library
        .scalar("CONCAT", "Joins the arguments that are not NULL.")
        .code("first STRING, others STRING... -> STRING", concat::<str>)
        .code("first BYTES, others BYTES... -> BYTES", concat::<[u8]>)
        .example("CONCAT('up', NULL, 'stream')", "'upstream'");
    library
        .scalar("CONCAT_WS", "Joins the parts that are not NULL, with a separator between them.")
        .code("separator STRING, parts STRING... -> STRING", concat_separated::<str>)
        .code("separator BYTES, parts BYTES... -> BYTES", concat_separated::<[u8]>)
        .example("CONCAT_WS('/', 'a', NULL, 'b')", "'a/b'");
    library
        .scalar(
            "LPAD",
            "Pads on the left to `length`, or cuts to it. NULL if the length is negative or the \
             padding is empty.",
        )
        .code("text STRING, length INT, padding STRING -> STRING", pad::<str, true>)
        .code("bytes BYTES, length INT, padding BYTES -> BYTES", pad::<[u8], true>)
        .example("LPAD('7', 4, 'ab')", "'aba7'")
        .example("LPAD('1234', 2, '0')", "'12'")
        .example("LPAD('7', 2000000, '0')", "error");
    library
        .scalar("RPAD", "As LPAD, padding on the right.")
        .code("text STRING, length INT, padding STRING -> STRING", pad::<str, false>)
        .code("bytes BYTES, length INT, padding BYTES -> BYTES", pad::<[u8], false>)
        .example("RPAD('7', 4, 'ab')", "'7aba'");
    library
        .scalar(
            "SPLIT",
            "The parts between delimiters. An empty delimiter splits at every character.",
        )
        .code("text STRING, delimiter STRING -> ARRAY<STRING>", split::<str>)
        .code("bytes BYTES, delimiter BYTES -> ARRAY<BYTES>", split::<[u8]>)
        .example("SPLIT('a,,b', ',')", "[a, , b]")
        .example("SPLIT('né', '')", "[n, é]");
}

/// A string, measured as Java does in UTF-16 units, or bytes.
pub(super) trait Sequence: AsRef<[u8]> + 'static {
    fn read<'a>(call: &Call<'a, '_>, position: usize) -> Flow<&'a Self>;
    fn value(&self) -> Value<'_>;
    fn length(&self) -> usize;
    /// Cuts after so many units, or at the end. A character of two units goes with the first part.
    fn cut(&self, units: usize) -> (&Self, &Self);
    fn cut_bytes(&self, bytes: usize) -> (&Self, &Self);
    fn join<'a>(
        call: &Call<'a, '_>,
        size: usize,
        parts: impl Iterator<Item = &'a Self>,
    ) -> Outcome<'a>;
}

impl Sequence for str {
    fn read<'a>(call: &Call<'a, '_>, position: usize) -> Flow<&'a Self> {
        call.text(position)
    }

    fn value(&self) -> Value<'_> {
        Value::String(self)
    }

    fn length(&self) -> usize {
        if self.is_ascii() { self.len() } else { self.chars().map(char::len_utf16).sum() }
    }

    fn cut(&self, units: usize) -> (&Self, &Self) {
        let least = units.min(self.len());
        if least == self.len() || self.as_bytes()[..least].is_ascii() {
            return self.split_at(least);
        }
        let (mut rest, mut taken) = (self.chars(), 0);
        while taken < units {
            taken += rest.next().map_or(units, char::len_utf16);
        }
        self.split_at(self.len() - rest.as_str().len())
    }

    fn cut_bytes(&self, bytes: usize) -> (&Self, &Self) {
        self.split_at(bytes)
    }

    fn join<'a>(
        call: &Call<'a, '_>,
        size: usize,
        parts: impl Iterator<Item = &'a Self>,
    ) -> Outcome<'a> {
        let mut joined = call.new_text(size);
        joined.extend(parts);
        finish(joined)
    }
}

impl Sequence for [u8] {
    fn read<'a>(call: &Call<'a, '_>, position: usize) -> Flow<&'a Self> {
        call.bytes(position)
    }

    fn value(&self) -> Value<'_> {
        Value::Bytes(self)
    }

    fn length(&self) -> usize {
        self.len()
    }

    fn cut(&self, units: usize) -> (&Self, &Self) {
        self.split_at(units.min(self.len()))
    }

    fn cut_bytes(&self, bytes: usize) -> (&Self, &Self) {
        self.split_at(bytes)
    }

    fn join<'a>(
        call: &Call<'a, '_>,
        size: usize,
        parts: impl Iterator<Item = &'a Self>,
    ) -> Outcome<'a> {
        let mut joined = ArenaVec::with_capacity_in(size, call.arena);
        parts.for_each(|part| joined.extend_from_slice_copy(part));
        Ok(Value::Bytes(joined.into_bump_slice()))
    }
}

/// Joins parts. Joining may add the limit to the longest of them, and no more, so that repeating it
/// in a lambda cannot double a value without end.
pub(super) fn join<'a, S: Sequence + ?Sized>(
    call: &Call<'a, '_>,
    parts: impl Iterator<Item = &'a S> + Clone,
) -> Outcome<'a> {
    let sizes = parts.clone().map(|part| part.as_ref().len());
    let (size, longest) = sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
    check_size(size, longest)?;
    S::join(call, size, parts)
}

fn substring<'a, S: Sequence + ?Sized>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (whole, start) = (S::read(call, 0)?, call.int(1)?);
    let length = call.optional(2, Call::int, i32::MAX)?.max(0);
    let skipped = match start.unsigned_abs() as usize {
        back if start < 0 => whole.length().saturating_sub(back),
        from => from.saturating_sub(1),
    };
    Ok(whole.cut(skipped).1.cut(length as usize).0.value())
}

fn concat<'a, S: Sequence + ?Sized>(call: &Call<'a, '_>) -> Outcome<'a> {
    join(call, (0..call.values.len()).filter_map(|position| S::read(call, position).ok()))
}

fn concat_separated<'a, S: Sequence + ?Sized>(call: &Call<'a, '_>) -> Outcome<'a> {
    let separator = S::read(call, 0)?;
    let parts = (1..call.values.len()).filter_map(|position| S::read(call, position).ok());
    join(call, parts.flat_map(|part| [separator, part]).skip(1))
}

fn pad<'a, S: Sequence + ?Sized, const LEFT: bool>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (whole, padding) = (S::read(call, 0)?, S::read(call, 2)?);
    let length = usize::try_from(call.int(1)?).map_err(|_| Stop::Null)?;
    let (missing, unit) = (length.saturating_sub(whole.length()), padding.length());
    let repeats = missing.checked_div(unit).ok_or(Stop::Null)?;
    if missing == 0 {
        return Ok(whole.cut(length).0.value());
    }
    check_size(length, 0)?;
    let filling = repeat_n(padding, repeats).chain(once(padding.cut(missing % unit).0));
    let (before, after) = if LEFT { (None, Some(whole)) } else { (Some(whole), None) };
    S::join(call, length, before.into_iter().chain(filling).chain(after))
}

fn split<'a, S: Sequence + ?Sized>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (mut rest, delimiter) = (S::read(call, 0)?, S::read(call, 1)?.as_ref());
    let mut parts = ArenaVec::with_capacity_in(8, call.arena);
    loop {
        let bytes = rest.as_ref();
        let end = match delimiter {
            [] => Some(rest.cut(1).0.as_ref().len()).filter(|&end| end < bytes.len()),
            &[byte] => memchr::memchr(byte, bytes),
            _ => memmem::find(bytes, delimiter),
        };
        let (part, after) = rest.cut_bytes(end.unwrap_or(bytes.len()));
        parts.push(part.value());
        check_size(parts.len(), 0)?;
        if end.is_none() {
            return Ok(Value::Array(parts.into_bump_slice()));
        }
        rest = after.cut_bytes(delimiter.len()).1;
    }
}
