//! Parses an Avro schema, with the properties that Kafka Connect adds.

use std::collections::HashMap;

use serde_json::Value as Json;
use weir_types::SqlType;

use super::schema::{Node, NodeId, Record, RecordField, Scalar, Schema};
use crate::connect;
use crate::error::{Fault, Result};
use crate::schema::{Import, parse_json};

#[derive(Default)]
struct Parser {
    nodes: Vec<Node>,
    /// By full name.
    named: HashMap<String, NodeId>,
}

impl Schema {
    pub fn parse(text: &str, imports: &[Import]) -> Result<Self> {
        let mut parser = Parser::default();
        for import in imports {
            parser.node(&parse_json(&import.text)?, "")?;
        }
        let root = parser.node(&parse_json(text)?, "")?;
        Ok(Self { nodes: parser.nodes, root })
    }
}

impl Parser {
    fn node(&mut self, schema: &Json, namespace: &str) -> Result<NodeId> {
        let node = match (schema, type_name(schema)) {
            (Json::Array(branches), _) => {
                let branch = |branch| {
                    if Json::is_array(branch) {
                        return Err(Fault::new("a union holds a union"));
                    }
                    Ok((branch_name(branch).to_owned(), self.node(branch, namespace)?))
                };
                Node::Union(branches.iter().map(branch).collect::<Result<_>>()?)
            }
            (Json::Object(_), None) => return self.node(&schema["type"], namespace),
            (_, None) => return Err(Fault::new("a type is missing")),
            (_, Some("null")) => Node::Null,
            (_, Some("array")) => Node::Array(self.node(&schema["items"], namespace)?),
            (_, Some("map")) => Node::Map(self.node(&schema["values"], namespace)?),
            (_, Some("record" | "error")) => return self.record(schema, namespace),
            (_, Some(name)) => match scalar(name, schema)? {
                Some(scalar) if matches!(name, "enum" | "fixed") => {
                    return Ok(self.define(schema, namespace, Node::Scalar(scalar))?.0);
                }
                Some(scalar) => Node::Scalar(scalar),
                None => {
                    let found = self.named.get(&qualify(name, namespace)).or(self.named.get(name));
                    return found
                        .copied()
                        .ok_or_else(|| Fault::new(format!("no type is named `{name}`")));
                }
            },
        };
        self.nodes.push(node);
        Ok(NodeId(self.nodes.len() - 1))
    }

    /// Adds a named type, and gives its full name.
    fn define(&mut self, schema: &Json, namespace: &str, node: Node) -> Result<(NodeId, String)> {
        let name = qualify(name_of(schema)?, schema["namespace"].as_str().unwrap_or(namespace));
        let id = NodeId(self.nodes.len());
        self.nodes.push(node);
        self.named.insert(name.clone(), id);
        Ok((id, name))
    }

    fn record(&mut self, schema: &Json, namespace: &str) -> Result<NodeId> {
        let (id, name) = self.define(schema, namespace, Node::Record(Record::default()))?;
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let mut record = Record::default();
        for field in
            schema["fields"].as_array().ok_or_else(|| Fault::new("a record has no fields"))?
        {
            let name = name_of(field)?;
            let node = self.node(&field["type"], namespace).map_err(|fault| fault.within(name))?;
            let default = field.get("default").cloned();
            record.fields.push(RecordField { name: name.into(), node, default });
        }
        record.is_map_entry = record.is_pair()
            && (name == "io.confluent.connect.avro.MapEntry"
                || schema["connect.internal.type"] == "MapEntry");
        record.is_hollow = record.fields.iter().all(|field| match &self.nodes[field.node.0] {
            Node::Null | Node::Scalar(Scalar::Bytes { fixed: Some(0), .. }) => true,
            Node::Record(inner) => inner.is_hollow,
            _ => false,
        });
        self.nodes[id.0] = Node::Record(Record { name, ..record });
        Ok(id)
    }
}

fn scalar(name: &str, schema: &Json) -> Result<Option<Scalar>> {
    let number = |property: &str| schema[property].as_u64().and_then(|n| u32::try_from(n).ok());
    let marked = connect::logical_type(&schema["connect.name"], schema);
    let integer = |ty, per_milli| Scalar::Integer { ty, per_milli };
    Ok(Some(match (name, schema["logicalType"].as_str().unwrap_or(""), marked) {
        ("boolean", ..) => Scalar::Boolean,
        ("float", ..) => Scalar::Float,
        ("double", ..) => Scalar::Double,
        ("int", "date", _) | ("int", _, Some(SqlType::Date)) => integer(SqlType::Date, 1),
        ("int", "time-millis", _) | ("int", _, Some(SqlType::Time)) => integer(SqlType::Time, 1),
        ("int", ..) => integer(SqlType::Int, 1),
        ("long", "timestamp-millis", _) | ("long", _, Some(SqlType::Timestamp)) => {
            integer(SqlType::Timestamp, 1)
        }
        ("long", unit, _) if unit.ends_with("-micros") => integer(SqlType::BigInt, 1_000),
        ("long", unit, _) if unit.ends_with("-nanos") => integer(SqlType::BigInt, 1_000_000),
        ("long", ..) => integer(SqlType::BigInt, connect::per_milli(&schema["connect.name"])),
        ("string", ..) => Scalar::Bytes { ty: SqlType::String, fixed: None },
        ("bytes" | "fixed", logical, marked) => {
            let ty = match marked {
                _ if logical == "decimal" => connect::decimal(number("precision"), number("scale")),
                Some(decimal @ SqlType::Decimal { .. }) => decimal,
                _ => SqlType::Bytes,
            };
            let size = || number("size").ok_or_else(|| Fault::new("a fixed has no size"));
            let fixed = (name == "fixed").then(size).transpose()?;
            Scalar::Bytes { ty, fixed: fixed.map(|size| size as usize) }
        }
        ("enum", ..) => {
            let symbols = serde_json::from_value(schema["symbols"].clone());
            Scalar::Enum(symbols.map_err(|_| Fault::new("an enum has no symbols"))?)
        }
        _ => return Ok(None),
    }))
}

fn type_name(schema: &Json) -> Option<&str> {
    schema.as_str().or(schema["type"].as_str())
}

fn name_of(schema: &Json) -> Result<&str> {
    schema["name"].as_str().ok_or_else(|| Fault::new("a type or a field has no name"))
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.into()
    } else {
        format!("{namespace}.{name}")
    }
}

/// A named type's name without its namespace, or else the name of its kind.
fn branch_name(branch: &Json) -> &str {
    let name = branch["name"].as_str().or(type_name(branch)).unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(_, name)| name)
}
