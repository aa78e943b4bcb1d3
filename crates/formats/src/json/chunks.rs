//! Searches text many bytes at a time, so that a short token's length decides no branch.

use wide::u8x16;

/// Multiplying a byte by this repeats it across a word.
pub const EACH_BYTE: u64 = u64::MAX / 255;

/// The position of the first quote, backslash or control character from `at`, or else the end.
#[inline(always)]
pub fn find_special(bytes: &[u8], mut at: usize) -> usize {
    // A bit for each byte.
    let specials = |chunk: &[u8; 16]| {
        let chunk = u8x16::from_array(*chunk);
        let is = |byte| chunk.simd_eq(u8x16::splat(byte));
        (is(b'"') | is(b'\\') | chunk.simd_lt(u8x16::splat(b' '))).to_bitmask()
    };
    while let Some(chunk) = bytes[at..].first_chunk() {
        match specials(chunk) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let rest = &bytes[at..];
    at + match bytes.last_chunk() {
        Some(last) => ((specials(last) | 1 << 16) >> (16 - rest.len())).trailing_zeros() as usize,
        None => rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count(),
    }
}

/// As the slice's own, without a call for a prefix as short as most names are.
#[inline(always)]
pub fn starts_with(bytes: &[u8], prefix: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    bytes.get(..prefix.len()).is_some_and(|start| match prefix.len() {
        4..8 => ends::<4>(start) == ends(prefix),
        8..16 => ends::<8>(start) == ends(prefix),
        16..32 => ends::<16>(start) == ends(prefix),
        _ => start == prefix,
    })
}

/// The number that up to eight digits from `at` spell, and how many there are.
#[inline(always)]
pub fn leading_digits(bytes: &[u8], at: usize) -> (i64, usize) {
    let word = word_at(bytes, at) ^ (EACH_BYTE * u64::from(b'0'));
    let others = (word | word.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0);
    let count = others.trailing_zeros() as usize / 8;
    (eight_digits(word.unbounded_shl(64 - 8 * count as u32)), count)
}

/// The eight bytes from `at`, the first lowest, with zeros for those past the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = &bytes[at..];
    match (rest.first_chunk(), bytes.last_chunk()) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (_, Some(last)) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * rest.len() as u32),
        _ => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The number whose digits are the bytes of `word`, by joining neighbours three times.
#[inline(always)]
fn eight_digits(word: u64) -> i64 {
    let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours * 10_000 + (fours >> 32)) & 0xffff_ffff) as i64
}
