//! What a JSON Schema says about the shape of its records. Constraints on values are ignored.

use std::collections::HashMap;
use std::ptr;

use serde_json::Value as Json;
use weir_types::{Field, SqlType};

use super::UNION_FIELD;
use crate::connect;
use crate::error::{Fault, Result};
use crate::schema::{Expansion, Import, parse_json};

pub enum Shape {
    Scalar(SqlType),
    Nullable(Box<Shape>),
    Array(Box<Shape>),
    /// An object with any names.
    Map(Box<Shape>),
    /// A map as an array of objects with a key and a value.
    Entries(Box<Shape>),
    Object(Vec<Property>),
    Union(Vec<Shape>),
}

pub struct Property {
    pub name: String,
    pub shape: Shape,
    /// As JSON.
    pub default: Option<String>,
    pub is_required: bool,
}

impl Shape {
    pub fn parse(text: &str, imports: &[Import]) -> Result<Self> {
        let parsed = |import: &Import| Ok((import.name.clone(), parse_json(&import.text)?));
        let imports = imports.iter().map(parsed).collect::<Result<_>>()?;
        let root = parse_json(text)?;
        let shape =
            Document { root: &root, imports: &imports }.shape(&root, &mut Expansion::new())?;
        shape.ok_or_else(|| Fault::new("it gives its records no type"))
    }

    pub fn sql_type(&self) -> SqlType {
        match self {
            Self::Scalar(ty) => ty.clone(),
            Self::Nullable(shape) => shape.sql_type(),
            Self::Array(element) => SqlType::array(element.sql_type()),
            Self::Map(value) | Self::Entries(value) => {
                SqlType::map(SqlType::String, value.sql_type())
            }
            Self::Object(properties) => {
                let field =
                    |property: &Property| Field::new(&property.name, property.shape.sql_type());
                SqlType::Struct(properties.iter().map(field).collect())
            }
            Self::Union(choices) => {
                let field = |(position, choice): (usize, &Self)| {
                    Field::new(format!("{UNION_FIELD}{position}"), choice.sql_type())
                };
                SqlType::Struct(choices.iter().enumerate().map(field).collect())
            }
        }
    }

    /// The shape of a value that is any of these, or null.
    fn any_of(mut choices: Vec<Self>, is_nullable: bool) -> Option<Self> {
        let shape = if choices.len() > 1 { Self::Union(choices) } else { choices.pop()? };
        Some(if is_nullable { Self::Nullable(Box::new(shape)) } else { shape })
    }
}

/// One schema's text, against which its `$ref`s are resolved.
#[derive(Clone, Copy)]
struct Document<'a> {
    root: &'a Json,
    imports: &'a HashMap<String, Json>,
}

type Open = Expansion<*const Json>;

impl Document<'_> {
    /// None if SQL has no type for it: it allows anything, or it holds itself.
    fn shape(self, schema: &Json, open: &mut Open) -> Result<Option<Shape>> {
        open.of(ptr::from_ref(schema), |open| {
            let list = |keyword: &str| schema[keyword].as_array();
            let mut shapes = |schemas: &[Json]| -> Result<Vec<_>> {
                schemas.iter().filter_map(|schema| self.shape(schema, open).transpose()).collect()
            };
            if let Some(reference) = schema["$ref"].as_str() {
                self.follow(reference, open)
            } else if let Some(parts) = list("allOf") {
                let parts = shapes(parts)?;
                Ok(parts.into_iter().chain(self.typed("object", schema, open)?).reduce(merge))
            } else if let Some(choices) = list("oneOf").or(list("anyOf"))
                && schema["properties"].is_null()
            {
                let is_nullable = choices.iter().any(|choice| choice["type"] == "null");
                Ok(Shape::any_of(shapes(choices)?, is_nullable))
            } else if let Some(names) = list("type") {
                let names = names.iter().filter_map(Json::as_str);
                let choices =
                    names.clone().filter_map(|name| self.typed(name, schema, open).transpose());
                Ok(Shape::any_of(
                    choices.collect::<Result<_>>()?,
                    names.into_iter().any(|name| name == "null"),
                ))
            } else {
                let is_listed = list("enum").is_some() || !schema["const"].is_null();
                let implied = if is_listed { "string" } else { "object" };
                self.typed(schema["type"].as_str().unwrap_or(implied), schema, open)
            }
        })
    }

    fn follow(self, reference: &str, open: &mut Open) -> Result<Option<Shape>> {
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let root = if name.is_empty() { Some(self.root) } else { self.imports.get(name) };
        let (root, target) =
            root.and_then(|root| Some((root, root.pointer(pointer)?))).ok_or_else(|| {
                Fault::new(format!("`{reference}` is neither in it nor among its references"))
            })?;
        Self { root, ..self }.shape(target, open)
    }

    fn typed(self, name: &str, schema: &Json, open: &mut Open) -> Result<Option<Shape>> {
        let mut inner = |schema| Ok::<_, Fault>(self.shape(schema, open)?.map(Box::new));
        let scalar = match (name, schema["connect.type"].as_str()) {
            ("boolean", _) => SqlType::Boolean,
            ("integer" | "number", Some("int8" | "int16" | "int32")) => SqlType::Int,
            ("integer", _) | ("number", Some("int64")) => SqlType::BigInt,
            ("number", _) => SqlType::Double,
            ("string", Some("bytes")) => SqlType::Bytes,
            ("string", _) => SqlType::String,
            ("array", Some("map")) => {
                return Ok(inner(&schema["items"]["properties"]["value"])?.map(Shape::Entries));
            }
            ("array", _) if schema["items"].is_object() => {
                return Ok(inner(&schema["items"])?.map(Shape::Array));
            }
            ("object", _) if schema["properties"].is_object() => {
                return self.object(schema, open).map(Some);
            }
            ("object", _) if schema["additionalProperties"].is_object() => {
                return Ok(inner(&schema["additionalProperties"])?.map(Shape::Map));
            }
            _ => return Ok(None),
        };
        Ok(Some(Shape::Scalar(connect::logical_type(&schema["title"], schema).unwrap_or(scalar))))
    }

    fn object(self, schema: &Json, open: &mut Open) -> Result<Shape> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut declared: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        declared
            .sort_by_key(|(_, property)| property["connect.index"].as_u64().unwrap_or(u64::MAX));
        let mut properties = Vec::new();
        for (name, property) in declared {
            properties.extend(self.shape(property, open)?.map(|shape| Property {
                name: name.clone(),
                shape,
                default: property.get("default").map(Json::to_string),
                is_required: required.iter().any(|required| required == name),
            }));
        }
        Ok(Shape::Object(properties))
    }
}

/// The shape of a value that has both of these: objects pool their properties.
fn merge(first: Shape, second: Shape) -> Shape {
    match (first, second) {
        (Shape::Object(mut all), Shape::Object(mut more)) => {
            more.retain(|property| all.iter().all(|known| known.name != property.name));
            all.append(&mut more);
            Shape::Object(all)
        }
        (first, _) => first,
    }
}
