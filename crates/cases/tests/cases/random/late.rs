//! Random windows whose grace is too short for their input, each with the answer that following
//! the rules one record at a time gives.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Row;
use super::input::Input;
use super::queries::Query;

struct Rules {
    grace: i64,
    /// How much longer than it must a window is retained.
    spare: i64,
    is_final: bool,
}

impl Rules {
    fn random(rng: &mut Rng) -> Self {
        Self { grace: rng.i64(0..4), spare: rng.i64(0..3) * rng.i64(0..200), is_final: rng.bool() }
    }

    /// Counts the records of stream `a` in windows of a `shape` whose size, or gap, is `length`.
    fn query(&self, shape: &str, length: i64, expected: Vec<Row>, late: usize) -> Query {
        let Self { grace, spare, is_final } = *self;
        let emit = if is_final { "FINAL" } else { "CHANGES" };
        let select = format!(
            "SELECT k, COUNT(*) AS n FROM a WINDOW {shape}, RETENTION {} MILLISECONDS, \
             GRACE PERIOD {grace} MILLISECONDS) GROUP BY k EMIT {emit}",
            length + grace + spare
        );
        let query = Query::table(select, expected);
        Query { appends: is_final, is_readable: false, late: Some(late), ..query }
    }
}

pub fn time_windows(rng: &mut Rng, input: &Input) -> Query {
    let (rules, size) = (Rules::random(rng), rng.i64(2..16));
    let advance = rng.i64(1..=size);
    let (mut counts, mut time, mut late) = (BTreeMap::<_, i64>::new(), 0, 0);
    for event in input.of("a") {
        time = event.time.max(time);
        let starts = (0..=event.time).step_by(advance as usize).filter(|at| at + size > event.time);
        let (open, closed): (Vec<_>, Vec<_>) =
            starts.partition(|at| at + size > time - rules.grace);
        open.into_iter().for_each(|at| *counts.entry((event.k, at)).or_default() += 1);
        late += usize::from(!closed.is_empty());
    }
    let rows = counts.into_iter().map(|((k, at), n)| vec![Some(k), Some(at), Some(n)]);
    let shape = format!("HOPPING (SIZE {size} MILLISECONDS, ADVANCE BY {advance} MILLISECONDS");
    rules.query(&shape, size, rows.collect(), late)
}

pub fn sessions(rng: &mut Rng, input: &Input) -> Query {
    let (rules, gap) = (Rules::random(rng), rng.i64(1..16));
    let open_for = gap + rules.grace;
    let kept_for = if rules.is_final { open_for } else { open_for + rules.spare };
    let (mut sessions, mut time, mut late) = (Vec::<[i64; 4]>::new(), 0, 0);
    for event in input.of("a") {
        time = event.time.max(time);
        let joins = |&[k, start, end, _]: &[i64; 4]| {
            k == event.k
                && end >= time - kept_for
                && (start - gap..=end + gap).contains(&event.time)
        };
        let merged = sessions
            .iter()
            .filter(|session| joins(session))
            .fold([event.k, event.time, event.time, 1], |[k, start, end, n], other| {
                [k, start.min(other[1]), end.max(other[2]), n + other[3]]
            });
        if merged[2] < time - open_for {
            late += 1;
        } else {
            sessions.retain(|session| !joins(session));
            sessions.push(merged);
        }
    }
    let rows = sessions.into_iter().map(|session| session.map(Some).to_vec());
    rules.query(&format!("SESSION ({gap} MILLISECONDS"), gap, rows.collect(), late)
}
