//! Where going on would lose or repeat data, a query stalls until that one incident is accepted.

use std::sync::Arc;

use serde_json::json;
use weir_runtime::*;
use weir_types::{Partition, Record};

use crate::world::World;

const SOURCE: &str =
    "CREATE STREAM s (k STRING KEY, n INT) WITH (kafka_topic='s', value_format='JSON');";
const COPY: &str = "CREATE STREAM out AS SELECT * FROM s;";
const TOTAL: &str = "CREATE TABLE out AS SELECT k, SUM(n) AS n FROM s GROUP BY k;";

struct Run {
    world: World,
    request: Request,
    store: Arc<MemoryStore>,
}

impl Run {
    /// A query that has read one record, whose `n` is 1.
    fn new(query: &str) -> Self {
        let world = World::with_topics(&[("s", 4)]);
        let run = Self {
            world,
            request: World::request(&format!("{SOURCE} {query}")),
            store: Arc::default(),
        };
        run.send(1);
        assert_eq!(run.go(), None);
        run
    }

    fn send(&self, n: i64) {
        self.world.send("s", "kiln-1", json!({"n": n}), n);
    }

    /// Deploys and runs until there is nothing to do. Gives the incident that stopped it, if any.
    fn go(&self) -> Option<Incident> {
        loop {
            let deployment = match deploy(&self.world.log, &self.request) {
                Err(Refusal::Incident(incident)) => return Some(incident),
                other => Arc::new(other.unwrap()),
            };
            let services = self.world.services(self.store.clone());
            let runner = &mut Runner::new(deployment.clone(), Ordinal(0), services);
            match self.world.settle_runner(runner) {
                Activity::Paused { incident } => return Some(incident),
                Activity::Running if deployment.transition().is_none() => return None,
                other => assert_eq!(other, Activity::Running),
            }
        }
    }

    /// Expects an incident that holds back all output, accepts it, and gives the output after.
    fn accept(&mut self, kind: IncidentKind) -> Vec<i64> {
        let incident = self.go().expect("an incident");
        assert_eq!(incident.kind, kind, "{incident}");
        let before = self.world.column("OUT");
        assert_eq!(self.go(), Some(incident.clone()), "a restart does not get past it");
        assert_eq!(self.world.column("OUT"), before);
        self.request.accepted = [incident.name].into();
        assert_eq!(self.go(), None);
        self.world.column("OUT")
    }
}

#[test]
fn input_that_expired_unread_must_be_accepted_each_time() {
    let mut run = Run::new(COPY);
    for (lost, kept, expected) in [(2, 3, vec![1, 3]), (4, 5, vec![1, 3, 5])] {
        run.send(lost);
        run.world.expire("s");
        run.send(kept);
        assert_eq!(run.accept(IncidentKind::InputExpired), expected);
    }
}

#[test]
fn input_that_expired_after_it_was_read_is_no_incident() {
    let run = Run::new(COPY);
    run.world.expire("s");
    run.send(2);
    assert_eq!((run.go(), run.world.column("OUT")), (None, vec![1, 2]));
}

#[test]
fn a_table_that_went_unread_for_longer_than_its_tombstones_last_must_be_accepted() {
    const DAY: i64 = 86_400_000;
    let world = World::with_topics(&[]);
    let config = vec![("delete.retention.ms", DAY.to_string())];
    let spec = TopicSpec { name: "s".to_owned(), partitions: 1, config, ..TopicSpec::default() };
    world.log.create_topic(&spec).unwrap();
    let table = SOURCE.replace("STREAM", "TABLE").replace("KEY", "PRIMARY KEY");
    let request = World::request(&format!("{table} CREATE TABLE out AS SELECT * FROM s;"));
    let mut run = Run { world, request, store: Arc::default() };
    let send = |run: &Run, n| run.world.send("s", "k", json!({"n": n}), run.world.clock.now().0);
    assert_eq!(run.go(), None);

    run.world.clock.advance(2 * DAY);
    send(&run, 1);
    assert_eq!(run.go(), None, "it was only idle");
    send(&run, 2);
    run.world.clock.advance(2 * DAY);
    assert_eq!(run.accept(IncidentKind::TombstonesExpired), [1, 2]);
}

