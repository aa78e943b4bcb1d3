//! The arguments that name a Kafka cluster and its Schema Registry.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use weir_formats::Registry;
use weir_kafka::{Connection, KafkaLog, RegistrySettings};
use weir_runtime::{Log, LogError};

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
            Some(path) => serde_json::from_str(&Text::read(path)?.content)
                .with_context(|| format!("{} is not a connection", path.display()))?,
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
