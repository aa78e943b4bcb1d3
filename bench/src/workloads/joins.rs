//! Workloads that join. Each result is the left side's amount with the right side's email.

use std::collections::HashMap;

use anyhow::Result;

use super::{Generate, Send, Side, Size, Workload, close, stream, table};
use crate::answer::{Answer, Sink};
use crate::data::{Data, Event, PRODUCTS, START, name};

type Declare = fn(Side) -> String;

fn join(
    name: &'static str,
    sides: [Declare; 2],
    on: &str,
    sink: Sink,
    size: Size,
    generate: Generate,
) -> Workload {
    let sources = sides[0](Side::Left) + &sides[1](Side::Right);
    let select =
        format!("SELECT l.k AS k, l.amount AS amount, r.email AS email FROM l JOIN r {on}");
    Workload { name, sources, select, sink, size, generate }
}

pub fn workloads() -> Vec<Workload> {
    let (on_key, on_product) = ("ON l.k = r.k", "ON l.product = r.k");
    let within = "WITHIN 10 SECONDS GRACE PERIOD 10 SECONDS ON l.k = r.k";
    let size = Size::thousands;
    vec![
        join("stream-table", [stream, table], on_key, Sink::Stream, size(1250, 300), stream_table),
        join(
            "stream-stream",
            [stream, stream],
            within,
            Sink::Stream,
            size(600, 300),
            stream_stream,
        ),
        join(
            "table-table",
            [table, table],
            on_key,
            Sink::Table,
            size(600, 300),
            |data, size, send| tables(data, size, send, 2, |key, _| key),
        ),
        join(
            "foreign-key",
            [table, table],
            on_product,
            Sink::Table,
            size(250, 100),
            |data, size, send| tables(data, size, send, 5, |_, event| event.product),
        ),
    ]
}

fn row(amount: i64, email: &str) -> String {
    format!(r#"{{"AMOUNT":{amount},"EMAIL":"{email}"}}"#)
}

/// The table is four fifths of the warm-up. Every record of the stream finds a row.
fn stream_table(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let (rows, end) = (size.warm_up * 4 / 5, START + size.total() as i64);
    let (mut emails, mut answer) = (Vec::new(), Answer::default());
    for n in 0..size.total() {
        if n == rows {
            close(Side::Right, end, data, send)?;
        }
        let event = data.event(n, START + n as i64);
        if n < rows {
            send(Side::Right, data.record(n, &event))?;
            emails.push(event.email);
        } else {
            let key = data.key(rows);
            send(Side::Left, data.record(key, &event))?;
            answer.add(name(key), row(event.amount, &emails[key as usize]));
        }
    }
    close(Side::Left, end, data, send)?;
    Ok(answer)
}

/// Each millisecond has a new key on the left, and on the right a key of up to 12 s before.
fn stream_stream(data: &mut Data, size: Size, send: Send<'_>) -> Result<Answer> {
    let (mut amounts, mut answer) = (Vec::new(), Answer::default());
    for n in 0..size.total() {
        let millisecond = n / 2;
        let event = data.event(n, START + millisecond as i64);
        if n % 2 == 0 {
            send(Side::Left, data.record(millisecond, &event))?;
            amounts.push(event.amount);
        } else {
            let key = millisecond.saturating_sub(data.key(12_000));
            send(Side::Right, data.record(key, &event))?;
            if millisecond - key <= 10_000 {
                answer.add(name(key), row(amounts[key as usize], &event.email));
            }
        }
    }
    Ok(answer)
}

/// One record in `share` changes the right table, which a left row refers to `by` a key.
fn tables(
    data: &mut Data,
    size: Size,
    send: Send<'_>,
    share: u64,
    by: fn(u64, &Event) -> u64,
) -> Result<Answer> {
    let (mut left, mut right) = (HashMap::new(), HashMap::new());
    for n in 0..size.total() {
        let (key, event) = (data.key(PRODUCTS), data.event(n, START + n as i64));
        if data.rng.u64(..share) == 0 {
            send(Side::Right, data.record(key, &event))?;
            right.insert(key, event.email);
        } else {
            send(Side::Left, data.record(key, &event))?;
            left.insert(key, (by(key, &event), event.amount));
        }
    }
    let joined = |(key, (refers, amount))| Some((name(key), row(amount, right.get(&refers)?)));
    Ok(left.into_iter().filter_map(joined).collect())
}