#[test]
fn a_recreated_source_is_read_from_its_start_once_accepted() {
    let mut run = Run::new(COPY);
    run.world.log.delete_topic("s").unwrap();
    run.world.create("s", 4);
    (2..5).for_each(|n| run.send(n));
    assert_eq!(run.accept(IncidentKind::SourceRecreated), [1, 2, 3, 4]);
}

#[test]
fn added_partitions_are_picked_up_without_state_and_stall_a_keyed_query() {
    let (copy, mut total) = (Run::new(COPY), Run::new(TOTAL));
    for run in [&copy, &total] {
        run.world.log.add_partitions("s", 9).unwrap();
        (0..20).for_each(|n| run.world.send("s", &format!("key-{n}"), json!({"n": 2}), 5));
    }
    assert_eq!((copy.go(), copy.world.column("OUT").len()), (None, 21));
    total.request.co_partitioning = CoPartitioning::Repartition;
    assert_eq!(total.accept(IncidentKind::PartitionsAdded).len(), 21, "no row is written twice");
}

#[test]
fn a_misplaced_record_pauses_the_query_after_committing_what_came_before() {
    let run = Run::new(TOTAL);
    let mut worker = run.world.start(&run.request, &run.store);
    run.world.settle(&mut worker);
    let astray = Partitioner::Crc32.partition(b"kiln-2", 4);
    let neighbour = (0..).map(|n| format!("key-{n}"));
    let neighbour =
        { neighbour }.find(|it| Partitioner::Murmur2.partition(it.as_bytes(), 4) == astray);
    run.world.send("s", &neighbour.unwrap(), json!({"n": 7}), 1);
    run.world.send_by(Partitioner::Crc32, "s", "kiln-2", json!({"n": 9}), 2);

    let Activity::Paused { incident } = run.world.settle(&mut worker) else { panic!("it went on") };
    assert!(
        incident.message.contains("CRC32") && incident.message.contains("murmur2"),
        "{incident}"
    );
    assert_eq!(run.world.column("OUT"), [1, 7]);
}

#[test]
fn a_new_query_does_not_write_to_a_sink_that_has_records_unless_given_a_start() {
    let mut run = Run::new(COPY);
    run.request.query = QueryId::new("", "other", "OUT");
    assert_eq!(run.go().unwrap().kind, IncidentKind::SinkNotEmpty);
    run.request.start = Some(Start::Group("weir.test.OUT".to_owned()));
    run.send(2);
    assert_eq!((run.go(), run.world.column("OUT")), (None, vec![1, 2]));
}

#[test]
fn another_cluster_goes_on_from_the_same_place_once_the_takeover_is_accepted() {
    let mut run = Run::new(TOTAL);
    (run.request.owner, run.store) = ("elsewhere".to_owned(), Arc::default());
    run.send(2);
    assert_eq!(run.accept(IncidentKind::OwnedElsewhere), [1, 3]);
}

#[test]
fn totals_never_restart_from_nothing_unasked_when_an_internal_topic_is_lost() {
    let mut run = Run::new(TOTAL);
    run.world.log.delete_topic("weir.test.OUT.v1.changelog-0").unwrap();
    run.world.create("weir.test.OUT.v1.changelog-0", 4);
    run.send(5);
    assert_eq!(run.accept(IncidentKind::StateLost), [1, 5]);

    run.world.log.delete_topic("weir.test.OUT.progress").unwrap();
    assert_eq!(run.accept(IncidentKind::StateLost), [1, 5, 6]);
}

#[test]
fn a_query_can_stall_on_a_bad_record_in_place_of_a_dead_letter() {
    let mut run = Run::new(COPY);
    run.request.settings.on_bad_record = OnBadRecord::Stall;
    run.world.send("s", "kiln-1", json!({"n": "many"}), 1);
    run.send(2);
    assert_eq!(run.accept(IncidentKind::BadRecord), [1, 2]);
    assert_eq!(run.world.log.records("weir.test.OUT.dead-letters").len(), 1);
}

