//! The Schema Registry of a command that has no cluster, and compiling against it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use weir_formats::{MemoryRegistry, Registered, Registry, RegistryError, SchemaText};
use weir_kafka::RegistryClient;
use weir_sql::Environment;

use crate::compile::Catalog;
use crate::kafka::{read_settings, registry_at};
use crate::logging::tell;
use crate::project::Project;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Schemas {
    /// The Schema Registry that columns are inferred from
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
    /// A JSON file that describes that registry, with its credentials
    #[arg(long, value_name = "FILE")]
    schema_registry_file: Option<PathBuf>,
}

/// A registry, and no knowledge of topics.
pub struct Offline(pub Arc<dyn Registry>);

/// Remembers the answers that are no fault of the SQL.
struct Watched {
    registry: Arc<dyn Registry>,
    /// It is not asked again after this.
    failure: OnceLock<RegistryError>,
    has_missed: AtomicBool,
}

impl Schemas {
    pub fn world(&self) -> Result<Offline> {
        let settings = match (&self.schema_registry, &self.schema_registry_file) {
            (Some(url), _) => registry_at(url),
            (_, Some(path)) => read_settings(path)?,
            _ => return Ok(Offline(Arc::new(MemoryRegistry::default()))),
        };
        Ok(Offline(Arc::new(RegistryClient::new(&settings)?)))
    }

    /// Fails with `Problems` only if the files are at fault.
    pub fn compile(&self, project: &Project) -> Result<Vec<Catalog>> {
        let (failure, has_missed) = Default::default();
        let watched = Arc::new(Watched { registry: self.world()?.0, failure, has_missed });
        let problems = match Catalog::all(project, &Offline(watched.clone())) {
            Ok(catalogs) => return Ok(catalogs),
            Err(problems) => problems,
        };
        let is_given = self.schema_registry.is_some() || self.schema_registry_file.is_some();
        if watched.has_missed.load(Ordering::Relaxed) && !is_given {
            tell("note: no registry was asked; for inferred columns, give --schema-registry URL");
        }
        Err(watched.failure.get().map_or(problems.into(), |failure| failure.clone().into()))
    }
}

impl Watched {
    fn ask<T>(
        &self,
        question: impl FnOnce(&dyn Registry) -> Result<T, RegistryError>,
    ) -> Result<T, RegistryError> {
        self.failure.get().cloned().map_or(Ok(()), Err)?;
        question(&*self.registry).inspect_err(|error| match error {
            RegistryError::NotFound(_) => self.has_missed.store(true, Ordering::Relaxed),
            RegistryError::Unavailable(_) | RegistryError::Denied(_) => {
                self.failure.get_or_init(|| error.clone());
            }
            _ => {}
        })
    }
}

impl Registry for Watched {
    fn by_id(&self, id: u32) -> Result<SchemaText, RegistryError> {
        self.ask(|registry| registry.by_id(id))
    }

    fn version(&self, subject: &str, version: Option<i32>) -> Result<Registered, RegistryError> {
        self.ask(|registry| registry.version(subject, version))
    }

    fn register(&self, subject: &str, schema: &SchemaText) -> Result<u32, RegistryError> {
        self.ask(|registry| registry.register(subject, schema))
    }
}

impl Environment for Offline {
    fn registry(&self) -> &dyn Registry {
        &*self.0
    }

    fn partitions(&self, _topic: &str) -> Option<u32> {
        None
    }
}
