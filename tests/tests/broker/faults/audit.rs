//! Works out from the source topic what each sink must hold, and counts the difference.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_tests::{Record, Topic};

/// In the order of the queries.
const SINKS: [Sink; 5] = [Sink::Totals, Sink::Minutes, Sink::Stream, Sink::Stream, Sink::Podiums];

#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Totals,
    Minutes,
    Stream,
    Podiums,
}

/// By group or row, how many events it stands for and the sum of their ids. The sum shows a loss
/// that a duplicate would hide.
type Tally = BTreeMap<String, (i64, i64)>;

pub struct Audit {
    pub records: u64,
    expected: [Tally; 5],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub lost: u64,
    pub duplicated: u64,
}

impl Audit {
    pub fn of(events: &Topic) -> Result<Self> {
        let (mut records, mut expected) = (0, <[Tally; 5]>::default());
        let mut heats = BTreeMap::<i64, Vec<(i64, i64)>>::new();
        events.visit(|event| {
            let (user, value) = (event.key_text(), event.value_json()?);
            let (id, region) =
                (number(&value, "id")?, value["region"].as_str().unwrap_or_default());
            let minute = event.timestamp.unwrap_or_default() / 60_000 * 60_000;
            let groups = [
                region.to_owned(),
                format!("{user} {minute}"),
                format!("{id} {user}"),
                format!("{id} {region}"),
            ];
            expected.iter_mut().zip(groups).for_each(|(tally, group)| add(tally, group, 1, id));
            heats.entry(number(&value, "heat")?).or_default().push((-number(&value, "score")?, id));
            records += 1;
            Ok(())
        })?;
        for (heat, mut runners) in heats {
            runners.sort();
            for (place, (_, id)) in (1..=3).zip(runners) {
                add(&mut expected[4], format!("{heat} {place}"), 1, id);
            }
        }
        Ok(Self { records, expected })
    }

    pub fn verdict(&self, sinks: &[Topic]) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        for ((kind, sink), expected) in SINKS.into_iter().zip(sinks).zip(&self.expected) {
            let found = kind.tally(sink)?;
            for group in expected.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
                let [wanted, got] = [expected, &found].map(|it| *it.get(group).unwrap_or(&(0, 0)));
                let swapped = u64::from(wanted.0 == got.0 && wanted.1 != got.1);
                verdict.lost += (wanted.0 - got.0).max(0) as u64 + swapped;
                verdict.duplicated += (got.0 - wanted.0).max(0) as u64 + swapped;
            }
        }
        Ok(verdict)
    }

    /// Spoils sinks that were right, each in its own way, and demands that all of it is counted.
    pub fn prove_that_it_can_fail(&self, sinks: &[Topic]) -> Result<()> {
        let spoil = |n: usize, field: &str, by: i64| {
            let row = sinks[n].rows()?.swap_remove(0);
            let mut value = row.value_json()?;
            value[field] = json!(number(&value, field)? + by);
            sinks[n].write([Record { value: Some(value.to_string().into()), ..row }])
        };
        spoil(0, "N", -100)?;
        spoil(1, "N", 20)?;
        spoil(2, "ID", 0)?;
        spoil(3, "ID", 0)?;
        spoil(4, "ID", 1)?;
        let verdict = self.verdict(sinks)?;
        ensure!(verdict == Verdict { lost: 101, duplicated: 23 }, "the audit found {verdict:?}");
        Ok(())
    }
}

impl Sink {
    fn tally(self, topic: &Topic) -> Result<Tally> {
        let mut tally = Tally::new();
        for record in if self == Self::Stream { topic.read()? } else { topic.rows()? } {
            let value = record.value_json()?;
            let id = number(&value, "ID")?;
            let group = match self {
                Self::Totals => record.key_text(),
                Self::Minutes => record.windowed_key().map(|(user, at)| format!("{user} {at}"))?,
                Self::Stream => format!("{id} {}", value["NAME"].as_str().unwrap_or_default()),
                Self::Podiums => {
                    let key: Value = record.key_text().parse()?;
                    format!("{} {}", key["HEAT"], key["PLACE"])
                }
            };
            add(&mut tally, group, value["N"].as_i64().unwrap_or(1), id);
        }
        Ok(tally)
    }
}

fn add(tally: &mut Tally, group: String, events: i64, ids: i64) {
    let entry = tally.entry(group).or_default();
    *entry = (entry.0 + events, entry.1 + ids);
}

fn number(value: &Value, field: &str) -> Result<i64> {
    value[field].as_i64().with_context(|| format!("{value} has no number `{field}`"))
}
