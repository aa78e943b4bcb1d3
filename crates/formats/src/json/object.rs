//! Reads a JSON object's fields straight into the slots of a row.

use std::collections::HashSet;
use std::sync::OnceLock;

use weir_types::{Arena, Value};

use super::names::Names;
use super::read::Read;
use super::scan::Scanner;
use crate::error::{Fault, Result};
use crate::fields::Columns;
use crate::scalar;

/// The most text of an object's usual names that is remembered.
const MAX_LABEL_BYTES: usize = 16 << 10;

pub enum Reader {
    Wrapped(Object),
    Bare(Member),
}

pub struct Object {
    names: Names,
    pub members: Vec<Member>,
    /// The fields of the first object that was read. A producer tends to repeat them, and while it
    /// does, one comparison takes the place of scanning a name and looking it up.
    usual: OnceLock<Vec<Label>>,
}

pub struct Member {
    name: String,
    slot: Option<usize>,
    pub read: Read,
}

/// A field as a producer spells it. No two labels of an object have one column.
struct Label {
    /// From the end of the value before, or from the opening brace, to the colon.
    text: Box<str>,
    column: Option<usize>,
    is_exact: bool,
}

impl Reader {
    pub fn new(columns: &Columns, is_bare: bool) -> Self {
        let mut object = Object::new(columns);
        if is_bare { Self::Bare(object.members.remove(0)) } else { Self::Wrapped(object) }
    }

    /// Gives false for a `null` in place of an object.
    pub fn read<'a>(
        &self,
        bytes: &'a [u8],
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<bool> {
        if bytes.starts_with(&[0]) {
            return Err(Fault::new("not JSON; if it starts with a schema's id, use JSON_SR"));
        }
        let mut scanner = Scanner::new(scalar::utf8(bytes)?);
        let first = scanner.peek();
        match (self, first) {
            (Self::Bare(member), _) => member.read(&mut scanner, row, arena)?,
            (Self::Wrapped(object), b'{') => object.read(&mut scanner, row, arena)?,
            (Self::Wrapped(_), b'n') => scanner.word("null")?,
            (Self::Wrapped(_), _) => return Err(scanner.expected("an object")),
        }
        scanner.finish()?;
        Ok(first != b'n' || matches!(self, Self::Bare(_)))
    }
}

impl Object {
    pub fn new(columns: &Columns) -> Self {
        let members = columns.fields.iter().zip(&columns.slots).map(|(field, &slot)| Member {
            name: field.name.clone(),
            slot,
            read: Read::new(&field.ty, slot.is_some()),
        });
        let names: Vec<_> = columns.fields.iter().map(|field| field.name.as_str()).collect();
        Self { names: Names::new(&names), members: members.collect(), usual: OnceLock::new() }
    }

    /// Reads the object at the cursor.
    pub fn read<'a>(
        &self,
        from: &mut Scanner<'a>,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        let mut scanner = *from;
        let mut more = scanner.open(b'}')?;
        let mut taken = 0;
        let usual =
            if more { &self.usual.get_or_init(|| self.labels(*from, arena))[..] } else { &[] };
        let mut label_start = *from;
        for label in usual {
            if !scanner.take_from(label_start, &label.text) {
                break;
            }
            match label.column {
                Some(column) => self.members[column].read(&mut scanner, row, arena)?,
                None => scanner.skip()?,
            }
            (label_start, taken) = (scanner, taken + 1);
        }
        if taken > 0 {
            more = scanner.more(b'}')?;
        }
        *from = scanner;
        if more { self.read_rest(&usual[..taken], from, row, arena) } else { Ok(()) }
    }

    /// Reads fields in any order, from the name at the cursor. A field with a column's exact name
    /// wins over one that has it in another case, and otherwise the last wins.
    fn read_rest<'a>(
        &self,
        taken: &[Label],
        from: &mut Scanner<'a>,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        let named_exactly = arena.alloc_slice_fill_copy(self.members.len(), false);
        for column in taken.iter().filter(|label| label.is_exact).filter_map(|label| label.column) {
            named_exactly[column] = true;
        }
        let mut scanner = *from;
        loop {
            let [exact, similar] = self.names.find(scanner.key(arena)?, arena);
            let similar = similar.filter(|&column| !named_exactly[column]);
            if let Some(column) = exact {
                named_exactly[column] = true;
                if let Some(also) = similar {
                    self.members[also].read_again(scanner, row, arena)?;
                }
            }
            match exact.or(similar) {
                Some(column) => self.members[column].read(&mut scanner, row, arena)?,
                None => scanner.skip()?,
            }
            if !scanner.more(b'}')? {
                *from = scanner;
                return Ok(());
            }
        }
    }

    /// The fields of the object at the cursor, up to one that is not the only match of its column.
    #[cold]
    fn labels<'a>(&self, mut scanner: Scanner<'a>, arena: &'a Arena) -> Vec<Label> {
        let (mut labels, mut columns, mut bytes) = (Vec::new(), HashSet::new(), 0);
        let mut start = scanner;
        let mut more = scanner.open(b'}');
        while let Ok(true) = more
            && let Ok(name) = scanner.key(arena)
        {
            let [exact, similar] = self.names.find(name, arena);
            let (text, column) = (scanner.since(start), exact.or(similar));
            bytes += text.len();
            let is_shared =
                exact.and(similar).is_some() || column.is_some_and(|it| !columns.insert(it));
            if is_shared || bytes > MAX_LABEL_BYTES || scanner.skip().is_err() {
                break;
            }
            labels.push(Label { text: text.into(), column, is_exact: exact.is_some() });
            start = scanner;
            more = scanner.more(b'}');
        }
        labels
    }
}

impl Member {
    #[inline(always)]
    pub fn read<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        let value = self.read.value(scanner, arena).map_err(|fault| fault.within(&self.name))?;
        if let Some(slot) = self.slot {
            row[slot] = value;
        }
        Ok(())
    }

    /// Reads a value that a second column takes too, such as `id` for both `id` and `ID`.
    #[cold]
    fn read_again<'a>(
        &self,
        mut scanner: Scanner<'a>,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        self.read(&mut scanner, row, arena)
    }
}
