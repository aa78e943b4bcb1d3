//! A writer and its reader change their columns, in any order and at any pace.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use weir_runtime::*;

use crate::world::World;

const SOURCES: &str = "
    CREATE STREAM s (k STRING KEY, n INT) WITH (kafka_topic='s', value_format='JSON');
    CREATE TABLE t (k STRING PRIMARY KEY, n INT) WITH (kafka_topic='t', value_format='JSON');";
const STREAM: &str = "STREAM mid AS SELECT k, n AS old FROM s";
const TABLE: &str = "TABLE mid AS SELECT k, n AS old FROM t";
const COPY: &str = "STREAM out AS SELECT k, old AS n FROM mid";
const TOTALS: &str = "TABLE out AS SELECT k, SUM(old) AS n FROM mid GROUP BY k";
const LOOKUP: &str = "STREAM out AS SELECT s.k, mid.old AS n FROM s JOIN mid ON s.k = mid.k";

/// Queries of which each reads the one before. The last writes `OUT`.
struct Chain {
    world: World,
    requests: Vec<Request>,
    running: Vec<Deployment>,
    runners: Vec<Runner>,
    sent: i64,
}

fn requests(queries: &[impl AsRef<str>]) -> Vec<Request> {
    let mut sql = SOURCES.to_owned();
    let request = |query: &_| {
        sql += &format!("CREATE {};", AsRef::<str>::as_ref(query));
        Request { origin: sql.clone(), ..World::request(&sql) }
    };
    queries.iter().map(request).collect()
}

fn renamed(queries: &[&str]) -> Vec<Request> {
    requests(&Vec::from_iter(queries.iter().map(|it| it.replace("old", "new"))))
}

impl Chain {
    fn new(queries: &[&str]) -> Self {
        let world = World::with_topics(&[("s", 3), ("t", 3)]);
        let mut chain = Self { world, requests: vec![], running: vec![], runners: vec![], sent: 0 };
        requests(queries).into_iter().for_each(|request| chain.add(request).unwrap());
        chain
    }

    fn add(&mut self, mut request: Request) -> Result<(), Refusal> {
        request.follow(&self.running);
        let deployment = deploy(&self.world.log, &request)?;
        let services = self.world.services(Arc::default());
        self.runners.push(Runner::new(Arc::new(deployment.clone()), Ordinal(0), services));
        self.running.push(deployment);
        self.requests.push(request);
        Ok(())
    }

    /// The next number goes to both sources, under one of five keys, with itself as its time.
    fn send(&mut self) {
        self.sent += 1;
        for topic in ["t", "s"] {
            self.world.send(
                topic,
                &format!("k{}", self.sent % 5),
                json!({"n": self.sent}),
                self.sent,
            );
        }
    }

    fn deploy(&mut self, query: usize) -> Result<Option<Transition>, Refusal> {
        self.requests[query].follow(&self.running);
        self.running[query] = deploy(&self.world.log, &self.requests[query])?;
        Ok(self.running[query].transition())
    }

    fn work(&mut self, query: usize) {
        assert_eq!(self.world.settle_runner(&mut self.runners[query]), Activity::Running);
    }

    fn settle(&mut self) {
        for _ in 0..30 {
            for query in 0..self.running.len() {
                self.deploy(query).unwrap();
                self.work(query);
            }
        }
        for (running, request) in self.running.iter().zip(&self.requests) {
            assert_eq!((running.transition(), &running.origin), (None, &request.origin));
        }
    }