#[test]
fn a_source_in_the_wrong_format_does_not_look_healthy() {
    let run = Run::new(COPY);
    let mut worker = run.world.start(&run.request, &run.store);
    let garbage = Record { value: Some(b"\0\0\0\0\x07avro"), ..Record::default() };
    (0..5).for_each(|_| drop(run.world.log.append("s", Partition(0), garbage)));
    run.world.settle(&mut worker);

    let status = worker.monitor().status();
    assert!(status.undecodable.unwrap().contains("`s`"));
    assert_eq!(status.totals.dead_letters["decode"], 5);
    let letter = run.world.log.records("weir.test.OUT.dead-letters").pop().unwrap();
    let header =
        |name| letter.headers.iter().find(|it| it.key == name).unwrap().value.clone().unwrap();
    assert_eq!((header("weir.topic"), header("weir.reason")), (b"s".into(), b"decode".into()));
    assert_eq!(letter.value.as_deref(), garbage.value);
}

#[test]
fn a_recreated_progress_topic_does_not_count_the_input_twice() {
    let mut run = Run::new(TOTAL);
    let deployment = deploy(&run.world.log, &run.request).unwrap();
    run.world.log.delete_topic("weir.test.OUT.progress").unwrap();
    run.world.create("weir.test.OUT.progress", 1);
    let activity = run.world.settle(&mut run.world.worker(deployment, 0, &run.store));
    assert!(matches!(activity, Activity::Waiting { .. }), "{activity:?}");
    assert_eq!(run.accept(IncidentKind::StateLost), [1, 1]);
}

#[test]
fn incidents_on_two_inputs_can_be_accepted_one_after_the_other() {
    let world = World::with_topics(&[("s", 1), ("t", 1)]);
    let join =
        "CREATE TABLE t (k STRING PRIMARY KEY, m INT) WITH (kafka_topic='t', value_format='JSON');
        CREATE STREAM out AS SELECT s.k, n FROM s LEFT JOIN t ON s.k = t.k;";
    let mut run =
        Run { world, request: World::request(&format!("{SOURCE} {join}")), store: Arc::default() };
    assert_eq!(run.go(), None);
    for topic in ["s", "t"] {
        run.world.send(topic, "k", json!({}), 1);
        run.world.expire(topic);
    }
    for _ in 0..2 {
        run.request.accepted.insert(run.go().expect("an incident").name);
    }
    assert_eq!(run.go(), None);
}

#[test]
fn a_broadcast_table_past_its_limit_stalls_the_query_before_any_row_is_lost() {
    let world = World::with_topics(&[("s", 1), ("t", 1)]);
    let request = World::request(&format!(
        "{SOURCE} CREATE TABLE t (k STRING PRIMARY KEY, n INT) WITH (kafka_topic='t', value_format='JSON');
         CREATE STREAM out AS SELECT /*+ BROADCAST(t) */ s.k, t.n AS n FROM s JOIN t ON s.k = t.k;"
    ));
    let mut worker = world.start(&request, &Arc::default());
    for n in 0..weir_engine::BROADCAST_ROWS {
        world.send("t", &n.to_string(), json!({"n": n}), 0);
    }
    world.send("t", "7", json!({"n": 70}), 1);
    world.send("s", "7", json!({"n": 0}), 2);
    assert_eq!((world.settle(&mut worker), world.column("OUT")), (Activity::Running, vec![70]));

    world.send("t", "one more", json!({"n": 1}), 3);
    world.send("s", "one more", json!({"n": 0}), 4);
    let Activity::Paused { incident } = world.settle(&mut worker) else { panic!("it goes on") };
    assert_eq!((incident.kind, world.column("OUT")), (IncidentKind::BroadcastTooLarge, vec![70]));
    assert!(incident.message.contains("100000 rows"), "{incident}");
}
