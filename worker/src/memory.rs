//! Shares the container's memory among the caches and queues.

use weir_runtime::Budget;

const MIB: usize = 1 << 20;

/// The least that a worker can run in.
pub const LEAST: usize = 64 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shares {
    pub runtime: Budget,
    /// RocksDB's block cache, indexes and memtables together.
    pub store: usize,
}

impl Shares {
    /// About half is left over: for code, for the allocator's slack, for a commit's copy of what
    /// changed, and for fetched batches, which can be larger than was asked for.
    pub fn of(limit: usize) -> Self {
        let queue = (limit / 32).clamp(2 * MIB, 32 * MIB);
        let spare = limit.saturating_sub(LEAST / 2);
        Self {
            runtime: Budget { cache: spare / 4, reader: queue, writer: queue },
            store: spare / 4,
        }
    }
}
