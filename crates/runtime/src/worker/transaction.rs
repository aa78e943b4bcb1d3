//! All that goes into the next commit, and where each kind of record is written.

use std::collections::BTreeSet;

use weir_engine::{DeadLetter, Output};
use weir_plan::{FORMAT_VERSION, KeyWindow, Stage};
use weir_types::{Header, Partition, Record, Timestamp, Value, Window};

use super::bundles::Bundles;
use super::feed::Feed;
use super::senders::Mark;
use super::{Host, RowSink, envelope};
use crate::deployment::has_state;
use crate::partitioner::hashed_part;
use crate::versioned::to_json;
use crate::{
    Batch, Destination, Epoch, Incident, IncidentKind, LogError, Mode, OnBadRecord, Partitioner,
    TaskId, Totals, UNSTAMPED, Writer,
};

/// A query logs each distinct expression error once, up to this many.
const LOGGED_ERRORS: usize = 100;

pub struct Transaction {
    pub writer: Box<dyn Writer>,
    /// The state changes that reach the store once the commit has succeeded.
    pub batch: Batch,
    pub totals: Totals,
    /// The first bad record, in a query that stalls on one.
    pub refused: Option<Incident>,
    /// Why the last record that could not be decoded was not, and how many there have been.
    pub undecodable: (String, u64),
    bundles: Bundles,
    epoch: Epoch,
    dead_letters: Destination,
    progress: Destination,
    logged: BTreeSet<String>,
    scratch: Vec<u8>,
}

/// Where a stage's rows and state go.
#[derive(Clone, Copy)]
pub struct Route {
    /// Absent if results go to a caller, or nowhere.
    pub target: Option<Target>,
    pub changelog: Option<Destination>,
}

#[derive(Clone, Copy)]
pub struct Target {
    topic: Destination,
    partitions: u32,
    partitioner: Partitioner,
    window: Option<KeyWindow>,
    pub is_shuffle: bool,
    /// Every partition gets every row.
    is_broadcast: bool,
}

impl Route {
    pub fn is_shuffle(&self) -> bool {
        self.target.is_some_and(|target| target.is_shuffle)
    }
}

impl Transaction {
    pub fn new(mut writer: Box<dyn Writer>, host: &Host) -> Result<Self, LogError> {
        Ok(Self {
            dead_letters: writer.destination(&host.deployment.query.dead_letter_topic())?,
            progress: writer.destination(&host.deployment.query.progress_topic())?,
            writer,
            epoch: host.deployment.epoch,
            batch: Batch::default(),
            bundles: Bundles::default(),
            totals: Totals::default(),
            refused: None,
            undecodable: Default::default(),
            logged: BTreeSet::new(),
            scratch: Vec::new(),
        })
    }

    pub fn route(&mut self, stage: &Stage<'_>, host: &Host) -> Result<Route, LogError> {
        let deployment = &host.deployment;
        let sink = deployment.plan.sink.written().and_then(|sink| match deployment.mode {
            Mode::Rebuilding { .. } if deployment.is_staged() => {
                Some((deployment.staging_topic(), sink.window))
            }
            Mode::Rebuilding { .. } | Mode::WarmingUp { .. } => None,
            _ => Some((sink.topic.name.clone(), sink.window)),
        });
        let target = match (stage.reader, sink) {
            (Some(reader), _) => Some(Target {
                topic: self.writer.destination(&deployment.shuffle_topic(stage.id))?,
                partitions: deployment.layout(reader).partitions(),
                partitioner: deployment.layout(reader).partitioner.unwrap_or(Partitioner::Murmur2),
                window: None,
                is_shuffle: true,
                is_broadcast: stage.broadcasts(),
            }),
            (None, Some((topic, window))) => Some(Target {
                topic: self.writer.destination(&topic)?,
                partitions: deployment.sink_partitions,
                partitioner: Partitioner::Murmur2,
                window,
                is_shuffle: false,
                is_broadcast: false,
            }),
            (None, None) => None,
        };
        let changelog = has_state(stage).then(|| deployment.changelog_topic(stage.id));
        let changelog = changelog.map(|topic| self.writer.destination(&topic)).transpose()?;
        Ok(Route { target, changelog })
    }

    pub fn send_progress(&mut self, key: &str, value: &impl serde::Serialize) {
        let value = to_json(value);
        let record = Record { key: Some(key.as_bytes()), value: Some(&value), ..UNSTAMPED };
        self.writer.send(self.progress, Partition(0), record);
    }

    pub fn commit(&mut self) -> Result<(), LogError> {
        self.bundles.send_all(&mut *self.writer);
        self.writer.commit()
    }

    /// Tells every reader of a shuffle how far these senders have got.
    pub fn send_marks(&mut self, target: Target, marks: &[(Partition, Mark)]) {
        self.bundles.send_all(&mut *self.writer);
        self.scratch.clear();
        envelope::write_marks(self.epoch, marks, &mut self.scratch);
        for partition in (0..target.partitions).map(Partition) {
            let record = Record { value: Some(&self.scratch), ..UNSTAMPED };
            self.writer.send(target.topic, partition, record);
        }
    }
}

/// The engine's view of the transaction, while one task does one thing.
pub struct Emitter<'a, 'r> {
    pub host: &'a Host,
    pub transaction: &'a mut Transaction,
    pub rows: &'a mut RowSink<'r>,
    pub task: TaskId,
    pub route: &'a Route,
    /// The input whose next record is being processed, if one is.
    pub cause: Option<&'a Feed>,
    /// The latest timestamp that the task has written.
    pub latest: &'a mut Timestamp,
    /// Timestamps past it do not move the task's time.
    pub horizon: Timestamp,
    pub frontier: Timestamp,
}

