//! The ways that Kafka's clients choose a partition for a key.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_plan::KeyWindow;
use weir_types::Partition;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Partitioner {
    /// Java's default, and what Weir writes with.
    Murmur2,
    /// librdkafka's default.
    Crc32,
    /// Sarama's default.
    Fnv1a,
}

impl Partitioner {
    /// In order of preference.
    pub const ALL: [Self; 3] = [Self::Murmur2, Self::Crc32, Self::Fnv1a];

    #[inline]
    pub fn partition(self, key: &[u8], partitions: u32) -> Partition {
        let hash = match self {
            Self::Murmur2 => murmur2(key) & 0x7fff_ffff,
            Self::Crc32 => crc32fast::hash(key),
            Self::Fnv1a => (fnv1a(key) as i32).unsigned_abs(),
        };
        Partition(hash % partitions)
    }

    /// Those that put `key` in `partition`.
    pub(crate) fn placing(key: &[u8], partition: Partition, partitions: u32) -> Vec<Self> {
        Self::ALL.into_iter().filter(|it| it.partition(key, partitions) == partition).collect()
    }

    pub(crate) fn list(partitioners: &[Self]) -> String {
        match partitioners {
            [] => "a custom partitioner, or several".to_owned(),
            _ => partitioners.iter().map(Self::to_string).collect::<Vec<_>>().join(" or "),
        }
    }
}

impl fmt::Display for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Murmur2 => "murmur2 (Java's default)",
            Self::Crc32 => "CRC32 (librdkafka's default)",
            Self::Fnv1a => "FNV-1a (Sarama's default)",
        })
    }
}

/// The part of a key that is hashed: all but its window.
#[inline]
pub(crate) fn hashed_part(key: &[u8], window: Option<KeyWindow>) -> &[u8] {
    &key[..key.len().saturating_sub(window.map_or(0, KeyWindow::suffix_len))]
}

/// MurmurHash2 with Kafka's seed.
#[inline]
fn murmur2(key: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    hash ^ hash >> 15
}

fn fnv1a(key: &[u8]) -> u32 {
    key.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
