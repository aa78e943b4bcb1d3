//! Reads the records of one writer's schema into columns, by steps compiled from both.

use bumpalo::collections::Vec as ArenaVec;
use weir_types::{Arena, Field, SqlType, Value};

use super::input::{self, Input};
use super::schema::{Node, NodeId, Record, Scalar, Schema};
use crate::error::{Fault, Result};
use crate::fields::{Columns, pair};
use crate::map::{self, Entries};
use crate::scalar;

pub struct Reader {
    schema: Schema,
    root: Root,
}

enum Root {
    Record(Fields),
    /// A union of records and null, as a topic with several kinds of event has.
    Union(Vec<Root>),
    Null,
    Bare(Read, Option<usize>),
    Unprefixed {
        written: SqlType,
        ty: SqlType,
        slot: Option<usize>,
    },
    NotARecord,
}

/// A step for each of the writer's fields, in order.
struct Fields(Vec<Step>);

enum Step {
    Skip(NodeId),
    Read { name: String, slot: usize, read: Read },
}

enum Read {
    Null,
    String,
    Double,
    Integer(SqlType),
    Scalar(Scalar, SqlType),
    Union(Vec<Read>),
    /// A union's branch, as one field of a STRUCT whose others are NULL.
    Branch {
        width: usize,
        position: usize,
        read: Box<Read>,
    },
    Array(Box<Read>),
    /// A key and a value for each entry, which is how a map and an array of pairs are both written.
    Map(Box<[Read; 2]>),
    Struct {
        width: usize,
        fields: Fields,
    },
    /// A branch that the STRUCT has no field for.
    Ignore(NodeId),
    /// The types disagree, which is an error only in a record that has such a value.
    Refuse(Fault),
}

impl Reader {
    pub fn new(schema: Schema, columns: &Columns, is_bare: bool) -> Self {
        let root = match (is_bare.then(|| &columns.fields[0].ty), schema.unprefixed_root()) {
            (Some(ty), Some(written)) => Root::Unprefixed {
                written: written.clone(),
                ty: ty.clone(),
                slot: columns.slots[0],
            },
            (Some(ty), None) => Root::Bare(Read::new(&schema, schema.root, ty), columns.slots[0]),
            (None, _) => Root::wrapped(&schema, schema.root, columns),
        };
        Self { schema, root }
    }

    /// Gives false for a null in place of a record.
    pub fn read<'a>(
        &self,
        bytes: &'a [u8],
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<bool> {
        let mut input = Input::new(bytes, &self.schema);
        let mut root = &self.root;
        let (value, slot) = loop {
            match root {
                Root::Record(fields) => {
                    break (fields.read(&mut input, row, arena).map(|()| Value::Null)?, None);
                }
                Root::Union(branches) => root = input.choose(branches)?,
                Root::Null => break (Value::Null, None),
                Root::Bare(read, slot) => break (read.value(&mut input, arena)?, *slot),
                Root::Unprefixed { written, ty, slot } => {
                    let all = input.bytes(Some(bytes.len()))?;
                    break (input::from_bytes(all, written, ty, arena)?, *slot);
                }
                Root::NotARecord => {
                    return Err(Fault::new(
                        "the writer's schema is not a record; set WRAP_SINGLE_VALUE=false",
                    ));
                }
            }
        };
        if let Some(slot) = slot {
            row[slot] = value;
        }
        input.finish()?;
        Ok(!matches!(root, Root::Null))
    }
}

impl Root {
    fn wrapped(schema: &Schema, id: NodeId, columns: &Columns) -> Self {
        match &schema[id] {
            Node::Record(record) => Self::Record(Fields::new(schema, record, columns)),
            Node::Union(branches) if is_struct(schema, branches, &columns.fields) => {
                let names = branches.iter().map(|(name, _)| name.as_str());
                let root = |(column, &(_, id)): (Option<(&Field, usize)>, _)| match column {
                    Some((field, slot)) => Self::Bare(Read::new(schema, id, &field.ty), Some(slot)),
                    None if matches!(schema[id], Node::Null) => Self::Null,
                    None => Self::Bare(Read::Ignore(id), None),
                };
                Self::Union(columns.read_from(names).zip(branches).map(root).collect())
            }
            Node::Union(branches) => Self::Union(
                branches.iter().map(|(_, id)| Self::wrapped(schema, *id, columns)).collect(),
            ),
            Node::Null => Self::Null,
            _ => Self::NotARecord,
        }
    }
}

/// Whether these fields stand for a union's branches, rather than for the fields of each branch.
fn is_struct(schema: &Schema, branches: &[(String, NodeId)], fields: &[Field]) -> bool {
    let names = branches.iter().map(|(name, _)| name.as_str());
    schema.only_branch(branches).is_none() && pair(fields, names).iter().any(Option::is_some)
}

