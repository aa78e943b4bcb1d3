//! Columns from a registered schema.

use std::collections::HashSet;

use weir_plan::Format;
use weir_types::{Decimal, Field, SqlType};

use crate::encoder::Encoder;
use crate::schema::Schema;
use crate::{Part, Registry, RegistryError, Spec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inferred {
    pub fields: Vec<Field>,
    /// The schema that the fields came from.
    pub id: u32,
    /// The name of its Avro record or Protobuf message.
    pub full_name: Option<String>,
}

/// The columns of the format's schema id, named as in the schema; or else those of the subject's
/// latest schema, in upper case. An unwrapped key or value is one column, ROWKEY or ROWVAL.
pub fn infer(
    format: &Format,
    topic: &str,
    part: Part,
    registry: &dyn Registry,
) -> Result<Inferred, RegistryError> {
    let (id, text) = match format.schema_id {
        Some(id) => (id, registry.by_id(id)?),
        None => registry.latest(&part.subject(topic)).map(|latest| (latest.id, latest.schema))?,
    };
    let schema = Schema::load(&text, format, registry)?;
    let (mut ty, full_name) = schema.root(format.full_name.as_deref())?;
    let limit = Decimal::MAX_DIGITS;
    if ty.contains(&|ty| matches!(ty, SqlType::Decimal { scale, .. } if *scale > limit)) {
        return Err(RegistryError::Incompatible(format!(
            "a decimal's scale in schema {id} is past the limit of {limit}; declare the columns"
        )));
    }
    if format.schema_id.is_none() {
        upper_case(&mut ty)?;
    }
    let fields = match (ty, part) {
        (ty, Part::Key) if format.unwrapped => vec![Field::new("ROWKEY", ty)],
        (ty, Part::Value) if format.unwrapped => vec![Field::new("ROWVAL", ty)],
        (SqlType::Struct(fields), _) if !fields.is_empty() => fields,
        (ty, _) => {
            return Err(RegistryError::Incompatible(format!(
                "schema {id} is {ty}, not a record with fields; \
                 set WRAP_SINGLE_VALUE=false to read it as one column"
            )));
        }
    };
    Ok(Inferred { fields, id, full_name })
}

fn upper_case(ty: &mut SqlType) -> Result<(), RegistryError> {
    match ty {
        SqlType::Array(inner) | SqlType::Map(_, inner) => upper_case(inner),
        SqlType::Struct(fields) => {
            let mut names = HashSet::new();
            fields.iter_mut().try_for_each(|field| {
                field.name = field.name.to_uppercase();
                if !names.insert(field.name.clone()) {
                    return Err(RegistryError::Incompatible(format!(
                        "two fields of the schema are `{}` in upper case; \
                         give the schema's id, which keeps their case",
                        field.name
                    )));
                }
                upper_case(&mut field.ty)
            })
        }
        _ => Ok(()),
    }
}

/// Refuses a sink's columns unless they are the first fields of the format's schema id, and the
/// schema can do without the rest.
pub fn check_schema(spec: Spec<'_>, registry: &dyn Registry) -> Result<(), RegistryError> {
    let Some(id) = spec.format.schema_id else { return Ok(()) };
    let registered = infer(spec.format, spec.topic, spec.part, registry)?.fields;
    let fits = |(position, column): &(usize, &Field)| {
        registered.get(*position).is_some_and(|field| {
            field.ty == column.ty && (field.name == column.name || spec.bare().is_some())
        })
    };
    if let Some((_, column)) = spec.fields.iter().enumerate().find(|column| !fits(column)) {
        let registered: Vec<_> = registered.iter().map(Field::to_string).collect();
        return Err(RegistryError::Incompatible(format!(
            "the column {column} is changed, missing or out of order in schema {id}; \
             select its fields as it has them: {}",
            registered.join(", ")
        )));
    }
    Encoder::with_schema(spec, &registry.by_id(id)?, registry).map(drop)
}
