//! Workloads that keep no state.

use anyhow::Result;
use jiff::Timestamp;
use weir_tests::Record;

use super::{Send, Side, Size, Workload, declare, stream};
use crate::answer::{Answer, Sink};
use crate::data::{COLUMNS, Data, Event, START, name};

const KEYS: u64 = 100_000;

const PROJECTION: &str = "SELECT k, id, UCASE(email) AS email, CONCAT(product, '/', status) AS label, \
    SUBSTRING(note, 1, 8) AS teaser, \
    FORMAT_TIMESTAMP(FROM_UNIXTIME(created), 'yyyy-MM-dd HH:mm:ss') AS created FROM l";

/// The schema of the `avro` workload's input, and its id.
pub const AVRO_SCHEMA: (u32, &str) = (
    1,
    r#"{"type":"record","name":"Event","fields":[{"name":"id","type":"long"},
    {"name":"product","type":"string"},{"name":"amount","type":"long"},
    {"name":"status","type":"string"},{"name":"email","type":"string"},
    {"name":"note","type":"string"},{"name":"created","type":"long"}]}"#,
);

/// With `id`, `customer` and `payment` and what they hold, a wide record has 50 fields.
const FILLERS: usize = 41;

pub fn project() -> Workload {
    Workload {
        name: "project",
        sources: stream(Side::Left),
        select: PROJECTION.into(),
        sink: Sink::Stream,
        size: Size::thousands(2000, 1000),
        generate: projections,
    }
}

pub fn workloads() -> Vec<Workload> {
    let fillers: String = (0..FILLERS).map(|n| format!(", attribute_{n} STRING")).collect();
    let wide_columns = format!(
        "KEY, id BIGINT, customer STRUCT<name STRING, address STRUCT<street STRING, city STRING>>, \
         payment STRUCT<method STRING, amount BIGINT>{fillers}"
    );
    vec![
        Workload {
            name: "filter",
            sources: stream(Side::Left),
            select: "SELECT * FROM l WHERE amount < 1000".into(),
            sink: Sink::Stream,
            size: Size::thousands(3000, 2000),
            generate: filter,
        },
        project(),
        Workload {
            name: "wide",
            sources: declare("STREAM", Side::Left, &wide_columns, "JSON"),
            select:
                "SELECT k, id, customer->address->city AS city, payment->amount AS amount FROM l"
                    .into(),
            sink: Sink::Stream,
            size: Size::thousands(600, 300),
            generate: wide,
        },
        Workload {
            name: "avro",
            sources: declare("STREAM", Side::Left, &format!("KEY, {COLUMNS}"), "AVRO"),
            select: PROJECTION.into(),
            sink: Sink::FramedStream,
            size: Size::thousands(2000, 1000),
            generate: avro,
        },
    ]
}

fn next(data: &mut Data, n: u64) -> (u64, Event) {
    (data.key(KEYS), data.event(n, START + n as i64))
}

fn filter(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let mut answer = Answer::default();
    for n in 0..size.total() {
        let (key, event) = next(data, n);
        send(Side::Left, data.record(key, &event))?;
        let Event { id, product, amount, status, email, note, created } = event;
        if amount < 1000 {
            let product = name(product);
            let row = format!(
                r#"{{"ID":{id},"PRODUCT":"{product}","AMOUNT":{amount},"STATUS":"{status}","EMAIL":"{email}","NOTE":"{note}","CREATED":{created}}}"#
            );
            answer.add(name(key), row);
        }
    }
    Ok(answer)
}

/// The columns of [`PROJECTION`] that follow `id`.
fn projected(event: &Event) -> Result<[String; 4]> {
    Ok([
        event.email.to_ascii_uppercase(),
        format!("{}/{}", name(event.product), event.status),
        event.note[..8].to_owned(),
        Timestamp::from_millisecond(event.created)?.strftime("%F %T").to_string(),
    ])
}

fn projections(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let mut answer = Answer::default();
    for n in 0..size.total() {
        let (key, event) = next(data, n);
        send(Side::Left, data.record(key, &event))?;
        let [email, label, teaser, created] = projected(&event)?;
        let row = format!(
            r#"{{"ID":{n},"EMAIL":"{email}","LABEL":"{label}","TEASER":"{teaser}","CREATED":"{created}"}}"#
        );
        answer.add(name(key), row);
    }
    Ok(answer)
}

fn wide(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let words: Vec<_> = (0..1000).map(|n| data.letters(16 + n % 28)).collect();
    let names: Vec<_> = (0..FILLERS).map(|n| format!(r#""attribute_{n}":""#)).collect();
    let mut order: Vec<_> = (0..FILLERS + 3).collect();
    data.rng.shuffle(&mut order);
    let mut answer = Answer::default();
    for n in 0..size.total() {
        let (key, Event { amount, status, email, note: city, created, .. }) = next(data, n);
        let mut json = String::with_capacity(2400);
        for &field in &order {
            let word = &words[data.rng.usize(..words.len())];
            json.push(if json.is_empty() { '{' } else { ',' });
            match field.checked_sub(FILLERS) {
                None => json.extend([&names[field], word, "\""]),
                Some(0) => json += &format!(r#""id":{n}"#),
                Some(1) => {
                    json += &format!(r#""payment":{{"method":"{status}","amount":{amount}}}"#)
                }
                Some(_) => {
                    json += &format!(
                        r#""customer":{{"name":"{email}","address":{{"street":"{word}","city":"{city}"}}}}"#
                    );
                }
            }
        }
        send(Side::Left, Record::new(name(key), json + "}").at(created))?;
        answer.add(name(key), format!(r#"{{"ID":{n},"CITY":"{city}","AMOUNT":{amount}}}"#));
    }
    Ok(answer)
}

fn avro(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    /// The second branch of each of the result's unions with null.
    const PRESENT: i64 = 1;
    let mut answer = Answer::default();
    for n in 0..size.total() {
        let (key, event) = next(data, n);
        let input = Avro([&[0], &AVRO_SCHEMA.0.to_be_bytes()[..]].concat())
            .long(n as i64)
            .text(&name(event.product))
            .long(event.amount)
            .text(event.status)
            .text(&event.email)
            .text(&event.note)
            .long(event.created);
        send(Side::Left, Record::new(name(key), input.0).at(event.created))?;
        let id = Avro(Vec::new()).long(PRESENT).long(n as i64);
        let row = projected(&event)?.iter().fold(id, |row, text| row.long(PRESENT).text(text));
        answer.add(name(key), row.0);
    }
    Ok(answer)
}

/// Avro's binary encoding.
struct Avro(Vec<u8>);

impl Avro {
    fn long(mut self, number: i64) -> Self {
        let mut rest = (number << 1 ^ number >> 63) as u64;
        while rest > 0x7f {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
        self
    }

    fn text(self, text: &str) -> Self {
        let mut avro = self.long(text.len() as i64);
        avro.0.extend(text.as_bytes());
        avro
    }
}
