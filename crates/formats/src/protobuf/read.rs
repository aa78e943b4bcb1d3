//! Reads the messages of one writer's schema into columns, by a table compiled from both.

use bumpalo::collections::Vec as ArenaVec;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use weir_types::pack::Corrupt;
use weir_types::{Arena, Field, SqlType, Value};

use super::members::{self, Element, Member};
use super::schema::{Schema, index};
use super::single::Single;
use super::wire::{self, Raw, WireType};
use crate::error::{Fault, Result};
use crate::fields::Columns;
use crate::map::{self, Entries};

/// Fields with lower numbers than this are found by position, and others by search.
const DENSE: u64 = 1024;

/// A reader for each message of a file, after the bytes that select it.
pub struct FileReader(Vec<(Vec<u8>, Reader)>);

pub struct Reader {
    /// The fields that are read, in order of number.
    fields: Vec<FieldRead>,
    /// For each number under [`DENSE`], its position in `fields`.
    dense: Vec<Option<u16>>,
    /// How many of the fields are repeated.
    lists: usize,
}

struct FieldRead {
    number: u64,
    name: String,
    slot: usize,
    wire: WireType,
    read: Read,
    place: Place,
}

enum Read {
    Single(Single, SqlType),
    Struct(usize, Reader),
    /// The types disagree, which is an error only in a record that has such a value.
    Refuse(Fault),
}

/// How a field's occurrences make its column.
#[derive(Clone, Copy)]
enum Place {
    /// The last, or else NULL.
    Optional,
    /// The last, or else the type's default.
    Defaulted,
    /// One field of a STRUCT whose others are NULL.
    Oneof {
        width: usize,
        position: usize,
    },
    /// All of them, gathered in this list.
    Array(usize),
    Map(usize),
}

impl FileReader {
    pub fn new(schema: &Schema, columns: &Columns) -> Self {
        let reader = |message| (index(&message), Reader::new(&message, columns));
        Self(schema.messages().map(reader).collect())
    }

    pub fn read<'a>(&self, bytes: &'a [u8], row: &mut [Value<'a>], arena: &'a Arena) -> Result<()> {
        // The first message's index may be spelt in full: a count of 1, and then 0.
        let bytes = if bytes.starts_with(&[2, 0]) { &bytes[1..] } else { bytes };
        let (index, reader) = (self.0.iter().find(|(index, _)| bytes.starts_with(index)))
            .ok_or_else(|| {
                Fault::new("the record names a message that its schema does not have")
            })?;
        reader.read(&bytes[index.len()..], row, arena)
    }
}

