//! Reads random keys without pause, on HTTP/1.1 connections that stay open, and checks each answer.
//!
//! It shares the machine with the engine, so it speaks to sockets itself and does little else.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use httparse::{EMPTY_HEADER, Response, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use weir_tests::{PATIENCE, TOKEN};

use super::input::Input;
use crate::Options;
use crate::data::name;
use crate::workloads::Totals;

pub struct Route {
    pub name: &'static str,
    pub style: Style,
    pub address: String,
    /// Every process that has a part in an answer.
    pub pids: Vec<u32>,
}

#[derive(Clone, Copy)]
pub enum Style {
    /// The key is in the path, and the answer is an object.
    Path,
    /// ksqlDB's `/query-stream`.
    Sql,
}

/// How long each answer took, shortest first.
pub fn read(
    route: &Route,
    input: &Input,
    span: Duration,
    options: &Options,
) -> Result<Vec<Duration>> {
    // A reading that repeated the keys of the one before would find them in caches.
    let (end, mut seeds) = (Instant::now() + span, input.fork_random());
    let all = (0..options.connections).map(|_| read_until(end, route, input, seeds.fork()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let all = async { tokio::time::timeout(span + PATIENCE, try_join_all(all)).await };
    let mut timings = runtime.block_on(all)?.context(route.name)?.concat();
    timings.sort_unstable();
    Ok(timings)
}

async fn read_until(
    end: Instant,
    route: &Route,
    input: &Input,
    mut random: fastrand::Rng,
) -> Result<Vec<Duration>> {
    let mut stream = TcpStream::connect(&route.address).await?;
    stream.set_nodelay(true)?;
    let (mut timings, mut bytes) = (Vec::new(), Vec::with_capacity(1024));
    loop {
        let key = random.u64(..input.keys);
        route.style.request(&name(key), &mut bytes)?;
        let started = Instant::now();
        stream.write_all(&bytes).await?;
        let body = response(&mut stream, &mut bytes).await?;
        timings.push(started.elapsed());
        let checked = route.style.check(key, body, input);
        checked.with_context(|| format!("the answer for {} is {body}", name(key)))?;
        if started > end {
            return Ok(timings);
        }
    }
}

/// The body of the next response.
async fn response<'a>(stream: &mut TcpStream, bytes: &'a mut Vec<u8>) -> Result<&'a str> {
    bytes.clear();
    let start = loop {
        ensure!(stream.read_buf(bytes).await? > 0, "the server closed the connection");
        let mut headers = [EMPTY_HEADER; 8];
        let mut head = Response::new(&mut headers);
        let Status::Complete(start) = head.parse(bytes)? else { continue };
        let length = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
        let length: usize = str::from_utf8(length.context("no length is given")?.value)?.parse()?;
        if bytes.len() >= start + length {
            break start;
        }
    };
    Ok(str::from_utf8(&bytes[start..])?)
}

impl Style {
    fn request(self, key: &str, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        let headers = format_args!("HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {TOKEN}\r\n");
        Ok(match self {
            Self::Path => write!(out, "GET /v1/tables/RESULTS/rows/{key} {headers}\r\n"),
            Self::Sql => {
                let body = format!(r#"{{"sql":"SELECT * FROM results WHERE k = '{key}';"}}"#);
                let length = body.len();
                write!(out, "POST /query-stream {headers}Content-Length: {length}\r\n\r\n{body}")
            }
        }?)
    }

    /// The answer says how many records it has counted, and must be the key's row after those.
    pub fn check(self, key: u64, body: &str, input: &Input) -> Result<()> {
        let row = body.lines().next_back().unwrap_or_default();
        let count = row.split(',').nth(1).and_then(|field| field.rsplit(':').next()?.parse().ok());
        let Totals { events, total, largest } = input.row(key, count.context("it is no row")?)?;
        let key = name(key);
        let expected = match self {
            Self::Path => {
                format!(r#"{{"K":"{key}","EVENTS":{events},"TOTAL":{total},"LARGEST":{largest}}}"#)
            }
            Self::Sql => format!(r#"["{key}",{events},{total},{largest}]"#),
        };
        ensure!(row == expected, "it should be {expected}");
        Ok(())
    }
}