    /// Under load, each query is edited, deployed and run at moments of its own.
    fn shuffle(&mut self, seed: u64, edited: &[Request]) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let pace = Vec::from_iter(edited.iter().map(|_| dice.u8(1..8)));
        for _ in 0..120 {
            let query = dice.usize(..edited.len());
            match dice.u8(..16) {
                0 => self.requests[query] = edited[query].clone(),
                1..4 => self.send(),
                4..9 => _ = self.deploy(query).unwrap(),
                n if n - 9 < pace[query] => self.work(query),
                _ => {}
            }
        }
        self.requests = edited.to_vec();
        self.send();
        self.settle();
    }

    fn has_each_number_once(&self) -> bool {
        self.world.column("OUT").into_iter().eq(1..=self.sent)
    }

    /// Gives the message of the reader's incident, once its old plan has run on past it.
    fn stalls(&mut self, edited: &Request) -> String {
        let before = std::mem::replace(&mut self.requests[1], edited.clone());
        let Err(Refusal::Incident(incident)) = self.deploy(1) else { panic!("it went on") };
        assert_eq!(incident.kind, IncidentKind::ColumnsChanged);
        self.requests[1] = before;
        self.send();
        self.settle();
        assert_eq!(self.world.column("OUT").len() as i64, self.sent);
        incident.message
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..25
}

#[test]
fn no_row_of_a_stream_meets_a_plan_that_cannot_read_it() {
    let positional = "STREAM mid WITH (value_format='DELIMITED') AS SELECT k, n AS old FROM s";
    let as_json = COPY.replace("out AS", "out WITH (value_format='JSON') AS");
    let chain = [
        STREAM,
        "STREAM far AS SELECT k, old FROM mid PARTITION BY k",
        "STREAM out AS SELECT k, old AS n FROM far",
    ];
    let added = [&STREAM.replace("old", "old, n AS new"), &COPY.replace("old", "new")];
    let shifted = [&positional.replace("k, ", "k, -n AS first, "), &as_json];
    for (name, before, after) in [
        ("a rename", &[STREAM, COPY][..], renamed(&[STREAM, COPY])),
        ("a rename all the way down", &chain, renamed(&chain)),
        ("a new column", &[STREAM, COPY], requests(&added)),
        ("a shifted column", &[positional, &as_json], requests(&shifted)),
    ] {
        for seed in seeds() {
            let mut chain = Chain::new(before);
            chain.shuffle(seed, &after);
            assert!(chain.has_each_number_once(), "{name}, seed {seed}");
            chain.shuffle(seed + 1, &requests(before));
            assert!(chain.has_each_number_once(), "{name} reverted, seed {seed}");
        }
    }
}

#[test]
fn a_column_whose_type_changes_is_handed_over_at_the_same_offsets() {
    let text = [&STREAM.replace("n AS", "'#' + CAST(n AS STRING) AS")[..], COPY];
    let reader = COPY.replace("old", "CAST(SUBSTRING(old, 2) AS INT)");
    let mut edited = requests(&[text[0], &reader]);
    edited[0].state_version = 2;
    for seed in seeds() {
        let mut chain = Chain::new(&[STREAM, COPY]);
        chain.shuffle(seed, &edited);
        assert!(chain.has_each_number_once(), "seed {seed}");
    }
}

