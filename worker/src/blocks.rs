//! RocksDB's block cache, which grows at the runtime's expense once the state is large.
//!
//! The runtime's cache finds a row far sooner, and is best while it holds most of the state. Past
//! that, most rows come from the disk, and blocks of filters, indexes and keys save more reads.

use std::sync::atomic::{AtomicBool, Ordering};

use rocksdb::Cache;

/// State is large when its files are this many times the runtime's cache.
const LARGE: u64 = 4;

pub struct BlockCache {
    pub cache: Cache,
    own: usize,
    /// The runtime's cache, if it may take half of that.
    shared: Option<usize>,
    /// It is never given back, so that state near the threshold does not empty either in turn.
    has_grown: AtomicBool,
}

impl BlockCache {
    pub fn new(bytes: usize) -> Self {
        let cache = Cache::new_lru_cache(bytes);
        Self { cache, own: bytes, shared: None, has_grown: AtomicBool::new(false) }
    }

    pub fn share(&mut self, bytes: usize) {
        self.shared = Some(bytes);
    }

    /// Gives its new size, if it has just grown.
    pub fn adjust(&self, state_bytes: impl FnOnce() -> u64) -> Option<usize> {
        let is_due = |&shared: &usize| !self.has_grown() && state_bytes() > LARGE * shared as u64;
        let bytes = self.own + self.shared.filter(is_due)? / 2;
        self.has_grown.store(true, Ordering::Relaxed);
        self.cache.clone().set_capacity(bytes);
        Some(bytes)
    }

    pub fn has_grown(&self) -> bool {
        self.has_grown.load(Ordering::Relaxed)
    }
}
