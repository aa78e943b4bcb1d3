//! Between text and bytes.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bumpalo::collections::String as ArenaString;
use weir_types::{SqlType, Value};

use crate::call::{Call, Flow, Outcome, Stop, fail, finish};
use crate::library::{Function, Library};
use crate::print::print;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("TO_BYTES", "The bytes that text spells in `hex`, `utf8`, `ascii` or `base64`.")
        .code("text STRING, encoding STRING -> BYTES", |call| {
            Ok(Value::Bytes(Encoding::read(call, 1)?.decode(call.text(0)?, call)?))
        })
        .example("LEN(TO_BYTES('né', 'utf8'))", "3")
        .example("TO_BYTES('abc', 'hex')", "error");
    library
        .scalar("FROM_BYTES", "Spells bytes in `hex` (with capitals), `utf8`, `ascii` or `base64`.")
        .code("bytes BYTES, encoding STRING -> STRING", |call| {
            Encoding::read(call, 1)?.encode(call.bytes(0)?, UPPER_HEX, call)
        })
        .example("FROM_BYTES(TO_BYTES('né', 'utf8'), 'hex')", "'6EC3A9'")
        .example("FROM_BYTES(TO_BYTES('ff00', 'hex'), 'base64')", "'/wA='");
    library
        .scalar(
            "ENCODE",
            "Respells text from one of `hex`, `utf8`, `ascii` and `base64` in another. Hex may be \
             written `0x1f` or `X'1f'`.",
        )
        .code("text STRING, from STRING, to STRING -> STRING", encode)
        .example("ENCODE('né', 'utf8', 'hex')", "'6ec3a9'")
        .example("ENCODE('0x6f6b', 'hex', 'ascii')", "'ok'");
    library
        .scalar("INT_FROM_BYTES", "Reads four bytes, in `BIG_ENDIAN` order or in `LITTLE_ENDIAN`.")
        .reads_number("bytes BYTES, [order STRING] -> INT", |b| Value::Int(i32::from_be_bytes(b)))
        .example("INT_FROM_BYTES(TO_BYTES('00000102', 'hex'))", "258")
        .example("INT_FROM_BYTES(TO_BYTES('01000000', 'hex'), 'LITTLE_ENDIAN')", "1");
    library
        .scalar("BIGINT_FROM_BYTES", "As INT_FROM_BYTES, for eight bytes.")
        .reads_number("bytes BYTES, [order STRING] -> BIGINT", |b| {
            Value::BigInt(i64::from_be_bytes(b))
        })
        .example("BIGINT_FROM_BYTES(TO_BYTES('fffffffffffffffe', 'hex'))", "-2")
        .example("BIGINT_FROM_BYTES(TO_BYTES('01', 'hex'))", "error");
    library
        .scalar("DOUBLE_FROM_BYTES", "As INT_FROM_BYTES, for the eight bytes of a double.")
        .reads_number("bytes BYTES, [order STRING] -> DOUBLE", |b| {
            Value::Double(f64::from_be_bytes(b))
        })
        .example("DOUBLE_FROM_BYTES(TO_BYTES('3ff8000000000000', 'hex'))", "1.5");
    library
        .scalar("MD5", "The MD5 digest of the text's UTF-8, in hex.")
        .code("text STRING -> STRING", |call| {
            Encoding::Hex.encode(call.arena.alloc(md5::compute(call.text(0)?).0), LOWER_HEX, call)
        })
        .example("MD5('abc')", "'900150983cd24fb0d6963f7d28e17f72'");
    library
        .scalar("UUID", "A random UUID, which is no secret; or the one that sixteen bytes hold.")
        .cached("-> STRING", |call, random: &Random| {
            let (version, variant) = (0xf << 76, 0x3 << 62);
            let bits = random.next() & !(version | variant) | (0x4 << 76) | (0x2 << 62);
            uuid(bits.to_be_bytes(), call)
        })
        .code("bytes BYTES -> STRING", |c| uuid(c.bytes(0)?.try_into().map_err(|_| Stop::Null)?, c))
        .example("LEN(UUID())", "36")
        .example(
            "UUID(TO_BYTES('00112233445566778899aabbccddeeff', 'hex'))",
            "'00112233-4455-6677-8899-aabbccddeeff'",
        );
}

const LOWER_HEX: &[u8; 16] = b"0123456789abcdef";
pub(super) const UPPER_HEX: &[u8; 16] = b"0123456789ABCDEF";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Hex,
    Utf8,
    Ascii,
    Base64,
}

impl Encoding {
    fn read(call: &Call<'_, '_>, position: usize) -> Flow<Self> {
        let all = [
            ("hex", Self::Hex),
            ("utf8", Self::Utf8),
            ("ascii", Self::Ascii),
            ("base64", Self::Base64),
        ];
        call.keyword(position, all, "the encoding must be hex, utf8, ascii or base64")
    }