impl Fields {
    fn new(schema: &Schema, record: &Record, columns: &Columns) -> Self {
        let steps =
            columns.read_from(record.names()).zip(&record.fields).map(|(column, written)| {
                column.map_or(Step::Skip(written.node), |(field, slot)| Step::Read {
                    name: field.name.clone(),
                    slot,
                    read: Read::new(schema, written.node, &field.ty),
                })
            });
        Self(steps.collect())
    }

    fn read<'a>(
        &self,
        input: &mut Input<'a, '_>,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        for step in &self.0 {
            match step {
                Step::Skip(node) => input.skip(*node, 1)?,
                Step::Read { name, slot, read } => {
                    row[*slot] = read.value(input, arena).map_err(|fault| fault.within(name))?;
                }
            }
        }
        Ok(())
    }
}

impl Read {
    fn new(schema: &Schema, id: NodeId, ty: &SqlType) -> Self {
        let inner = |id: NodeId, ty: &SqlType| Self::new(schema, id, ty);
        let refuse = |found| Self::Refuse(Fault::mismatch(found, ty));
        match (&schema[id], ty) {
            (Node::Null, _) => Self::Null,
            (Node::Scalar(written), _) => match (written, ty) {
                (Scalar::Bytes { ty: SqlType::String, .. }, SqlType::String) => Self::String,
                (Scalar::Double, SqlType::Double) => Self::Double,
                (Scalar::Integer { per_milli: 1, .. }, _) => Self::Integer(ty.clone()),
                _ => Self::Scalar(written.clone(), ty.clone()),
            },
            (Node::Union(branches), SqlType::Struct(fields))
                if is_struct(schema, branches, fields) =>
            {
                let columns = pair(fields, branches.iter().map(|(name, _)| name.as_str()));
                let branch = |(column, &(_, id)): (Option<usize>, _)| match column {
                    Some(position) => {
                        let read = Box::new(inner(id, &fields[position].ty));
                        Self::Branch { width: fields.len(), position, read }
                    }
                    None => Self::Ignore(id),
                };
                Self::Union(columns.into_iter().zip(branches).map(branch).collect())
            }
            (Node::Union(branches), _) => {
                Self::Union(branches.iter().map(|(_, id)| inner(*id, ty)).collect())
            }
            (Node::Array(id), SqlType::Array(ty)) => Self::Array(Box::new(inner(*id, ty))),
            (Node::Array(id), SqlType::Map(key, value)) => match &schema[*id] {
                Node::Record(entry) if entry.is_pair() => {
                    let [written_key, written_value] = [0, 1].map(|at| entry.fields[at].node);
                    Self::Map(Box::new([inner(written_key, key), inner(written_value, value)]))
                }
                _ => refuse("an array"),
            },
            (Node::Map(id), SqlType::Map(_, ty)) => {
                Self::Map(Box::new([Self::String, inner(*id, ty)]))
            }
            (Node::Record(record), SqlType::Struct(fields)) => Self::Struct {
                width: fields.len(),
                fields: Fields::new(schema, record, &Columns::all(fields)),
            },
            (Node::Array(_), _) => refuse("an array"),
            (Node::Map(_), _) => refuse("a map"),
            (Node::Record(_), _) => refuse("a record"),
        }
    }

    /// The commonest values are read here, inside the caller's loop.
    #[inline(always)]
    fn value<'a>(&self, input: &mut Input<'a, '_>, arena: &'a Arena) -> Result<Value<'a>> {
        let read = if let Self::Union(branches) = self { input.choose(branches)? } else { self };
        match read {
            Self::Null => Ok(Value::Null),
            Self::String => scalar::utf8(input.bytes(None)?).map(Value::String),
            Self::Double => input.double().map(Value::Double),
            Self::Integer(ty) => scalar::from_integer(input.long()?, ty, arena),
            _ => read.other(input, arena),
        }
    }

    fn other<'a>(&self, input: &mut Input<'a, '_>, arena: &'a Arena) -> Result<Value<'a>> {
        match self {
            Self::Scalar(written, ty) => input.scalar(written, ty, arena),
            Self::Branch { width, position, read } => {
                let row = arena.alloc_slice_fill_copy(*width, Value::Null);
                row[*position] = read.value(input, arena)?;
                Ok(Value::Struct(row))
            }
            Self::Array(element) => {
                let mut elements = ArenaVec::new_in(arena);
                input
                    .each(|input| element.value(input, arena).map(|value| elements.push(value)))?;
                Ok(Value::Array(elements.into_bump_slice()))
            }
            Self::Map(entry) => {
                let mut entries = Entries::new_in(arena);
                input.each(|input| {
                    entries.push((entry[0].value(input, arena)?, entry[1].value(input, arena)?));
                    Ok(())
                })?;
                Ok(map::distinct(entries))
            }
            Self::Struct { width, fields } => {
                let row = arena.alloc_slice_fill_copy(*width, Value::Null);
                fields.read(input, row, arena)?;
                Ok(Value::Struct(row))
            }
            Self::Ignore(node) => input.skip(*node, 1).map(|()| Value::Null),
            Self::Refuse(fault) => Err(fault.clone()),
            _ => self.value(input, arena),
        }
    }
}
