//! Rankings and state with a time to live stay in proportion to the job.

use weir_engine::DeadLetter;

use crate::rig::{HOUR, NOW, Rig, plan};

const EXPIRING: [&str; 3] = [
    "CREATE TABLE r AS SELECT k, v FROM t",
    "CREATE TABLE r AS SELECT k, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) = 1",
    "CREATE STREAM r AS SELECT k, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k) = 1",
];

/// The two stages of a ranking that needs a shuffle.
struct Ranking {
    source: Rig,
    rank: Rig,
}

impl Ranking {
    fn new(select: &str) -> Self {
        let plan = plan(&format!("CREATE TABLE r AS {select}"));
        let mut rank = Rig::stage(plan.clone(), 1, 0);
        rank.cache = 0;
        Self { source: Rig::stage(plan, 0, 0), rank }
    }

    /// Feeds a key, a value and a time for each row.
    fn feed(&mut self, rows: impl IntoIterator<Item = (i64, i64, i64)>) {
        for (key, value, time) in rows {
            self.source.feed(0, &key.to_string(), &format!("g,{value}"), time);
        }
        self.rank.receive(0, &self.source.commit().shuffled);
    }
}

#[test]
fn state_stops_growing_at_its_time_to_live_and_idleness_empties_it() {
    for sql in EXPIRING {
        let mut rig = Rig::new(&format!("{sql} TTL 200 MILLISECONDS"));
        rig.cache = 5_000;
        for n in 0..2_000 {
            rig.feed(0, &n.to_string(), "g,1", n);
            if n % 100 == 99 {
                rig.commit();
            }
        }
        assert!((400..=601).contains(&rig.state.entries.len()), "{sql}");
        assert!(rig.task.memory() <= rig.cache, "{sql}");
        rig.restart();
        rig.advance(Some(NOW));
        let tombstones = if sql.contains("TABLE") { 200 } else { 0 };
        assert_eq!((rig.commit().sink.len(), rig.state.entries.len()), (tombstones, 1), "{sql}");
    }
}

#[test]
fn a_record_from_the_future_expires_nothing() {
    for sql in EXPIRING {
        let mut rig = Rig::new(&format!("{sql} TTL 1 HOUR"));
        rig.feed(0, "now", "g,1", NOW);
        rig.feed(0, "future", "g,2", NOW + 2 * HOUR);
        let written = rig.commit();
        assert_eq!(written.sink, ["now=1"], "{sql}");
        assert_eq!(written.dead_letters, [(DeadLetter::Future, "future=g,2".into())], "{sql}");
    }
}

#[test]
fn a_ranking_of_a_stream_stores_only_its_places() {
    let mut it = Ranking::new("SELECT k FROM a QUALIFY ROW_NUMBER() OVER (ORDER BY v DESC) <= 5");
    it.feed((0..1_000).map(|n| (n, n, n)));
    assert_eq!((it.rank.commit().shuffled.len(), it.rank.state.entries.len()), (5, 5));
}

#[test]
fn a_change_to_a_ranked_table_costs_the_same_however_many_rows_it_has() {
    let costs = [1_000, 10_000].map(|rows| {
        let mut it = Ranking::new("SELECT k FROM t QUALIFY ROW_NUMBER() OVER (ORDER BY v) <= 5");
        it.feed((0..rows).map(|n| (n, n, 0)));
        it.rank.commit();
        it.rank.state.reads.set(0);
        it.feed([(0, 700, 1), (500, -1, 1), (600, 800, 1)]);
        (it.rank.commit().state.len(), it.rank.state.reads.get())
    });
    assert_eq!(costs[0], costs[1]);
}

#[test]
fn the_ranking_of_a_large_window_is_deleted_in_pieces_and_no_runner_up_shows() {
    const KEYS: i64 = 20_000;
    let mut it = Ranking::new(
        "SELECT WINDOWSTART AS opens, k FROM a \
         WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k \
         QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY SUM(v)) = 1 TTL 1 MINUTE",
    );
    it.feed((0..KEYS).map(|n| (n, n, 5)));
    it.rank.commit();
    it.rank.advance(Some(NOW));
    let first = it.rank.commit();
    assert!(matches!(&first.sink[..], [only] if only.ends_with("=null")), "{:?}", first.sink);
    assert!(it.rank.task.is_dirty() && first.state.len() < KEYS as usize);
    while it.rank.task.is_dirty() {
        assert_eq!(it.rank.commit().sink, [""; 0]);
    }
    assert_eq!(it.rank.state.entries.len(), 1);
}
