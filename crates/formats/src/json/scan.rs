//! Takes JSON text apart, token by token, refusing whatever RFC 8259 does.
//!
//! The text is checked to be UTF-8 once, so strings are borrowed from it with no further check.

use weir_types::{Arena, limits};

use super::chunks::{find_special, leading_digits, starts_with};
use super::escape::{escape, unescape};
use crate::error::{Fault, Result};

pub const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut exponent) = ([1; 19], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
pub struct Number {
    /// `(unscaled, scale)`, if the number has at most 18 digits and no exponent.
    pub short: Option<(i64, u32)>,
    start: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    /// The byte at the cursor, or 0 at the end.
    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Moves to the next token, and gives its first byte.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ 0x21.. => return byte,
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub fn expected(&self, what: &str) -> Fault {
        syntax(what, self.at)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(self.expected("nothing more")) }
    }

    /// Takes the opening bracket at the cursor, and says whether anything precedes `close`.
    #[inline(always)]
    pub fn open(&mut self, close: u8) -> Result<bool> {
        if self.depth == limits::NESTING {
            return Err(Fault::too_deep());
        }
        self.at += 1;
        if self.peek() == close {
            self.at += 1;
            return Ok(false);
        }
        self.depth += 1;
        Ok(true)
    }

    /// Takes a comma, and says that there is more; or takes `close`.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        let is_comma = match self.peek() {
            b',' => true,
            byte if byte == close => {
                self.depth -= 1;
                false
            }
            _ => return Err(self.expected("a comma or a closing bracket")),
        };
        self.at += 1;
        Ok(is_comma)
    }

    /// Calls `element` for each element of the array, or each field of the object, at the cursor.
    #[inline(always)]
    pub fn each(
        &mut self,
        close: u8,
        mut element: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut more = self.open(close)?;
        while more {
            element(self)?;
            more = self.more(close)?;
        }
        Ok(())
    }

    /// Takes a field's name and its colon.
    #[inline(always)]
    pub fn key(&mut self, arena: &'a Arena) -> Result<&'a str> {
        if self.peek() != b'"' {
            return Err(self.expected("a field's name"));
        }
        let name = self.string(arena)?;
        if self.peek() != b':' {
            return Err(self.expected("a colon"));
        }
        self.at += 1;
        Ok(name)
    }

    /// Takes the string at the cursor.
    #[inline(always)]
    pub fn string(&mut self, arena: &'a Arena) -> Result<&'a str> {
        let start = self.at + 1;
        self.at = find_special(self.text.as_bytes(), start);
        if self.byte() != b'"' {
            let text;
            (text, self.at) = unescape(self.text, start, arena)?;
            return Ok(text);
        }
        self.at += 1;
        Ok(&self.text[start..self.at - 1])
    }

    #[inline(always)]
    fn skip_string(&mut self) -> Result<()> {
        self.at = find_special(self.text.as_bytes(), self.at + 1);
        while self.byte() != b'"' {
            self.at = find_special(self.text.as_bytes(), escape(self.text, self.at)?.1);
        }
        self.at += 1;
        Ok(())
    }

    /// Takes `true`, `false` or `null`.
    #[inline(always)]
    pub fn word(&mut self, word: &str) -> Result<()> {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(self.expected("a value"));
        }
        self.at += word.len();
        Ok(())
    }

    /// Takes the number at the cursor.
    #[inline(always)]
    pub fn number(&mut self) -> Result<Number> {
        let start = self.at;
        let is_negative = self.byte() == b'-';
        self.at += usize::from(is_negative);
        let (mut unscaled, mut scale) = (0, 0);
        let leads_with_zero = self.byte() == b'0';
        let whole = self.digits(&mut unscaled)?;
        if leads_with_zero && whole > 1 {
            return Err(syntax("a number with no leading zero", start));
        }
        if self.byte() == b'.' {
            self.at += 1;
            scale = self.digits(&mut unscaled)?;
        }
        let has_exponent = matches!(self.byte(), b'e' | b'E');
        if has_exponent {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits(&mut 0)?;
        }
        let unscaled = if is_negative { unscaled.wrapping_neg() } else { unscaled };
        let short = (!has_exponent && whole + scale <= 18).then_some((unscaled, scale as u32));
        Ok(Number { short, start })
    }

    /// The text of the number that was just taken.
    pub fn spelling(&self, number: Number) -> &'a str {
        &self.text[number.start..self.at]
    }

    /// Takes at least one digit, appending each to `value`, and counts them.
    #[inline(always)]
    fn digits(&mut self, value: &mut i64) -> Result<usize> {
        let start = self.at;
        loop {
            let (number, count) = leading_digits(self.text.as_bytes(), self.at);
            *value = value.wrapping_mul(POWERS_OF_TEN[count]).wrapping_add(number);
            self.at += count;
            if count < 8 {
                break;
            }
        }
        if self.at == start { Err(self.expected("a value")) } else { Ok(self.at - start) }
    }

    /// Takes any value.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<()> {
        match self.peek() {
            b'"' => self.skip_string(),
            b'{' | b'[' => self.apart(Self::skip_nested),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'n' => self.word("null"),
            _ => self.number().map(drop),
        }
    }

    /// Lends a copy to code that is not inlined, so that this cursor can stay in registers.
    #[inline(always)]
    pub fn apart<T>(&mut self, take: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let taken = take(&mut copy);
        self.at = copy.at;
        taken
    }

    fn skip_nested(&mut self) -> Result<()> {
        let close = if self.byte() == b'{' { b'}' } else { b']' };
        let mut cursor = *self;
        let mut more = cursor.open(close)?;
        while more {
            if close == b'}' {
                if cursor.peek() != b'"' {
                    return Err(cursor.expected("a field's name"));
                }
                cursor.skip_string()?;
                cursor.peek();
                cursor.word(":")?;
            }
            cursor.skip()?;
            more = cursor.more(close)?;
        }
        *self = cursor;
        Ok(())
    }

    /// Takes any value, and gives its text.
    pub fn raw(&mut self) -> Result<&'a str> {
        self.peek();
        let start = *self;
        self.skip()?;
        Ok(self.since(start))
    }

    /// The text between an earlier cursor and this one.
    pub fn since(&self, earlier: Self) -> &'a str {
        &self.text[earlier.at..self.at]
    }

    /// Moves past `text`, if that is what follows `start`.
    #[inline(always)]
    pub fn take_from(&mut self, start: Self, text: &str) -> bool {
        let is_there = starts_with(&self.text.as_bytes()[start.at..], text.as_bytes());
        if is_there {
            self.at = start.at + text.len();
        }
        is_there
    }
}

#[cold]
pub fn syntax(expected: &str, at: usize) -> Fault {
    Fault::new(format!("not JSON: expected {expected} at byte {at}"))
}