    fn decode<'a>(self, text: &'a str, call: &Call<'a, '_>) -> Flow<&'a [u8]> {
        match self {
            Self::Ascii if !text.is_ascii() => {
                Ok(call.collect(text.chars().map(|c| if c.is_ascii() { c as u8 } else { b'?' })))
            }
            Self::Ascii | Self::Utf8 => Ok(text.as_bytes()),
            Self::Hex => {
                let pairs = text.as_bytes().chunks(2).map(|pair| hex_byte(pair).ok_or(()));
                match call.arena.alloc_slice_try_fill_iter(pairs) {
                    Ok(bytes) => Ok(bytes),
                    Err(()) => fail("the text is not pairs of hex digits"),
                }
            }
            Self::Base64 => decode_base64(text, call),
        }
    }

    fn encode<'a>(self, bytes: &'a [u8], digits: &[u8; 16], call: &Call<'a, '_>) -> Outcome<'a> {
        let mut text = call.new_text(if self == Self::Utf8 { 0 } else { 2 * bytes.len() });
        match self {
            Self::Utf8 => return Ok(Value::String(lossy(bytes, call))),
            Self::Hex => bytes.iter().for_each(|&byte| push_hex(byte, digits, &mut text)),
            Self::Base64 => print(&Value::Bytes(bytes), &SqlType::Bytes, &mut text)?,
            Self::Ascii => {
                bytes
                    .iter()
                    .for_each(|&b| text.push(if b.is_ascii() { b.into() } else { '\u{fffd}' }));
            }
        }
        finish(text)
    }
}

pub(super) fn lossy<'a>(bytes: &'a [u8], call: &Call<'a, '_>) -> &'a str {
    str::from_utf8(bytes)
        .unwrap_or_else(|_| ArenaString::from_utf8_lossy_in(bytes, call.arena).into_bump_str())
}

pub(super) fn hex_byte(pair: &[u8]) -> Option<u8> {
    let digit = |position: usize| char::from(*pair.get(position)?).to_digit(16);
    Some((digit(0)? << 4 | digit(1)?) as u8)
}

pub(super) fn push_hex(byte: u8, digits: &[u8; 16], text: &mut ArenaString<'_>) {
    text.push(digits[usize::from(byte >> 4)].into());
    text.push(digits[usize::from(byte & 0xf)].into());
}

/// Takes either alphabet, with or without padding, and passes over line breaks and the like.
fn decode_base64<'a>(text: &str, call: &Call<'a, '_>) -> Flow<&'a [u8]> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let bytes = call.arena.alloc_slice_fill_copy(base64::decoded_len_estimate(text.len()), 0);
    let length = LENIENT.decode_slice(text, bytes).or_else(|_| {
        let digits = text.bytes().take_while(|&byte| byte != b'=').filter_map(|byte| match byte {
            b'-' | b'+' => Some(b'+'),
            b'_' | b'/' => Some(b'/'),
            _ => byte.is_ascii_alphanumeric().then_some(byte),
        });
        LENIENT.decode_slice(call.collect(digits), bytes)
    });
    length.map_or(fail("the text is not base64"), |length| Ok(&bytes[..length]))
}

fn encode<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (mut text, from, to) = (call.text(0)?, Encoding::read(call, 1)?, Encoding::read(call, 2)?);
    if from == to {
        return fail("the two encodings must differ");
    } else if from == Encoding::Hex {
        let quoted =
            text.strip_prefix(['x', 'X']).and_then(|t| t.strip_prefix('\'')?.strip_suffix('\''));
        text = match text.strip_prefix("0x") {
            Some(odd) if odd.len() % 2 == 1 => {
                bumpalo::format!(in call.arena, "0{}", odd).into_bump_str()
            }
            even => even.or(quoted).unwrap_or(text),
        };
    }
    to.encode(from.decode(text, call)?, LOWER_HEX, call)
}

impl Function {
    fn reads_number<const N: usize>(
        &mut self,
        shape: &'static str,
        from_big_endian: fn([u8; N]) -> Value<'static>,
    ) -> &mut Self {
        self.code(shape, move |call| {
            let Ok(mut bytes) = <[u8; N]>::try_from(call.bytes(0)?) else {
                return fail("an INT takes exactly 4 bytes, and a BIGINT or DOUBLE exactly 8");
            };
            let orders = [("BIG_ENDIAN", false), ("LITTLE_ENDIAN", true)];
            let unknown = "the order must be BIG_ENDIAN or LITTLE_ENDIAN";
            if call.optional(1, |call, at| call.keyword(at, orders, unknown), false)? {
                bytes.reverse();
            }
            Ok(from_big_endian(bytes))
        })
    }
}

/// Hashes a counter with keys from the system's randomness, so that no two workers agree.
#[derive(Default)]
struct Random {
    keys: std::hash::RandomState,
    drawn: std::cell::Cell<u64>,
}

impl Random {
    fn next(&self) -> u128 {
        let count = self.drawn.replace(self.drawn.get().wrapping_add(1));
        let half =
            |which: u8| u128::from(std::hash::BuildHasher::hash_one(&self.keys, (count, which)));
        half(0) << 64 | half(1)
    }
}

fn uuid<'a>(bytes: [u8; 16], call: &Call<'a, '_>) -> Outcome<'a> {
    let mut text = call.new_text(36);
    for (position, byte) in bytes.into_iter().enumerate() {
        if matches!(position, 4 | 6 | 8 | 10) {
            text.push('-');
        }
        push_hex(byte, LOWER_HEX, &mut text);
    }
    finish(text)
}
