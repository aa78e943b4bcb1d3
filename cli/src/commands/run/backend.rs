//! The log and the registry that a run works on: in memory, or a Kafka cluster's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use weir_formats::{MemoryRegistry, Registry};
use weir_runtime::{Log, MemoryLog, Place, Position, TopicSpec};
use weir_sql::Environment;

use crate::compile::Catalog;
use crate::kafka::{self, Kafka};

#[derive(clap::Args)]
#[group(id = "backend")]
pub struct Options {
    #[command(flatten)]
    kafka: kafka::Options,
    /// On Kafka, keep RocksDB in this folder between runs, in place of a temporary one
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
        Ok(match options.kafka.connect()? {
            Some(Kafka { log, registry }) => Self { log, registry, memory: None },
            None => {
                let (log, registry) = (MemoryLog::default(), Arc::new(MemoryRegistry::default()));
                Self { log: Arc::new(log.clone()), registry, memory: Some(log) }
            }
        })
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

    /// Whether nothing has been written after any of `places`.
    pub fn are_at_end(&self, places: &[Place]) -> Result<bool> {
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        places.iter().for_each(|place| by_topic.entry(&place.topic).or_default().push(place));
        for (topic, places) in by_topic {
            let count = places.iter().map(|place| place.partition.0 + 1).max().unwrap_or(0);
            let ends = self.log.offsets(topic, count, Position::End)?;
            if places.iter().any(|place| place.offset < ends[place.partition.0 as usize]) {
                return Ok(false);
            }
        }
        Ok(true)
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
