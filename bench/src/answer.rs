//! A digest of results that does not depend on their order, to compare an output with its answer.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use weir_tests::Topic;

use crate::workloads::CLOSING_KEY;

/// What of a sink is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// Every record, byte for byte.
    Stream,
    /// The same, but for the id of the schema.
    FramedStream,
    /// The last row of each key.
    Table,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub rows: u64,
    sum: u64,
}

impl Answer {
    pub fn add(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        if key.as_ref().starts_with(CLOSING_KEY.as_bytes()) {
            return;
        }
        let mut hasher = DefaultHasher::new();
        (key.as_ref(), value.as_ref()).hash(&mut hasher);
        self.rows += 1;
        self.sum = self.sum.wrapping_add(hasher.finish());
    }

    pub fn read(topic: &Topic, sink: Sink) -> Result<Self> {
        let (mut answer, mut rows) = (Self::default(), HashMap::new());
        topic.visit(|record| {
            let key = record.key.unwrap_or_default();
            match (sink, record.value) {
                (Sink::Table, Some(value)) => _ = rows.insert(key, value),
                (Sink::Table, None) => _ = rows.remove(&key),
                (Sink::Stream, value) => answer.add(key, value.unwrap_or_default()),
                (Sink::FramedStream, value) => {
                    answer.add(key, value.unwrap_or_default().get(5..).unwrap_or_default());
                }
            }
            Ok(())
        })?;
        rows.into_iter().for_each(|(key, value)| answer.add(key, value));
        Ok(answer)
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Answer {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(rows: I) -> Self {
        let mut answer = Self::default();
        rows.into_iter().for_each(|(key, value)| answer.add(key, value));
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_order_of_rows_may_differ() {
        let of = |rows: &[(&str, &str)]| rows.iter().copied().collect::<Answer>();
        let answer = of(&[("a", "1"), ("b", "2")]);
        assert_eq!(answer, of(&[("b", "2"), ("a", "1")]));
        assert_ne!(answer, of(&[("a", "2"), ("b", "1")]));
        assert_ne!(answer, of(&[("a", "1"), ("a", "1")]));
        assert_ne!(answer, of(&[("a", "1"), ("b", "2"), ("b", "2")]));
    }
}
