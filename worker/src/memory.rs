//! Shares the container's memory among the caches and queues.

use weir_runtime::Budget;

const MIB: usize = 1 << 20;

/// The least that a worker can run in.
pub const LEAST: usize = 64 * MIB;
/// For code, compactions, and Kafka's batches, which can be far larger than was asked for.
const FIXED: usize = 128 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shares {
    pub runtime: Budget,
    /// RocksDB's block cache, indexes and memtables together.
    pub store: usize,
    /// The values that pull queries have asked for.
    pub lookups: usize,
}

impl Shares {
    /// The rest is for a commit's copies of what changed, which can take as much as the cache, and
    /// for the allocator's slack.
    pub fn of(limit: usize) -> Self {
        // Records that wait in a long queue only fall out of the processor's cache.
        let queue = (limit / 128).clamp(2 * MIB, 32 * MIB);
        let spare = limit.saturating_sub(FIXED).max(limit / 4);
        // A row is found far sooner in the engine's cache, and the kernel caches RocksDB's files.
        let store = (spare / 4).min(16 * MIB + spare / 10);
        Self {
            runtime: Budget { cache: spare / 2 - store, reader: queue, writer: queue },
            store,
            lookups: spare / 16,
        }
    }
}
