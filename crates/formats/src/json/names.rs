//! Finds the columns that a JSON field's name stands for, at one hash whatever its order and case.

use bumpalo::collections::String as ArenaString;
use weir_types::Arena;

use super::chunks::EACH_BYTE;

/// A hash table of names in upper case, with linear probing. It is at most a quarter full.
pub struct Names {
    table: Vec<Option<Spellings>>,
    shift: u32,
}

/// The columns whose names are equal in upper case.
#[derive(Clone)]
struct Spellings {
    ends: Ends,
    upper_name: Box<str>,
    /// The column that is named in upper case, which takes a field of any case.
    upper: Option<usize>,
    /// The others, which take only their exact name.
    exact: Vec<(Box<str>, usize)>,
}

/// A name's length and its first and last bytes, which are all of a name of up to 16.
#[derive(Clone, Copy, PartialEq)]
struct Ends {
    length: usize,
    head: u64,
    tail: u64,
}

impl Names {
    pub fn new(names: &[&str]) -> Self {
        let size = (names.len().max(1) * 4).next_power_of_two();
        let mut this = Self { table: vec![None; size], shift: u64::BITS - size.ilog2() };
        for (column, &name) in names.iter().enumerate() {
            let upper_name: Box<str> = name.to_uppercase().into();
            let ends = Ends::of(upper_name.as_bytes());
            let position = this.probe(ends, &upper_name);
            let spellings = this.table[position].get_or_insert_with(|| Spellings {
                ends,
                upper_name,
                upper: None,
                exact: Vec::new(),
            });
            if *spellings.upper_name == *name {
                spellings.upper = Some(column);
            } else {
                spellings.exact.push((name.into(), column));
            }
        }
        this
    }

    /// The column with exactly this name, and another that has it in upper case.
    #[inline(always)]
    pub fn find(&self, name: &str, arena: &Arena) -> [Option<usize>; 2] {
        match self.spellings(name, arena) {
            None => [None, None],
            Some((spellings, true)) => [spellings.upper, None],
            Some((spellings, false)) => {
                let exact = spellings.exact.iter().find(|(own, _)| **own == *name);
                [exact.map(|&(_, column)| column), spellings.upper]
            }
        }
    }

    /// The columns that `name` may stand for, and whether it is in upper case already.
    #[inline(always)]
    fn spellings(&self, name: &str, arena: &Arena) -> Option<(&Spellings, bool)> {
        let ends = Ends::of(name.as_bytes());
        let is_short = ends.length <= 16;
        if (ends.head | ends.tail) & (EACH_BYTE * 0x80) != 0 || !(is_short || name.is_ascii()) {
            return self.unicode_spellings(name, arena);
        }
        let upper = Ends { head: upper_case(ends.head), tail: upper_case(ends.tail), ..ends };
        let spellings = self.table[self.probe(upper, name)].as_ref()?;
        Some((spellings, ends == upper && (is_short || *spellings.upper_name == *name)))
    }

    fn unicode_spellings(&self, name: &str, arena: &Arena) -> Option<(&Spellings, bool)> {
        let upper = ArenaString::from_iter_in(name.chars().flat_map(char::to_uppercase), arena);
        let spellings = self.table[self.probe(Ends::of(upper.as_bytes()), &upper)].as_ref()?;
        Some((spellings, upper == name))
    }

    /// The position of the name whose ends, in upper case, are these; or else a free one.
    #[inline(always)]
    fn probe(&self, ends: Ends, name: &str) -> usize {
        let mixed = ends.head ^ ends.tail.rotate_left(29) ^ ends.length as u64;
        let mut position = (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize;
        while let Some(taken) = &self.table[position] {
            if taken.ends == ends
                && (ends.length <= 16 || taken.upper_name.eq_ignore_ascii_case(name))
            {
                break;
            }
            position = (position + 1) & (self.table.len() - 1);
        }
        position
    }
}

impl Ends {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        let length = name.len();
        let (head, tail) = if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk())
        {
            (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
        } else if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
            (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into())
        } else if let (Some(&head), Some(&tail)) = (name.first(), name.last()) {
            (u16::from_le_bytes([head, name[length / 2]]).into(), tail.into())
        } else {
            (0, 0)
        };
        Self { length, head, tail }
    }
}

/// Puts eight ASCII bytes in upper case.
#[inline(always)]
fn upper_case(word: u64) -> u64 {
    let at_least = |byte: u8| word + EACH_BYTE * u64::from(0x80 - byte);
    let is_lower = at_least(b'a') & !at_least(b'z' + 1) & (EACH_BYTE * 0x80);
    word ^ (is_lower >> 2)
}
