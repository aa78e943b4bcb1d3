//! Reads resources from YAML, as strictly as the API server would.

use kube::Resource;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{API_VERSION, KafkaConnection, Query};

#[derive(Clone, Debug, PartialEq)]
pub enum Manifest {
    Connection(Box<KafkaConnection>),
    Query(Box<Query>),
}

#[derive(Debug, thiserror::Error)]
#[error("document {document}: {problem}")]
pub struct ManifestError {
    /// Counted from 1.
    pub document: usize,
    pub problem: String,
}

/// The Weir resources among the documents of `yaml`. Those of other API groups are skipped.
pub fn parse_manifests(yaml: &str) -> Result<Vec<Manifest>, ManifestError> {
    let documents = serde_yaml::Deserializer::from_str(yaml).zip(1..);
    let parse = |(text, document)| {
        let value = Value::deserialize(text).map_err(|error: serde_yaml::Error| error.to_string());
        value.and_then(manifest).map_err(|problem| ManifestError { document, problem }).transpose()
    };
    documents.filter_map(parse).collect()
}

fn manifest(value: Value) -> Result<Option<Manifest>, String> {
    match value["apiVersion"].as_str() {
        Some(API_VERSION) => {}
        Some(other) if other.starts_with("weir.dev/") => {
            return Err(format!("unknown apiVersion `{other}`; write {API_VERSION}"));
        }
        _ => return Ok(None),
    }
    if !value["metadata"]["name"].is_string() {
        return Err("metadata.name is missing".into());
    }
    Ok(Some(if value["kind"] == *KafkaConnection::kind(&()) {
        Manifest::Connection(strictly(&value, |known: &KafkaConnection| json!(known.spec))?)
    } else {
        Manifest::Query(strictly(&value, |known: &Query| json!(known.spec))?)
    }))
}

/// A field that does not survive being read and written again is one that the type does not have.
fn strictly<T: DeserializeOwned>(value: &Value, spec: fn(&T) -> Value) -> Result<Box<T>, String> {
    let resource = T::deserialize(value).map_err(|error| error.to_string())?;
    match lost_field(&value["spec"], &spec(&resource)) {
        Some(path) => Err(format!("unknown field `spec.{path}`")),
        None => Ok(Box::new(resource)),
    }
}

fn lost_field(given: &Value, known: &Value) -> Option<String> {
    let mut fields = given.as_object()?.iter();
    fields.find_map(|(name, value)| match known.get(name) {
        Some(known) => lost_field(value, known).map(|path| format!("{name}.{path}")),
        None => (!value.is_null() && *value != json!({})).then(|| name.clone()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{QuerySpec, StartFrom};

    fn table(spec: &str) -> Result<Vec<Manifest>, ManifestError> {
        parse_manifests(&format!(
            "{{apiVersion: v1, kind: Secret}}\n---\n{{apiVersion: {API_VERSION}, \
             kind: MaterializedTable, metadata: {{name: t}}, spec: {spec}}}\n---\n"
        ))
    }

    fn spec(text: &str) -> QuerySpec {
        match table(text).unwrap().as_slice() {
            [Manifest::Query(query)] => query.spec.clone(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn sql_is_the_only_required_field() {
        assert_eq!(spec("{sql: x}"), QuerySpec::new("x"));
    }

    #[test]
    fn a_start_is_a_map_of_one_field() {
        let start = spec("{sql: x, startFrom: {consumerGroup: old}}").start_from;
        assert_eq!(start, Some(StartFrom::ConsumerGroup("old".into())));
    }

    #[test]
    fn a_misspelt_field_is_refused_by_its_path() {
        let error = table("{sql: x, storage: {sise: 1Gi}}").unwrap_err();
        assert_eq!(error.to_string(), "document 2: unknown field `spec.storage.sise`");
    }

    #[test]
    fn broken_yaml_is_an_error() {
        assert_eq!(parse_manifests("a: [").unwrap_err().document, 1);
    }
}
