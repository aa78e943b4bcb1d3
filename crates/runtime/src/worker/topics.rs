//! The facts about topics that a starting worker needs, asked for once a topic.

use std::collections::BTreeMap;

use weir_types::{Offset, Partition};

use super::failure::Failure;
use crate::{Log, Position};

pub struct Topics<'a> {
    log: &'a dyn Log,
    known: BTreeMap<String, Topic>,
}

pub struct Topic {
    pub name: String,
    pub id: String,
    starts: Vec<Offset>,
    ends: Vec<Offset>,
}

impl<'a> Topics<'a> {
    pub fn new(log: &'a dyn Log) -> Self {
        Self { log, known: BTreeMap::new() }
    }

    pub fn get(&mut self, name: &str) -> Result<&Topic, Failure> {
        self.find(name)?.ok_or_else(|| Failure::Wait(format!("topic `{name}` does not exist")))
    }

    pub fn find(&mut self, name: &str) -> Result<Option<&Topic>, Failure> {
        if !self.known.contains_key(name)
            && let Some(info) = self.log.topic(name)?
        {
            let starts = self.log.offsets(name, info.partitions, Position::Start)?;
            let ends = self.log.offsets(name, info.partitions, Position::End)?;
            let topic = Topic { name: name.to_owned(), id: info.id, starts, ends };
            self.known.insert(name.to_owned(), topic);
        }
        Ok(self.known.get(name))
    }
}

impl Topic {
    pub fn partitions(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn start(&self, partition: Partition) -> Result<Offset, Failure> {
        self.pick(&self.starts, partition)
    }

    pub fn end(&self, partition: Partition) -> Result<Offset, Failure> {
        self.pick(&self.ends, partition)
    }

    fn pick(&self, offsets: &[Offset], partition: Partition) -> Result<Offset, Failure> {
        let missing =
            || Failure::Wait(format!("topic `{}` has no partition {partition}", self.name));
        offsets.get(partition.0 as usize).copied().ok_or_else(missing)
    }
}
