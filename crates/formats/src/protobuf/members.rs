//! The fields of a message as SQL sees them, which is as Confluent's converter does.

use prost_reflect::{FieldDescriptor, Kind, MapKey, MessageDescriptor};
use weir_types::{Field, SqlType};

use super::single::Single;
use crate::connect;
use crate::error::Result;
use crate::schema::Expansion;

/// What stands for one column.
pub enum Member {
    Field(FieldDescriptor),
    /// A STRUCT in which at most one field is not NULL.
    Oneof(String, Vec<FieldDescriptor>),
}

/// One occurrence of a field.
pub enum Element {
    Single(Single),
    Message(MessageDescriptor),
}

impl Member {
    /// A message's `oneof`s, and then its other fields.
    pub fn all(message: &MessageDescriptor) -> Vec<Self> {
        let oneofs = message.oneofs().enumerate().filter(|(_, oneof)| !oneof.is_synthetic());
        let oneofs = oneofs.map(|(position, oneof)| {
            Self::Oneof(format!("{}_{position}", oneof.name()), oneof.fields().collect())
        });
        let mut fields: Vec<_> = message.fields().collect();
        fields.retain(|field| field.containing_oneof().is_none_or(|oneof| oneof.is_synthetic()));
        fields.sort_by(|a, b| a.path().cmp(b.path()));
        oneofs.chain(fields.into_iter().map(Self::Field)).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Field(field) => field.name(),
            Self::Oneof(name, _) => name,
        }
    }
}

impl Element {
    pub fn of(field: &FieldDescriptor) -> Self {
        let Kind::Message(message) = field.kind() else {
            return Self::Single(Single::Scalar(field.kind()));
        };
        let is_wrapper = message.parent_file().name() == "google/protobuf/wrappers.proto";
        Self::Single(match (message.full_name(), message.get_field(1)) {
            ("google.protobuf.Timestamp", _) => Single::Timestamp,
            ("google.type.Date", _) => Single::Date,
            ("google.type.TimeOfDay", _) => Single::Time,
            ("confluent.type.Decimal", _) => Single::Decimal(connect::decimal(
                parameter(field, "precision"),
                parameter(field, "scale"),
            )),
            (_, Some(value)) if is_wrapper => Single::Wrapper(value.kind()),
            _ => return Self::Message(message),
        })
    }
}

/// A number in the `params` of a field's `confluent.field_meta` option.
fn parameter(field: &FieldDescriptor, name: &str) -> Option<u32> {
    let extension = field.parent_pool().get_extension_by_name("confluent.field_meta")?;
    let options = field.options();
    let meta = options.get_extension(&extension);
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    parameters.as_map()?.get(&MapKey::String(name.into()))?.as_str()?.parse().ok()
}

/// The value field of a map's entries. Confluent's converter declares them as a plain message.
pub fn map_value(field: &FieldDescriptor) -> Option<FieldDescriptor> {
    let kind = field.kind();
    let entry =
        kind.as_message().filter(|entry| is_repeated(field) && entry.name().ends_with("Entry"))?;
    entry.get_field_by_name("key").filter(|_| entry.fields().len() == 2)?;
    entry.get_field_by_name("value")
}

pub fn is_repeated(field: &FieldDescriptor) -> bool {
    field.is_list() || field.is_map()
}

/// A message as a STRUCT, without the fields by which it holds itself.
pub fn sql_type(message: &MessageDescriptor) -> Result<SqlType> {
    let ty = message_type(message, &mut Expansion::new())?;
    Ok(ty.expect("the outermost message is not inside itself"))
}

type Open = Expansion<String>;

fn message_type(message: &MessageDescriptor, open: &mut Open) -> Result<Option<SqlType>> {
    open.of(message.full_name().into(), |open| struct_type(Member::all(message), open))
}

fn struct_type(members: Vec<Member>, open: &mut Open) -> Result<Option<SqlType>> {
    let mut fields = Vec::new();
    for member in &members {
        let ty = match member {
            Member::Field(field) => field_type(field, open)?,
            Member::Oneof(_, fields) => {
                struct_type(fields.iter().cloned().map(Member::Field).collect(), open)?
            }
        };
        fields.extend(ty.map(|ty| Field::new(member.name(), ty)));
    }
    Ok(Some(SqlType::Struct(fields)))
}

fn field_type(field: &FieldDescriptor, open: &mut Open) -> Result<Option<SqlType>> {
    open.of(field.full_name().into(), |open| {
        if let Some(value) = map_value(field) {
            return Ok(field_type(&value, open)?.map(|value| SqlType::map(SqlType::String, value)));
        }
        let element = match Element::of(field) {
            Element::Single(single) => Some(single.sql_type()),
            Element::Message(message) => message_type(&message, open)?,
        };
        Ok(if is_repeated(field) { element.map(SqlType::array) } else { element })
    })
}
