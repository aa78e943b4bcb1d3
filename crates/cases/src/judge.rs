//! Compares the records of each topic that a case names with those that it expects.

use weir_runtime::StoredRecord;
use weir_types::Timestamp;

use crate::catalog::Catalog;
use crate::{Case, Json, Numbers, RecordSpec, WindowSpec, compare};

/// The most records that a failure lists.
const LISTED: usize = 12;

pub(crate) struct Judge<'a> {
    pub case: &'a Case,
    pub catalog: &'a Catalog,
    pub order: Order,
    pub checks_headers: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Whole,
    /// All that several partitions keep.
    WithinKey,
}

impl Judge<'_> {
    pub fn outputs(&self, read: impl Fn(&str) -> Vec<StoredRecord>) -> Result<(), String> {
        let mut judged = Vec::new();
        for RecordSpec { topic, .. } in &self.case.outputs {
            if !judged.contains(&topic) {
                judged.push(topic);
                self.topic(topic, &read(topic)).map_err(|error| format!("{topic}: {error}"))?;
            }
        }
        Ok(())
    }

    fn topic(&self, topic: &str, records: &[StoredRecord]) -> Result<(), String> {
        let codec = self.catalog.codec(topic)?;
        let expected: Vec<_> = self.case.outputs.iter().filter(|it| it.topic == topic).collect();
        let mut actual = (records.iter().zip(1..))
            .map(|(record, n)| codec.decode(record).map_err(|error| format!("record {n}: {error}")))
            .collect::<Result<Vec<_>, _>>()?;
        if self.order == Order::WithinKey {
            self.align(&expected, &mut actual);
        }

        let differing =
            expected.iter().zip(&actual).enumerate().find_map(|(index, (want, got))| {
                Some((index, format!("record {}: {}", index + 1, self.record(want, got).err()?)))
            });
        let shared = expected.len().min(actual.len());
        let count = format!("{} records, expected {}", actual.len(), expected.len());
        let (index, difference) = match differing {
            None if expected.len() == actual.len() => return Ok(()),
            None => (shared, count),
            Some((index, difference)) if expected.len() == actual.len() => (index, difference),
            Some((index, difference)) => (index, format!("{count}; {difference}")),
        };
        let mut lines = vec![difference];
        lines.extend(
            expected.get(index).map(|record| format!("expected {:>3} {record}", index + 1)),
        );
        let shown = actual.iter().zip(1..).skip(index.saturating_sub(LISTED / 2)).take(LISTED);
        lines.extend(shown.map(|(record, n)| format!("actual   {n:>3} {record}")));
        Err(lines.join("\n"))
    }

    /// Moves records into the expected order, but never past another of the same key.
    fn align(&self, expected: &[&RecordSpec], actual: &mut [RecordSpec]) {
        for (index, want) in expected.iter().enumerate().take(actual.len()) {
            let found = actual[index..].iter().position(|got| match want.key {
                Json::Null => self.record(want, got).is_ok(),
                _ => compare("key", &want.key, &got.key, self.numbers()).is_ok(),
            });
            actual[index..=index + found.unwrap_or(0)].rotate_right(1);
        }
    }

    fn record(&self, expected: &RecordSpec, actual: &RecordSpec) -> Result<(), String> {
        let same = |what, part: &dyn Fn(&RecordSpec) -> Json| {
            compare(what, &part(expected), &part(actual), self.numbers())
        };
        same("key", &|record| record.key.clone())?;
        same("window", &|record| record.window.as_ref().map_or(Json::Null, WindowSpec::to_json))?;
        same("value", &|record| record.value.clone())?;
        if self.checks_headers {
            same("headers", &RecordSpec::headers_as_json)?;
        }
        match expected.timestamp {
            None => Ok(()),
            Some(Timestamp(0)) if self.case.inputs.is_empty() => Ok(()),
            Some(_) => {
                same("timestamp", &|it| it.timestamp.map_or(Json::Null, |at| Json::Integer(at.0)))
            }
        }
    }

    fn numbers(&self) -> Numbers {
        match self.case.properties.get("use.exact.numeric.comparison") {
            Some(exact) if exact.text() == "false" => Numbers::Approximate,
            _ => Numbers::Exact,
        }
    }
}
