//! Pull queries that read a whole table, small and large, while records arrive.

use std::io::{BufRead, BufReader};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::client::Style;
use super::input::Input;
use super::{Contender, trial, weir};
use crate::data::name;
use crate::{Options, usage};

const SIZES: [u64; 2] = [10_000, 1_000_000];
const HEADING: &str = "\
Pull queries that read every row, during ingest.

| query      |      rows | seconds | sidecar's peak MiB | worker's peak MiB |
| ---------- | --------: | ------: | -----------------: | ----------------: |";

/// Each check is given the lines of the result's rows.
type Check = fn(&mut dyn Iterator<Item = String>, &Input) -> Result<()>;

const QUERIES: [(&str, &str, Check); 5] = [
    ("one key", "SELECT k FROM results WHERE k = 'key-0';", |rows, _| {
        are(rows, [r#"["key-0"]"#.to_owned()])
    }),
    ("scan", "SELECT * FROM results;", has_each_row_once),
    ("COUNT", "SELECT COUNT(*) FROM results WHERE total >= 0;", |rows, input| {
        are(rows, [format!("[{}]", input.keys)])
    }),
    (
        "GROUP BY",
        "SELECT SUBSTRING(k, -1) AS digit, COUNT(*) FROM results GROUP BY SUBSTRING(k, -1);",
        |rows, input| {
            let count = |digit| (input.keys + 9 - digit) / 10;
            are(rows, (0..10).map(|digit| format!(r#"["{digit}",{}]"#, count(digit))))
        },
    ),
    ("ORDER BY", "SELECT k FROM results ORDER BY LEN(k) DESC, k DESC LIMIT 100;", |rows, input| {
        are(rows, (0..input.keys).rev().take(100).map(|key| format!(r#"["{}"]"#, name(key))))
    }),
];

pub fn measure(options: &Options) -> Result<Vec<f64>> {
    println!("{HEADING}");
    SIZES.iter().try_for_each(|&keys| trial(weir, &Input::new(keys, options), options, run))?;
    println!();
    Ok(Vec::new())
}

fn run(contender: &Contender, input: &Input, _: &Options) -> Result<()> {
    let sidecar = &contender.servers[0];
    for (name, sql, check) in QUERIES {
        let started = Instant::now();
        let response = sidecar.sql("/query-stream", sql)?.error_for_status()?;
        let mut rows = BufReader::new(response).lines().map_while(Result::ok).skip(1);
        check(&mut rows, input).context(name)?;
        println!(
            "| {name:<10} | {:>9} | {:>7.3} | {:>18.0} | {:>17.0} |",
            input.keys,
            started.elapsed().as_secs_f64(),
            usage::peak_memory(sidecar.process.id())?,
            usage::peak_memory(contender.engine.pid)?,
        );
    }
    Ok(())
}

fn are(
    rows: &mut dyn Iterator<Item = String>,
    expected: impl IntoIterator<Item = String>,
) -> Result<()> {
    let (rows, expected) = (Vec::from_iter(rows), Vec::from_iter(expected));
    ensure!(rows == expected, "it gave {rows:?}, and the answer is {expected:?}");
    Ok(())
}

fn has_each_row_once(rows: &mut dyn Iterator<Item = String>, input: &Input) -> Result<()> {
    let mut counts = vec![0u32; input.keys as usize];
    for row in rows {
        let key = row.split(['-', '"']).nth(2).and_then(|number| number.parse::<usize>().ok());
        let key = key.filter(|&key| key < counts.len()).with_context(|| row.clone())?;
        Style::Sql.check(key as u64, &row, input).context(row)?;
        counts[key] += 1;
    }
    ensure!(counts.iter().all(|&count| count == 1), "a row is missing or repeated");
    Ok(())
}
