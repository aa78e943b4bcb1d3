//! One task, with state that counts its reads and an output that keeps what it is given as text.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Bound;

use weir_engine::{
    Context, DeadLetter, Direction, Engine, Output, Phase, Settings, State, StateError, Task,
    Visitor,
};
use weir_formats::{NoRegistry, Registry};
use weir_plan::{Plan, StageId};
use weir_sql::{Effect, Environment, Session};
use weir_types::{Header, Partition, Record, Timestamp, Value, Window};

pub const NOW: i64 = 1 << 40;
pub const HOUR: i64 = 3_600_000;

const SOURCES: &str = "
    CREATE STREAM a (k STRING KEY, g STRING, v INT) WITH (kafka_topic='a', value_format='DELIMITED');
    CREATE STREAM b (k STRING KEY, g STRING, v INT) WITH (kafka_topic='b', value_format='DELIMITED');
    CREATE TABLE t (k STRING PRIMARY KEY, g STRING, v INT) WITH (kafka_topic='t', value_format='DELIMITED');
    CREATE TABLE u (k STRING PRIMARY KEY, g STRING, v INT) WITH (kafka_topic='u', value_format='DELIMITED');";

struct Anywhere;

impl Environment for Anywhere {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        None
    }
}

pub fn plan(sql: &str) -> Plan {
    let mut session = Session::default();
    let statements = weir_sql::parse(&format!("{SOURCES}{sql};")).unwrap();
    let effects = statements.iter().map(|statement| session.execute(statement, &Anywhere));
    match effects.collect::<Vec<_>>().pop() {
        Some(Ok(Effect::Query(plan))) => plan,
        Some(Ok(Effect::Push(push))) => push.plan,
        other => panic!("{sql}: {other:?}"),
    }
}

#[derive(Default)]
pub struct Committed {
    pub entries: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Calls, and entries that they visited.
    pub reads: Cell<usize>,
}

impl State for Committed {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.reads.update(|reads| reads + 1);
        self.entries.get(key).inspect(|value| found(value));
        Ok(())
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        self.reads.update(|reads| reads + 1);
        let bounds = (Bound::Included(from), to.map_or(Bound::Unbounded, Bound::Excluded));
        let mut range = self.entries.range::<[u8], _>(bounds);
        let each = |(key, value): (&Vec<u8>, &Vec<u8>)| {
            self.reads.update(|reads| reads + 1);
            visit(key, value)
        };
        let _ = match direction {
            Direction::Forward => range.try_for_each(each),
            Direction::Backward => range.rev().try_for_each(each),
        };
        Ok(())
    }
}

#[derive(Clone)]
pub struct Shuffled {
    pub payload: Vec<u8>,
    pub timestamp: Timestamp,
    pub combined: bool,
}

#[derive(Default)]
pub struct Written {
    /// As `key=value`, or `key@start=value` for a time window.
    pub sink: Vec<String>,
    pub shuffled: Vec<Shuffled>,
    pub state: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub dead_letters: Vec<(DeadLetter, String)>,
    pub errors: Vec<String>,
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or(b"null")).into()
}

impl Output for Written {
    fn headers(&self) -> Vec<Header> {
        Vec::new()
    }

    fn sink(&mut self, record: Record<'_>) {
        let key = match record.key.and_then(|key| key.split_last_chunk::<8>()) {
            Some((key, start @ [0, ..])) => {
                format!("{}@{}", text(Some(key)), i64::from_be_bytes(*start))
            }
            _ => text(record.key),
        };
        self.sink.push(format!("{key}={}", text(record.value)));
    }

    fn row(&mut self, _: &[Value<'_>], _: Option<Window>, row: Option<&[Value<'_>]>, _: Timestamp) {
        self.sink.push(format!("{row:?}"));
    }

    fn shuffled(&mut self, Record { value, timestamp, .. }: Record<'_>, combined: bool) {
        self.shuffled.push(Shuffled { payload: value.unwrap().into(), timestamp, combined });
    }

    fn state(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.state.push((key.into(), value.map(Vec::from)));
    }

    fn dead_letter(&mut self, reason: DeadLetter, _: &str, record: Record<'_>) {
        self.dead_letters.push((reason, format!("{}={}", text(record.key), text(record.value))));
    }

    fn expression_error(&mut self, message: &str) {
        self.errors.push(message.into());
    }
}

pub struct Rig {
    pub plan: Plan,
    pub task: Task,
    pub state: Committed,
    pub frontier: Timestamp,
    pub phase: Phase,
    /// The size that the cache is cut to at each commit.
    pub cache: usize,
    written: Written,
}

fn open(plan: &Plan, stage: u8, partition: u32, coalesce: bool, state: &Committed) -> Task {
    let engine = Engine::new(plan, Settings { coalesce, max_clock_skew: HOUR }, &NoRegistry);
    engine.unwrap().task(StageId(stage), Partition(partition), state).unwrap()
}

impl Rig {
    /// The first stage of a query.
    pub fn new(sql: &str) -> Self {
        Self::stage(plan(sql), 0, 0)
    }

    pub fn stage(plan: Plan, stage: u8, partition: u32) -> Self {
        let (state, written) = Default::default();
        let task = open(&plan, stage, partition, plan.sink.written().is_some(), &state);
        let (frontier, phase) = (Timestamp::MAX, Phase::Live);
        Self { plan, task, state, frontier, phase, cache: usize::MAX, written }
    }

    /// Goes on from the committed state of a first stage, with an empty cache.
    pub fn restart(&mut self) {
        self.task = open(&self.plan, 0, 0, true, &self.state);
    }

    fn with<T>(&mut self, call: impl FnOnce(&mut Task, &mut Context<'_>) -> T) -> T {
        let Self { task, state, written: output, frontier, phase, .. } = self;
        let (now, frontier, phase) = (Timestamp(NOW), *frontier, *phase);
        call(task, &mut Context { state, output, now, frontier, phase })
    }

    /// Processes a source's record. An empty `value` stands for null.
    pub fn feed(&mut self, input: usize, key: &str, value: &str, time: i64) {
        let (key, value) =
            (Some(key.as_bytes()), Some(value.as_bytes()).filter(|it| !it.is_empty()));
        let record = Record { key, value, timestamp: Timestamp(time), ..Record::default() };
        self.with(|task, cx| task.process(input, &record, cx)).unwrap();
    }

    pub fn receive(&mut self, input: usize, rows: &[Shuffled]) {
        for Shuffled { payload, timestamp, .. } in rows {
            let record =
                Record { value: Some(payload), timestamp: *timestamp, ..Record::default() };
            self.with(|task, cx| task.process(input, &record, cx)).unwrap();
        }
    }

    pub fn advance(&mut self, clock: Option<i64>) {
        self.with(|task, cx| task.advance(clock.map(Timestamp), cx)).unwrap();
    }

    pub fn flush(&mut self) -> Written {
        self.with(|task, cx| task.flush(cx)).unwrap();
        std::mem::take(&mut self.written)
    }

    /// Gives all that was written since the last commit.
    pub fn commit(&mut self) -> Written {
        let written = self.flush();
        self.apply(&written);
        written
    }

    pub fn apply(&mut self, written: &Written) {
        for (key, value) in &written.state {
            match value {
                Some(value) => self.state.entries.insert(key.clone(), value.clone()),
                None => self.state.entries.remove(key),
            };
        }
        self.task.committed(self.cache);
    }
}
