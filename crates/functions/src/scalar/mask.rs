//! Hiding the characters of a string.

use super::sequence::Sequence;
use crate::call::{Call, Flow, Outcome, fail, finish};
use crate::library::{Function, Library};

pub(super) fn declare(library: &mut Library) {
    library
        .scalar(
            "MASK",
            "Replaces capitals with `X`, small letters with `x`, digits with `n` and the rest with \
             `-`, or with the characters given. NULL for one of those leaves its kind as it is.",
        )
        .code("text STRING -> STRING", mask_all)
        .code(
            "text STRING, upper STRING, lower STRING, digit STRING, other STRING -> STRING",
            mask_all,
        )
        .example("MASK('Ab 12')", "'Xx-nn'")
        .example("MASK('Ab 12', '*', '*', '#', NULL)", "'** ##'");
    library
        .scalar("MASK_LEFT", "As MASK, for the first `n` characters.")
        .masks_part(|text, n| ("", text.cut(n).0))
        .example("MASK_LEFT('Ab 12', 2)", "'Xx 12'");
    library
        .scalar("MASK_RIGHT", "As MASK, for the last `n` characters.")
        .masks_part(|text, n| text.cut(text.length().saturating_sub(n)))
        .example("MASK_RIGHT('Ab 12', 2)", "'Ab nn'");
    library
        .scalar("MASK_KEEP_LEFT", "As MASK, for all but the first `n` characters.")
        .masks_part(|text, n| text.cut(n))
        .example("MASK_KEEP_LEFT('Ab 12', 2)", "'Ab-nn'");
    library
        .scalar("MASK_KEEP_RIGHT", "As MASK, for all but the last `n` characters.")
        .masks_part(|text, n| ("", text.cut(text.length().saturating_sub(n)).0))
        .example("MASK_KEEP_RIGHT('Ab 12', 2)", "'Xx-12'");
}

impl Function {
    /// `choose` gives the start of the text that is kept, and the part after it that is masked.
    fn masks_part(&mut self, choose: fn(&str, usize) -> (&str, &str)) -> &mut Self {
        for shape in [
            "text STRING, n INT -> STRING",
            "text STRING, n INT, upper STRING, lower STRING, digit STRING, other STRING -> STRING",
        ] {
            self.code(shape, move |call| match usize::try_from(call.int(1)?) {
                Ok(n) => mask(call, choose(call.text(0)?, n), 2),
                Err(_) => fail("the number of characters must not be negative"),
            });
        }
        self
    }
}

fn mask_all<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    mask(call, ("", call.text(0)?), 1)
}

/// The four masks, if the call has them, start at the argument `masks`.
fn mask<'a>(call: &Call<'a, '_>, (kept, hidden): (&str, &str), masks: usize) -> Outcome<'a> {
    let read = |kind: usize, default| -> Flow<Option<char>> {
        match call.optional(masks + kind, Call::text, default) {
            Ok("") => fail("a mask must be one character, or NULL"),
            mask => Ok(mask.ok().and_then(|mask| mask.chars().next())),
        }
    };
    let (upper, lower, digit, other) = (read(0, "X")?, read(1, "x")?, read(2, "n")?, read(3, "-")?);
    let text = call.text(0)?;
    let mut masked = call.new_text(text.len());
    masked.push_str(kept);
    for character in hidden.chars() {
        let mask = match character {
            _ if character.is_uppercase() => upper,
            _ if character.is_lowercase() => lower,
            _ if character.is_numeric() => digit,
            _ => other,
        };
        masked.push(mask.unwrap_or(character));
    }
    masked.push_str(&text[kept.len() + hidden.len()..]);
    finish(masked)
}
