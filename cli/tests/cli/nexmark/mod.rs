//! Runs the Nexmark example on generated events, against answers that are worked out without Weir.
//!
//! `WEIR_NEXMARK_EVENTS` sets how many events there are.

mod answers;
mod site;

use std::collections::BTreeMap;
use std::{env, fs};

use fastrand::Rng;
use serde::Serialize;
use serde_json::{Value, json};

use self::answers::{Answer, groups};
use self::site::Site;
use crate::program::{Folder, repository};

fn lines(rows: &[impl Serialize]) -> String {
    rows.iter().map(|row| format!("{}\n", json!(row))).collect()
}

/// Every row that the queries write, with the query's name.
fn run(site: &Site) -> Vec<Value> {
    let resources = fs::read_to_string(repository().join("examples/nexmark/resources.yaml"));
    let folder = Folder::with(&[("resources.yaml", &resources.unwrap())]);
    let topics = [
        ("person", lines(&site.people)),
        ("auction", lines(&site.auctions)),
        ("bid", lines(&site.bids)),
        ("side_input", lines(&site.labels)),
    ];
    let mut arguments = "run -f resources.yaml --exit --output json".to_owned();
    for (topic, rows) in topics {
        folder.write(&format!("{topic}.jsonl"), rows);
        arguments += &format!(" --input {topic}={topic}.jsonl");
    }
    folder.weir(&arguments).expect(0, "0 dead letters, 0 expression errors").json()
}

/// All the rows of a stream, or the last of each of a table's keys, in the form of an answer's.
fn result(written: &[Value], query: &str, key: &[&str]) -> Vec<Value> {
    let mut rows = BTreeMap::new();
    for (n, line) in written.iter().enumerate().filter(|(_, line)| line["name"] == query) {
        let row = line["row"].as_object().unwrap();
        let id =
            if key.is_empty() { json!(n) } else { key.iter().map(|it| row[*it].clone()).collect() };
        let columns =
            row.iter().filter(|(name, _)| *name != "ROWTIME").map(|(name, value)| match value {
                Value::String(bound) if name.starts_with("WINDOW") => {
                    json!(bound.parse::<jiff::Timestamp>().unwrap().as_millisecond())
                }
                other => other.clone(),
            });
        rows.insert(id.to_string(), (!row.contains_key("_DELETED")).then(|| columns.collect()));
    }
    rows.into_values().flatten().collect()
}

fn sorted(rows: &[Value]) -> Vec<String> {
    let mut rows: Vec<_> = rows.iter().map(Value::to_string).collect();
    rows.sort();
    rows
}

#[test]
fn each_query_gives_what_plain_loops_do() {
    let events = env::var("WEIR_NEXMARK_EVENTS").map_or(600, |count| count.parse().unwrap());
    let site = Site::generate(events, &mut Rng::with_seed(7));
    let written = run(&site);
    for Answer { query, key, rows } in answers::all(&site) {
        assert!(!rows.is_empty(), "the events give {query} nothing to do");
        assert_eq!(sorted(&result(&written, query, key)), sorted(&rows), "{query}");
    }

    // Which window a bid is in depends on the clock, and each bidder's total does not.
    let windows = result(&written, "Q12", &["BIDDER", "WINDOWSTART"]);
    let totals =
        groups(&windows, |row| row[0].as_i64().unwrap()).into_iter().map(|(bidder, rows)| {
            (bidder, rows.iter().map(|row| row[3].as_u64().unwrap() as usize).sum::<usize>())
        });
    let bids =
        groups(&site.bids, |bid| bid.bidder).into_iter().map(|(bidder, bids)| (bidder, bids.len()));
    assert_eq!(Vec::from_iter(totals), Vec::from_iter(bids));
}
