//! An Avro schema as a graph of types, and the SQL type of each.

use std::ops::Index;

use serde_json::Value as Json;
use weir_types::{Field, SqlType};

use crate::error::{Fault, Result};
use crate::schema::Expansion;

pub struct Schema {
    pub(super) nodes: Vec<Node>,
    pub(super) root: NodeId,
}

/// A position in [`Schema::nodes`], by which a record can hold itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId(pub(super) usize);

pub enum Node {
    Null,
    Scalar(Scalar),
    Array(NodeId),
    Map(NodeId),
    /// Each branch, with the name of its field when the union is a STRUCT.
    Union(Vec<(String, NodeId)>),
    Record(Record),
}

#[derive(Clone)]
pub enum Scalar {
    Boolean,
    /// An int or a long, which are written alike.
    Integer {
        ty: SqlType,
        /// How many of its units make a millisecond, if it is a time.
        per_milli: i64,
    },
    Float,
    Double,
    /// A string, bytes, a fixed or a decimal.
    Bytes {
        ty: SqlType,
        fixed: Option<usize>,
    },
    Enum(Vec<String>),
}

#[derive(Default)]
pub struct Record {
    /// With its namespace.
    pub name: String,
    pub fields: Vec<RecordField>,
    /// An array of these stands for a MAP whose keys may be NULL.
    pub is_map_entry: bool,
    /// It takes no bytes.
    pub is_hollow: bool,
}

pub struct RecordField {
    pub name: String,
    pub node: NodeId,
    pub default: Option<Json>,
}

impl Index<NodeId> for Schema {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Schema {
    pub fn sql_type(&self) -> Result<SqlType> {
        let ty = self.type_of(self.root, &mut Expansion::new())?;
        ty.ok_or_else(|| Fault::new("it allows only null"))
    }

    pub fn full_name(&self) -> Option<String> {
        if let Node::Record(record) = &self[self.root] { Some(record.name.clone()) } else { None }
    }

    /// None for null, and for a record inside itself. A STRUCT leaves such fields out.
    fn type_of(&self, id: NodeId, open: &mut Expansion<NodeId>) -> Result<Option<SqlType>> {
        let map = |value| SqlType::map(SqlType::String, value);
        open.of(id, |open| {
            Ok(match &self[id] {
                Node::Null => None,
                Node::Scalar(scalar) => Some(scalar.sql_type()),
                Node::Array(element) => match &self[*element] {
                    Node::Record(entry) if entry.is_map_entry => {
                        self.type_of(entry.fields[1].node, open)?.map(map)
                    }
                    _ => self.type_of(*element, open)?.map(SqlType::array),
                },
                Node::Map(value) => self.type_of(*value, open)?.map(map),
                Node::Union(branches) => match self.only_branch(branches) {
                    Some(only) => self.type_of(branches[only].1, open)?,
                    None => self.struct_of(branches.iter().map(|(name, id)| (name, *id)), open)?,
                },
                Node::Record(record) => self
                    .struct_of(record.fields.iter().map(|field| (&field.name, field.node)), open)?,
            })
        })
    }

    fn struct_of<'a>(
        &self,
        members: impl Iterator<Item = (&'a String, NodeId)>,
        open: &mut Expansion<NodeId>,
    ) -> Result<Option<SqlType>> {
        let mut fields = Vec::new();
        for (name, id) in members {
            fields.extend(self.type_of(id, open)?.map(|ty| Field::new(name, ty)));
        }
        Ok(Some(SqlType::Struct(fields)))
    }

    /// The position of a union's only branch other than null.
    pub(super) fn only_branch(&self, branches: &[(String, NodeId)]) -> Option<usize> {
        let mut others =
            (0..branches.len()).filter(|&at| !matches!(self[branches[at].1], Node::Null));
        others.next().filter(|_| others.next().is_none())
    }

    pub(super) fn null_branch(&self, branches: &[(String, NodeId)]) -> Option<usize> {
        branches.iter().position(|(_, id)| matches!(self[*id], Node::Null))
    }

    /// Confluent's serializers write a schema that is only `bytes` without the length.
    pub(super) fn unprefixed_root(&self) -> Option<&SqlType> {
        match &self[self.root] {
            Node::Scalar(Scalar::Bytes { ty, fixed: None }) if *ty != SqlType::String => Some(ty),
            _ => None,
        }
    }
}

impl Scalar {
    pub fn sql_type(&self) -> SqlType {
        match self {
            Self::Boolean => SqlType::Boolean,
            Self::Float | Self::Double => SqlType::Double,
            Self::Enum(_) => SqlType::String,
            Self::Integer { ty, .. } | Self::Bytes { ty, .. } => ty.clone(),
        }
    }
}

impl Record {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// Whether an array of these can be a MAP.
    pub fn is_pair(&self) -> bool {
        self.names().eq(["key", "value"])
    }
}
