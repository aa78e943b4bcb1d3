//! Taking over another engine's queries, and comparing the results.

mod compare;
mod kinds;
mod load;
mod stand_in;
mod switch;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use weir_kafka::KafkaLog;
use weir_runtime::{Log, Place, Position};
use weir_tests::{Namespace, PATIENCE, Topic, binary};
use weir_types::{Offset, Partition};

const PARTITIONS: u32 = 3;

/// The exit code, and all that it printed.
fn weir(folder: &Path, arguments: &str) -> Result<(i32, String)> {
    // A run starts its queries one after another.
    let mut command = Command::new("timeout");
    command
        .arg((3 * PATIENCE).as_secs().to_string())
        .arg(binary()?)
        .args(arguments.split_whitespace());
    let output = command.current_dir(folder).output()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    Ok((output.status.code().unwrap_or(-1), printed))
}

struct World {
    ns: Namespace,
    log: KafkaLog,
    folder: TempDir,
    /// The service that Weir takes over from. Its id is also the prefix of its sinks.
    old: String,
    /// The service that is never stopped.
    reference: String,
}

impl World {
    /// The variables `inputs` and `sinks` of the script are the prefixes of its topics.
    fn new(script: &str) -> Result<Self> {
        let (ns, folder) = (Namespace::new()?, tempfile::tempdir()?);
        fs::write(folder.path().join("queries.sql"), script)?;
        let [old, reference] =
            ["old", "reference"].map(|service| format!("{}.{service}.", ns.name));
        Ok(Self { log: KafkaLog::connect(&ns.connection)?, ns, folder, old, reference })
    }

    fn sink(&self, service: &str, name: &str) -> Topic {
        self.ns.topic_named(format!("{service}{name}"))
    }

    fn offsets(&self, topic: &str, position: Position<'_>) -> Result<Vec<Offset>> {
        Ok(self.log.offsets(topic, PARTITIONS, position)?)
    }

    fn has_read(&self, group: &str, topic: &str) -> Result<bool> {
        Ok(self.offsets(topic, Position::Group(group))? == self.offsets(topic, Position::End)?)
    }

    fn weir(&self, arguments: &str) -> Result<String> {
        let (code, printed) = weir(self.folder.path(), arguments)?;
        ensure!(code == 0, "weir {arguments}: {printed}");
        Ok(printed)
    }

    /// Writes resources in a folder, and a namespace, of this name.
    fn import(&self, folder: &str, sinks: &str, options: &str) -> Result<String> {
        let name = &self.ns.name;
        let topics = format!("-d inputs={name}. -d sinks={sinks}");
        self.weir(&format!(
            "import queries.sql -n {name}-{folder} --output-dir {folder} {topics} {options}"
        ))
    }

    fn run(&self, files: &str) -> String {
        format!("run -f {files} --exit --quiet --bootstrap-servers {}", self.ns.broker)
    }

    /// Fails if the sink that was taken over differs from the reference's.
    fn compare(&self, sink: &str, options: &str) -> Result<()> {
        let Self { old, reference, ns, .. } = self;
        let topics = format!("{reference}{sink} {old}{sink} --bootstrap-servers {}", ns.broker);
        eprint!("{}", self.weir(&format!("compare {topics} {options}"))?);
        Ok(())
    }
}

fn group(service: &str, query: &str) -> String {
    format!("_confluent-ksql-{service}query_{query}")
}

fn places(topic: &str, offsets: &[Offset]) -> Vec<Place> {
    let place = |(&offset, n)| Place { topic: topic.to_owned(), partition: Partition(n), offset };
    offsets.iter().zip(0..).map(place).collect()
}