impl Emitter<'_, '_> {
    fn note_time(&mut self, timestamp: Timestamp) {
        if timestamp <= self.horizon {
            *self.latest = timestamp.max(*self.latest);
        }
    }

    /// The topic, partition and offset of the record being processed.
    fn origin(&self) -> Option<[String; 3]> {
        let place = self.cause?.place();
        let offset = self.cause?.tail.peek()?.offset;
        Some([place.topic, place.partition.to_string(), offset.to_string()])
    }
}

impl Output for Emitter<'_, '_> {
    fn headers(&self) -> Vec<Header> {
        self.cause.map_or_else(Vec::new, |feed| feed.tail.headers())
    }

    fn sink(&mut self, record: Record<'_>) {
        self.note_time(record.timestamp);
        let Some(Target { topic, partitions, partitioner, window, .. }) = self.route.target else {
            return;
        };
        let partition = match record.key {
            Some(key) => partitioner.partition(hashed_part(key, window), partitions),
            None => Partition(self.task.partition.0 % partitions),
        };
        self.transaction.totals.records_written += 1;
        self.transaction.writer.send(topic, partition, record);
    }

    fn row(
        &mut self,
        key: &[Value<'_>],
        window: Option<Window>,
        row: Option<&[Value<'_>]>,
        timestamp: Timestamp,
    ) {
        (self.rows)(key, window, row, timestamp);
    }

    fn shuffled(&mut self, row: Record<'_>, combined: bool) {
        let target = self.route.target.expect("a stage that shuffles has a reader");
        let timestamp = row.timestamp;
        let (route, payload) = (row.key.unwrap_or_default(), row.value.unwrap_or_default());
        self.note_time(timestamp);
        // Combined rows leave in no order of time, so only the mark that follows them moves it.
        let time = if combined { Timestamp::MIN } else { self.frontier.min(*self.latest) };
        let Transaction { writer, bundles, .. } = &mut *self.transaction;
        let sent =
            envelope::Row { sender: self.task.partition.0 as usize, time, timestamp, payload };
        let Target { topic, partitions, partitioner, is_broadcast, .. } = target;
        let mut send =
            |partition| bundles.add((topic, partition), &sent, row.headers, &mut **writer);
        if is_broadcast {
            (0..partitions).map(Partition).for_each(send);
        } else {
            send(partitioner.partition(route, partitions));
        }
    }

    fn state(&mut self, key: &[u8], value: Option<&[u8]>) {
        let changelog = self.route.changelog.expect("a stage with state has a changelog");
        let Transaction { writer, scratch, batch, .. } = &mut *self.transaction;
        batch.push(&self.host.deployment.slot(self.task).prefix(), key, value);
        let value = value.map(|value| {
            scratch.clear();
            scratch.push(FORMAT_VERSION);
            scratch.extend_from_slice(value);
            scratch.as_slice()
        });
        writer.send(changelog, self.task.partition, Record { key: Some(key), value, ..UNSTAMPED });
    }

    fn dead_letter(&mut self, reason: DeadLetter, detail: &str, record: Record<'_>) {
        let label = format!("{reason:?}").to_lowercase();
        let origin = self.origin();
        let deployment = &self.host.deployment;
        if deployment.settings.on_bad_record == OnBadRecord::Stall {
            let place = match &origin {
                Some([topic, partition, offset]) => {
                    format!("the record at offset {offset} of `{topic}` partition {partition}")
                }
                None => format!("a row of task {} at time {}", self.task, record.timestamp),
            };
            let message =
                format!("{place} is bad ({label}): {detail}; accepting makes it a dead letter");
            // The rows of a shuffle's record are accepted one by one.
            let facts = format!("{place} {}", self.cause.and_then(|it| it.within).unwrap_or(0));
            let incident = Incident::new(IncidentKind::BadRecord, facts, message);
            if let Err(incident) = incident.unless_in(&deployment.accepted) {
                self.transaction.refused.get_or_insert(incident);
            }
        }

        let origin = ["topic", "partition", "offset"].into_iter().zip(origin.into_iter().flatten());
        let facts = [
            ("reason", label.clone()),
            ("detail", detail.to_owned()),
            ("timestamp", record.timestamp.to_string()),
        ];
        let mut headers = self.headers();
        headers.extend(facts.into_iter().chain(origin).map(|(name, value)| Header {
            key: format!("weir.{name}"),
            value: Some(value.into_bytes()),
        }));
        let transaction = &mut *self.transaction;
        // Stamped by the clock, so that retention counts from now and not from its event time.
        let letter =
            Record { key: record.key, value: record.value, headers: &headers, ..UNSTAMPED };
        transaction.writer.send(transaction.dead_letters, Partition(0), letter);
        if matches!(reason, DeadLetter::Decode) {
            transaction.undecodable = (detail.to_owned(), transaction.undecodable.1 + 1);
        }
        *transaction.totals.dead_letters.entry(label).or_default() += 1;
    }

    fn expression_error(&mut self, message: &str) {
        let Transaction { totals, logged, .. } = &mut *self.transaction;
        totals.expression_errors += 1;
        if logged.len() < LOGGED_ERRORS && !logged.contains(message) {
            tracing::warn!(query = %self.host.deployment.query, "an expression gave NULL: {message}");
            logged.insert(message.to_owned());
        }
    }
}
