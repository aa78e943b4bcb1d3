//! A registry in memory, for running and testing without one. It checks no compatibility.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Registered, Registry, RegistryError, SchemaText};

#[derive(Debug, Default)]
pub struct MemoryRegistry(Mutex<Contents>);

#[derive(Debug, Default)]
struct Contents {
    schemas: BTreeMap<u32, SchemaText>,
    /// The id of each version, oldest first.
    subjects: BTreeMap<String, Vec<u32>>,
}

impl MemoryRegistry {
    /// Registers a schema under an id of the caller's choice.
    pub fn register_as(&self, id: u32, subject: &str, schema: &SchemaText) {
        self.0.lock().add(id, subject, schema);
    }
}

impl Contents {
    fn add(&mut self, id: u32, subject: &str, schema: &SchemaText) {
        self.schemas.insert(id, schema.clone());
        let versions = self.subjects.entry(subject.to_owned()).or_default();
        if !versions.contains(&id) {
            versions.push(id);
        }
    }
}

impl Registry for MemoryRegistry {
    fn by_id(&self, id: u32) -> Result<SchemaText, RegistryError> {
        let schema = self.0.lock().schemas.get(&id).cloned();
        schema.ok_or_else(|| RegistryError::NotFound(format!("schema with id {id}")))
    }

    fn version(&self, subject: &str, version: Option<i32>) -> Result<Registered, RegistryError> {
        let contents = self.0.lock();
        let ids = contents.subjects.get(subject).map_or(&[][..], Vec::as_slice);
        let wanted = version.unwrap_or(ids.len() as i32);
        let found = ids.iter().zip(1..).find(|&(_, version)| version == wanted);
        found
            .map(|(&id, version)| Registered { id, version, schema: contents.schemas[&id].clone() })
            .ok_or_else(|| RegistryError::NotFound(format!("subject `{subject}`")))
    }

    fn register(&self, subject: &str, schema: &SchemaText) -> Result<u32, RegistryError> {
        let mut contents = self.0.lock();
        let known = contents.schemas.iter().find(|(_, known)| *known == schema).map(|(&id, _)| id);
        let id = known.or_else(|| (1..).find(|id| !contents.schemas.contains_key(id)));
        let id = id.expect("there are fewer schemas than ids");
        contents.add(id, subject, schema);
        Ok(id)
    }
}
