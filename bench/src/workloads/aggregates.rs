//! Workloads that group, with and without windows.

use std::collections::HashMap;

use anyhow::Result;

use super::{Send, Side, Size, Workload, close, stream};
use crate::answer::{Answer, Sink};
use crate::data::{Data, Event, START, name};

const WINDOWED_KEYS: u64 = 10_000;
const TUMBLING: &str = "WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 10 SECONDS)";

fn grouping(
    name: &'static str,
    by: &str,
    window: &str,
    size: Size,
    generate: super::Generate,
) -> Workload {
    let select = format!(
        "SELECT {by}, COUNT(*) AS events, SUM(amount) AS total, MAX(amount) AS largest \
         FROM l {window} GROUP BY {by}"
    );
    Workload { name, sources: stream(Side::Left), select, sink: Sink::Table, size, generate }
}

pub fn by_key() -> Workload {
    grouping("aggregate", "k", "", Size::thousands(1000, 1000), |data, size, send| {
        unwindowed(data, size, send, |key, _| key)
    })
}

pub fn shuffle() -> Workload {
    grouping("shuffle", "product", "", Size::thousands(800, 400), |data, size, send| {
        unwindowed(data, size, send, |_, event| event.product)
    })
}

pub fn workloads() -> Vec<Workload> {
    let hopping =
        "WINDOW HOPPING (SIZE 60 SECONDS, ADVANCE BY 10 SECONDS, GRACE PERIOD 10 SECONDS)";
    let session = "WINDOW SESSION (30 SECONDS, GRACE PERIOD 10 SECONDS)";
    vec![
        by_key(),
        shuffle(),
        grouping("tumbling", "k", TUMBLING, Size::thousands(1200, 600), tumbling),
        grouping("hopping", "k", hopping, Size::thousands(600, 300), |data, size, send| {
            windowed(data, size, send, 60_000, |data| data.key(WINDOWED_KEYS))
        }),
        grouping("session", "k", session, Size::thousands(300, 150), sessions),
        Workload {
            name: "large-state",
            sources: stream(Side::Left),
            select: "SELECT k, SUBSTRING(LATEST_BY_OFFSET(note), 1, 8) AS teaser FROM l GROUP BY k"
                .into(),
            sink: Sink::Table,
            size: Size::thousands(2100, 100),
            generate: large_state,
        },
    ]
}

pub fn variations() -> Vec<Workload> {
    let retained =
        "WINDOW TUMBLING (SIZE 10 SECONDS, RETENTION 2000 SECONDS, GRACE PERIOD 10 SECONDS)";
    let size = Size::thousands(1200, 600);
    vec![
        grouping("hot-key", "k", TUMBLING, size, |data, size, send| {
            let half_on_one = |data: &mut Data| data.key(WINDOWED_KEYS) * data.rng.u64(..2);
            windowed(data, size, send, 10_000, half_on_one)
        }),
        // Its warm-up fills the retention, which is a hundred times `tumbling`'s.
        grouping("retained", "k", retained, Size::thousands(20_000, 600), tumbling),
    ]
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub events: u64,
    pub total: i64,
    pub largest: i64,
}

impl Totals {
    pub fn add(&mut self, event: &Event) {
        self.events += 1;
        self.total += event.amount;
        self.largest = self.largest.max(event.amount);
    }

    /// The sink's key, which ends in these bounds of a window, and its value.
    fn row(&self, key: u64, bounds: &[i64]) -> (Vec<u8>, String) {
        let Self { events, total, largest } = self;
        let key = name(key).into_bytes().into_iter();
        (
            key.chain(bounds.iter().flat_map(|bound| bound.to_be_bytes())).collect(),
            format!(r#"{{"EVENTS":{events},"TOTAL":{total},"LARGEST":{largest}}}"#),
        )
    }
}

fn unwindowed(
    data: &mut Data,
    size: Size,
    send: Send<'_>,
    by: fn(u64, &Event) -> u64,
) -> Result<Answer> {
    let mut groups = HashMap::<_, Totals>::new();
    for n in 0..size.total() {
        let (key, event) = (data.key(size.keys), data.event(n, START + n as i64));
        send(Side::Left, data.record(key, &event))?;
        groups.entry(by(key, &event)).or_default().add(&event);
    }
    Ok(groups.iter().map(|(&key, totals)| totals.row(key, &[])).collect())
}

fn tumbling(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    windowed(data, size, send, 10_000, |data| data.key(WINDOWED_KEYS))
}

/// Windows of `length` start every 10 s. Of 10,000 records a second, 5% are up to 5 s behind.
fn windowed(
    data: &mut Data,
    size: Size,
    send: Send<'_>,
    length: i64,
    choose: fn(&mut Data) -> u64,
) -> Result<Answer> {
    const ADVANCE: i64 = 10_000;
    let mut windows = HashMap::<_, Totals>::new();
    for n in 0..size.total() {
        let delay = if data.rng.u8(..20) == 0 { data.rng.i64(0..5000) } else { 0 };
        let (key, event) = (choose(data), data.event(n, START + n as i64 / 10 - delay));
        send(Side::Left, data.record(key, &event))?;
        for back in 0..length / ADVANCE {
            windows
                .entry((key, (event.created / ADVANCE - back) * ADVANCE))
                .or_default()
                .add(&event);
        }
    }
    close(Side::Left, START + size.total() as i64, data, send)?;
    Ok(windows.iter().map(|(&(key, start), totals)| totals.row(key, &[start])).collect())
}

/// 1,000 records a second, in order, so that a key's next record often comes after the gap.
fn sessions(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let mut sessions = HashMap::<_, Vec<(i64, i64, Totals)>>::new();
    for n in 0..size.total() {
        let (key, event) = (data.key(5 * WINDOWED_KEYS), data.event(n, START + n as i64));
        send(Side::Left, data.record(key, &event))?;
        let of_key = sessions.entry(key).or_default();
        let open = of_key.pop_if(|(_, end, _)| event.created - *end <= 30_000);
        let (start, _, mut totals) = open.unwrap_or((event.created, 0, Totals::default()));
        totals.add(&event);
        of_key.push((start, event.created, totals));
    }
    close(Side::Left, START + size.total() as i64, data, send)?;
    let rows = sessions.iter().flat_map(|(&key, of_key)| {
        of_key.iter().map(move |(start, end, totals)| totals.row(key, &[*end, *start]))
    });
    Ok(rows.collect())
}

/// The warm-up gives each key 1 KiB that does not compress. Then keys are replaced at random.
fn large_state(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let text = data.letters(16 << 20);
    let mut latest = vec![0; size.warm_up as usize];
    for n in 0..size.total() {
        let key = if n < size.warm_up { n } else { data.rng.u64(..size.warm_up) };
        let from = data.rng.usize(..text.len() - 1024);
        let note = text[from..][..1024].to_owned();
        let event = Event { note, ..data.event(n, START + n as i64) };
        send(Side::Left, data.record(key, &event))?;
        latest[key as usize] = from;
    }
    let row = |(from, key)| (name(key), format!(r#"{{"TEASER":"{}"}}"#, &text[from..from + 8]));
    Ok(latest.into_iter().zip(0..).map(row).collect())
}
