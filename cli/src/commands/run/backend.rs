//! The log and the registry that a run works on: in memory, or a Kafka cluster's.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use weir_formats::{MemoryRegistry, Registry};
use weir_kafka::{Connection, KafkaLog};
use weir_runtime::{Deployment, Log, LogError, MemoryLog, TopicSpec};
use weir_sql::Environment;

use crate::commands::Schemas;
use crate::compile::Catalog;
use crate::text::Text;

#[derive(clap::Args)]
#[group(id = "backend")]
#[command(group(clap::ArgGroup::new("kafka").conflicts_with("input")))]
pub struct Options {
    /// Run on this Kafka cluster, in place of the in-memory log
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', group = "kafka")]
    bootstrap_servers: Vec<String>,
    /// The Schema Registry of that cluster
    #[arg(long, value_name = "URL", requires = "bootstrap_servers")]
    schema_registry: Option<String>,
    /// Run on the Kafka cluster that this JSON file describes, with TLS, SASL and a registry
    #[arg(long, value_name = "FILE", group = "kafka")]
    connection: Option<PathBuf>,
    /// Keep RocksDB in this folder between runs, in place of a temporary one
    #[arg(long, value_name = "DIR", requires = "kafka")]
    pub state: Option<PathBuf>,
    /// Accept the incident of this name
    #[arg(long, value_name = "INCIDENT")]
    pub accept: Vec<String>,
}

#[derive(Clone)]
pub struct Backend {
    pub log: Arc<dyn Log>,
    pub registry: Arc<dyn Registry>,
    /// The same log, if it is in memory.
    pub memory: Option<MemoryLog>,
}

impl Backend {
    pub fn open(options: &Options) -> Result<Self> {
        let connection: Connection = match &options.connection {
            Some(path) => serde_json::from_str(&Text::read(path)?.content)
                .with_context(|| format!("{} is not a connection", path.display()))?,
            None if options.bootstrap_servers.is_empty() => {
                let log = MemoryLog::default();
                let registry = Arc::new(MemoryRegistry::default());
                return Ok(Self { log: Arc::new(log.clone()), registry, memory: Some(log) });
            }
            None => Connection {
                bootstrap_servers: options.bootstrap_servers.clone(),
                schema_registry: Schemas { schema_registry: options.schema_registry.clone() }
                    .settings(),
                ..Connection::default()
            },
        };
        let log = Arc::new(KafkaLog::connect(&connection)?);
        // Otherwise compiling waits for an absent broker once for each topic, and in silence.
        if let Err(error @ LogError::Unavailable(_)) = log.topic("weir") {
            bail!("no answer from {}: {error}", connection.bootstrap_servers.join(","));
        }
        Ok(Self { log, registry: connection.registry()?, memory: None })
    }

    /// Makes sure that the catalog's topics exist. In memory each has one partition, so that the
    /// rows of a file stay in its order.
    pub fn declare(&self, catalog: &Catalog) -> Result<()> {
        if self.memory.is_some() {
            for relation in catalog.relations() {
                let name = relation.topic.name.clone();
                self.log.create_topic(&TopicSpec {
                    name,
                    partitions: 1,
                    ..TopicSpec::default()
                })?;
            }
        }
        for unit in catalog.units.iter().filter(|unit| unit.subject.plan.is_none()) {
            weir_runtime::declare(&*self.log, &unit.subject.relation)?;
        }
        Ok(())
    }

    /// Deletes a stopped query's progress and state from the in-memory log, which frees its name.
    pub fn forget(&self, deployment: &Deployment) {
        let Some(log) = &self.memory else { return };
        let query = &deployment.query;
        let stages = deployment.plan.stages().into_iter().map(|stage| stage.id);
        (stages.flat_map(|id| [deployment.changelog_topic(id), deployment.shuffle_topic(id)]))
            .chain([query.epoch_topic(), query.progress_topic(), query.dead_letter_topic()])
            .for_each(|topic| log.delete_topic(&topic));
    }
}

impl Environment for Backend {
    fn registry(&self) -> &dyn Registry {
        &*self.registry
    }

    /// A broker that does not answer is reported when the query is deployed.
    fn partitions(&self, topic: &str) -> Option<u32> {
        let topic = self.memory.is_none().then(|| self.log.topic(topic).ok()?).flatten();
        topic.map(|topic| topic.partitions)
    }
}