impl Reader {
    pub fn new(message: &MessageDescriptor, columns: &Columns) -> Self {
        let mut this = Self { fields: Vec::new(), dense: Vec::new(), lists: 0 };
        // A column can stand for a `oneof`, or for one of its fields.
        let mut members = Member::all(message);
        let choices = message.oneofs().filter(|oneof| !oneof.is_synthetic());
        members.extend(
            choices.flat_map(|oneof| oneof.fields().map(Member::Field).collect::<Vec<_>>()),
        );
        for (column, member) in columns.read_from(members.iter().map(Member::name)).zip(&members) {
            match (column, member) {
                (Some((column, slot)), Member::Field(field)) => this.add(field, column, slot, None),
                (
                    Some((Field { ty: SqlType::Struct(fields), .. }, slot)),
                    Member::Oneof(_, choices),
                ) => {
                    let inner = Columns::all(fields);
                    for (column, field) in
                        inner.read_from(choices.iter().map(|field| field.name())).zip(choices)
                    {
                        if let Some((column, position)) = column {
                            this.add(
                                field,
                                column,
                                slot,
                                Some(Place::Oneof { width: fields.len(), position }),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        this.fields.sort_by_key(|field| field.number);
        this.fields.dedup_by_key(|field| field.number);
        for (field, position) in
            this.fields.iter().take_while(|field| field.number < DENSE).zip(0..)
        {
            this.dense.resize(field.number as usize, None);
            this.dense.push(Some(position));
        }
        this
    }

    fn add(&mut self, field: &FieldDescriptor, column: &Field, slot: usize, place: Option<Place>) {
        let (read, place) = match (&column.ty, field.kind()) {
            (ty, _) if !members::is_repeated(field) => {
                let own =
                    if field.supports_presence() { Place::Optional } else { Place::Defaulted };
                (Read::new(field, ty), place.unwrap_or(own))
            }
            (SqlType::Array(ty), _) => (Read::new(field, ty), Place::Array(self.lists)),
            (SqlType::Map(key, value), Kind::Message(entry))
                if members::map_value(field).is_some() =>
            {
                let columns = Columns::all(&map::entry_fields(key, value));
                (Read::Struct(2, Self::new(&entry, &columns)), Place::Map(self.lists))
            }
            (ty, _) => (Read::Refuse(Fault::mismatch("a repeated field", ty)), Place::Optional),
        };
        self.lists += usize::from(matches!(place, Place::Array(_) | Place::Map(_)));
        let (number, wire) = (field.number().into(), WireType::of(&field.kind()));
        self.fields.push(FieldRead { number, name: column.name.clone(), slot, wire, read, place });
    }

    #[inline]
    fn field(&self, number: u64) -> Option<&FieldRead> {
        let position = match number {
            ..DENSE => usize::from((*self.dense.get(number as usize)?)?),
            _ => self.fields.binary_search_by_key(&number, |field| field.number).ok()?,
        };
        self.fields.get(position)
    }

    /// The slots that it reads must be NULL.
    pub fn read<'a>(
        &self,
        mut bytes: &'a [u8],
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        let lists = arena.alloc_slice_fill_with(self.lists, |_| ArenaVec::new_in(arena));
        while !bytes.is_empty() {
            let (number, wire, raw) = wire::read_field(&mut bytes)?;
            if let Some(field) = self.field(number) {
                field
                    .take(wire, raw, row, lists, arena)
                    .map_err(|fault| fault.within(&field.name))?;
            }
        }
        for field in &self.fields {
            row[field.slot] = match field.place {
                Place::Defaulted if row[field.slot].is_null() => field
                    .read
                    .value(Raw::default(), arena)
                    .map_err(|fault| fault.within(&field.name))?,
                Place::Array(list) => Value::Array(
                    std::mem::replace(&mut lists[list], ArenaVec::new_in(arena)).into_bump_slice(),
                ),
                Place::Map(list) => {
                    let entries = lists[list].iter().filter_map(|entry| match *entry {
                        Value::Struct(&[key, value]) => Some((key, value)),
                        _ => None,
                    });
                    map::distinct(Entries::from_iter_in(entries, arena))
                }
                _ => continue,
            };
        }
        Ok(())
    }
}

impl FieldRead {
    #[inline]
    fn take<'a>(
        &self,
        wire: WireType,
        mut raw: Raw<'a>,
        row: &mut [Value<'a>],
        lists: &mut [ArenaVec<'a, Value<'a>>],
        arena: &'a Arena,
    ) -> Result<()> {
        match self.place {
            Place::Array(list) if wire == WireType::Bytes && self.wire != wire => {
                // Numbers may be packed, one after another.
                while !raw.bytes.is_empty() {
                    lists[list].push(self.read.value(self.wire.read(&mut raw.bytes)?, arena)?);
                }
            }
            _ if wire != self.wire && !matches!(self.read, Read::Refuse(_)) => {
                return Err(Corrupt.into());
            }
            Place::Optional | Place::Defaulted => row[self.slot] = self.read.value(raw, arena)?,
            Place::Oneof { width, position } => {
                let fields = arena.alloc_slice_fill_copy(width, Value::Null);
                fields[position] = self.read.value(raw, arena)?;
                row[self.slot] = Value::Struct(fields);
            }
            Place::Array(list) | Place::Map(list) => lists[list].push(self.read.value(raw, arena)?),
        }
        Ok(())
    }
}

impl Read {
    fn new(field: &FieldDescriptor, ty: &SqlType) -> Self {
        match (field.kind(), ty, Element::of(field)) {
            (Kind::Message(message), SqlType::Struct(fields), _) => {
                Self::Struct(fields.len(), Reader::new(&message, &Columns::all(fields)))
            }
            (_, _, Element::Single(single)) => Self::Single(single, ty.clone()),
            (_, _, Element::Message(_)) => Self::Refuse(Fault::mismatch("a message", ty)),
        }
    }

    #[inline]
    fn value<'a>(&self, raw: Raw<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        match self {
            Self::Single(single, ty) => single.read(raw, ty, arena),
            Self::Struct(width, reader) => {
                let row = arena.alloc_slice_fill_copy(*width, Value::Null);
                reader.read(raw.bytes, row, arena)?;
                Ok(Value::Struct(row))
            }
            Self::Refuse(fault) => Err(fault.clone()),
        }
    }
}