#[test]
fn the_reader_of_a_table_never_shows_a_row_without_its_column() {
    let reader = "TABLE out AS SELECT k, old AS n FROM mid";
    let latest = "TABLE mid AS SELECT k, MAX(n) AS old FROM s GROUP BY k";
    let added = [&TABLE.replace("old", "old, n AS new"), &reader.replace("old", "new")];
    for (name, writer, after) in [
        ("rebuilt", TABLE, renamed(&[TABLE, reader])),
        ("corrected", latest, renamed(&[latest, reader])),
        ("a new column", TABLE, requests(&added)),
    ] {
        for seed in seeds() {
            let mut chain = Chain::new(&[writer, reader]);
            (0..5).for_each(|_| chain.send());
            chain.shuffle(seed, &after);
            let mut rows = BTreeMap::new();
            for record in chain.world.log.records("OUT") {
                let row: Json = serde_json::from_slice(&record.value.expect(name)).unwrap();
                rows.insert(record.key, row["N"].as_i64().expect(name));
            }
            let mut rows = Vec::from_iter(rows.into_values());
            rows.sort();
            assert_eq!(rows, Vec::from_iter(chain.sent - 4..=chain.sent), "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_lagging_stream_looks_up_the_tables_older_rows_with_the_older_plan() {
    let mut chain = Chain::new(&[TABLE, LOOKUP]);
    chain.settle();
    for _ in 0..12 {
        chain.send();
        chain.work(0);
    }
    chain.requests =
        requests(&[TABLE.replace("old", "old, n AS new"), LOOKUP.replace("old", "new")]);
    while chain.deploy(0).unwrap().is_some() {
        chain.work(0);
    }
    assert_eq!(chain.deploy(1), Ok(Some(Transition::Following)));
    chain.settle();
    assert!(chain.has_each_number_once());
}

#[test]
fn what_no_order_can_make_right_stalls_before_anything_stops() {
    let mut totals = Chain::new(&[STREAM, TOTALS]);
    let rebuilt = Request { state_version: 2, ..renamed(&[STREAM, TOTALS]).remove(1) };
    assert!(totals.stalls(&rebuilt).contains("a rebuild reads them again"));
    let mut lookup = Chain::new(&[TABLE, LOOKUP]);
    assert!(lookup.stalls(&renamed(&[TABLE, LOOKUP])[1]).contains("is looked up"));

    let mut shared = Chain::new(&[STREAM, COPY]);
    let mut other = requests(&[format!("{STREAM} WHERE n < 0")]).remove(0);
    (other.query, other.start) = (QueryId::new("", "test", "other"), Some(Start::Latest));
    shared.add(other).unwrap();
    assert!(shared.stalls(&renamed(&[STREAM, COPY])[1]).contains("several writers"));
}

#[test]
fn a_rebuild_reads_a_new_column_unasked_only_once_the_rows_without_it_have_no_bearing() {
    let edited = requests(&[STREAM.replace("old", "old, n AS new"), TOTALS.replace("old", "new")]);
    let rebuilt = Request { state_version: 2, ..edited[1].clone() };
    for has_old_rows in [true, false] {
        let mut chain = Chain::new(&[STREAM, TOTALS]);
        has_old_rows.then(|| (chain.send(), chain.settle()));
        chain.requests[0] = edited[0].clone();
        chain.settle();
        has_old_rows.then(|| chain.stalls(&rebuilt));
        chain.requests[1] = rebuilt.clone();
        if let Err(Refusal::Incident(incident)) = chain.deploy(1) {
            assert!(has_old_rows);
            chain.requests[1].accepted.insert(incident.name);
        }
        chain.settle();
    }
}

#[test]
fn a_new_query_takes_an_added_column_as_null_in_older_rows_and_not_a_renamed_one() {
    for (columns, is_refused) in [("old, n AS new", false), ("new", true)] {
        let mut chain = Chain::new(&[STREAM]);
        chain.send();
        chain.settle();
        let edited = requests(&[STREAM.replace("old", columns), COPY.replace("old", "new")]);
        chain.requests[0] = edited[0].clone();
        chain.settle();
        assert_eq!(chain.add(edited[1].clone()).is_err(), is_refused);
        if is_refused {
            chain.add(Request { start: Some(Start::Latest), ..edited[1].clone() }).unwrap();
        }
    }
}

fn kind(outcome: Result<impl Sized, Refusal>) -> Option<IncidentKind> {
    if let Err(Refusal::Incident(incident)) = outcome { Some(incident.kind) } else { None }
}

#[test]
fn a_new_query_is_refused_the_old_columns_of_closed_windows_and_of_rows_that_it_looks_up() {
    let windows =
        "TABLE mid AS SELECT k, MAX(n) AS old FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k";
    let table = "TABLE out AS SELECT k, old AS n FROM mid";
    for (writer, reader, is_refused) in
        [(windows, table, true), (TABLE, LOOKUP, true), (TABLE, table, false)]
    {
        let (mut chain, edited) = (Chain::new(&[writer]), renamed(&[writer, reader]));
        (0..10).for_each(|_| chain.send());
        chain.settle();
        chain.requests[0] = edited[0].clone();
        chain.settle();
        let expected = is_refused.then_some(IncidentKind::ColumnsChanged);
        assert_eq!(kind(chain.add(edited[1].clone())), expected, "{reader}");
    }
}

#[test]
fn a_reader_that_was_away_is_refused_the_columns_that_came_and_went() {
    let mut chain = Chain::new(&[STREAM, COPY]);
    chain.settle();
    let reader = chain.requests.remove(1);
    (chain.running.pop(), chain.runners.pop()).1.unwrap().close();
    for edited in [renamed(&[STREAM]), requests(&[STREAM])] {
        chain.requests = edited;
        chain.settle();
        chain.send();
        chain.work(0);
    }
    assert_eq!(kind(chain.add(reader)), Some(IncidentKind::ColumnsChanged));
}

#[test]
fn a_later_rebuild_is_refused_the_older_layout_of_a_format_without_names() {
    let writer = "STREAM mid WITH (value_format='DELIMITED') AS SELECT k, n AS old FROM s";
    let mut chain = Chain::new(&[writer, TOTALS]);
    chain.send();
    chain.settle();
    chain.requests = requests(&[&writer.replace("k, ", "k, -n AS first, "), TOTALS]);
    chain.settle();
    chain.requests[1].state_version = 2;
    assert_eq!(kind(chain.deploy(1)), Some(IncidentKind::ColumnsChanged));
}

#[test]
fn a_reader_that_has_a_total_of_a_dropped_column_needs_a_rebuild() {
    let both = [STREAM.replace("old", "old, n AS more"), TOTALS.replace("k, ", "k, SUM(more), ")];
    let mut chain = Chain::new(&[&both[0], &both[1]]);
    chain.requests = requests(&[STREAM, TOTALS]);
    assert!(matches!(chain.deploy(1), Err(Refusal::NeedsRebuild(_))));
    chain.requests[1].state_version = 2;
    chain.settle();
}

#[test]
fn a_reader_whose_writer_is_gone_for_good_asks_before_it_goes_on() {
    let mut chain = Chain::new(&[STREAM, COPY]);
    chain.requests = renamed(&[STREAM, COPY]);
    assert!([0, 1].iter().all(|&query| chain.deploy(query).unwrap().is_some()));
    let request = &mut chain.requests[1];
    request.shapes.clear();
    assert!(deploy(&chain.world.log, request).unwrap().is_held());
    request.upstreams.clear();
    assert_eq!(kind(deploy(&chain.world.log, request)), Some(IncidentKind::ColumnsChanged));
}

#[test]
fn a_reader_promises_no_plan_that_would_be_refused_once_its_writer_has_changed() {
    let mut chain = Chain::new(&[STREAM, COPY]);
    chain.world.create("wide", 7);
    let joined = "TABLE u (k STRING PRIMARY KEY, m INT) WITH (kafka_topic='wide', value_format='JSON'); \
        CREATE STREAM out AS SELECT mid.k AS k, new AS n FROM mid JOIN u ON mid.k = u.k";
    let edited = requests(&[&STREAM.replace("old", "new"), joined]).remove(1);
    chain.requests[1] = Request { state_version: 2, ..edited };
    assert!(matches!(chain.deploy(1), Err(Refusal::NotCoPartitioned(_))));
}

#[test]
fn a_reader_goes_on_when_its_writer_withdraws() {
    let mut chain = Chain::new(&[STREAM, COPY]);
    let before = std::mem::replace(&mut chain.requests, renamed(&[STREAM, COPY]));
    chain.deploy(0).unwrap();
    chain.deploy(1).unwrap();
    assert!(chain.running[1].is_held());
    chain.requests[0] = before[0].clone();
    chain.send();
    for query in [0, 1] {
        chain.deploy(query).unwrap();
        chain.work(query);
    }
    assert!(chain.has_each_number_once());
}
