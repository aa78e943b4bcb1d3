//! The arguments that name a Kafka cluster and its Schema Registry.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_formats::Registry;
use weir_kafka::{Connection, KafkaLog, RegistrySettings};
use weir_runtime::{Log, LogError};

use crate::schema::hint;
use crate::text::Text;

/// At most one of the group `kafka` is given.
#[derive(clap::Args)]
#[group(id = "kafka_options")]
#[command(group(clap::ArgGroup::new("kafka")))]
pub struct Options {
    /// The brokers of a Kafka cluster
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', group = "kafka")]
    bootstrap_servers: Vec<String>,
    /// The Schema Registry of that cluster
    #[arg(long, value_name = "URL", requires = "bootstrap_servers")]
    schema_registry: Option<String>,
    /// A JSON file that describes a Kafka cluster, with TLS, SASL and a registry
    #[arg(long, value_name = "FILE", group = "kafka")]
    connection: Option<PathBuf>,
}

pub struct Kafka {
    pub log: Arc<KafkaLog>,
    pub registry: Arc<dyn Registry>,
}

impl Options {
    /// None if no cluster is named.
    pub fn connect(&self) -> Result<Option<Kafka>> {
        let connection: Connection = match &self.connection {
            Some(path) => read_settings(path)?,
            None if self.bootstrap_servers.is_empty() => return Ok(None),
            None => Connection {
                bootstrap_servers: self.bootstrap_servers.clone(),
                schema_registry: self.schema_registry.as_deref().map(registry_at),
                ..Connection::default()
            },
        };
        let log = Arc::new(KafkaLog::connect(&connection)?);
        // Otherwise compiling waits for an absent broker once for each topic, and in silence.
        if let Err(error @ LogError::Unavailable(_)) = log.topic("weir") {
            bail!("no answer from {}: {error}", connection.bootstrap_servers.join(","));
        }
        Ok(Some(Kafka { log, registry: connection.registry()? }))
    }
}

pub fn registry_at(url: &str) -> RegistrySettings {
    RegistrySettings { url: url.to_owned(), ..RegistrySettings::default() }
}

/// Reads a JSON file, and refuses a field that would be ignored: a misspelt `tls` means plain text.
pub fn read_settings<T: Serialize + DeserializeOwned>(path: &Path) -> Result<T> {
    let file = Text::read(path)?;
    let read = || {
        let settings = serde_json::from_str(&file.content)?;
        check_fields(&serde_json::from_str(&file.content)?, &serde_json::to_value(&settings)?)?;
        anyhow::Ok(settings)
    };
    read().context(file.name.clone())
}

fn check_fields(given: &Value, kept: &Value) -> Result<()> {
    let (Some(given), Some(kept)) = (given.as_object(), kept.as_object()) else { return Ok(()) };
    given.iter().try_for_each(|(name, value)| match kept.get(name) {
        Some(kept) => check_fields(value, kept),
        None => {
            let known: Vec<_> = kept.keys().map(String::as_str).collect();
            bail!("unknown field `{name}`; {}", hint(name, &known))
        }
    })
}
