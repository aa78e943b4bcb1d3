//! The runtime's store, on RocksDB.

use std::ops::ControlFlow;
use std::path::Path;

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DB, DBCompressionType, DataBlockIndexType,
    Options, ReadOptions, WriteBatch, WriteBufferManager, WriteOptions, perf,
};
use weir_engine::{Direction, State, StateError, Visitor};
use weir_runtime::{Batch, Store};

use crate::blobs::{self, Collector};
use crate::blocks::BlockCache;

pub struct RocksStore {
    db: DB,
    collector: Collector,
    blocks: BlockCache,
}

impl RocksStore {
    /// Opens the store in `folder`, within `memory` bytes. One that is damaged is started afresh,
    /// since the changelog has all that it had.
    pub fn open(folder: &Path, memory: usize) -> Result<Self, StateError> {
        // It holds for this thread, which is the engine's.
        perf::set_perf_stats(perf::PerfStatsLevel::Disable);
        let blocks = BlockCache::new(memory);
        let options = options(memory, &blocks.cache);
        let opened = DB::open(&options, folder).or_else(|error| {
            tracing::warn!("discarding the store in {}: {error}", folder.display());
            // It takes the store's lock, so it fails if another process has the store open.
            DB::destroy(&options, folder)?;
            DB::open(&options, folder)
        });
        opened.map(|db| Self { db, collector: Collector::default(), blocks }).map_err(failed)
    }

    /// Lets it take half of the runtime's cache, of that many `bytes`, once that holds little of the state.
    pub fn sharing(mut self, bytes: usize) -> Self {
        self.blocks.share(bytes);
        self
    }

    /// Writes the memtable out, so that the next start has no changelog to read.
    pub fn flush(&self) -> Result<(), StateError> {
        self.db.flush().map_err(failed)
    }

    /// The bytes of its files.
    pub fn size(&self) -> u64 {
        let sizes = ["rocksdb.total-sst-files-size", "rocksdb.total-blob-file-size"];
        sizes.iter().filter_map(|&name| self.db.property_int_value(name).ok().flatten()).sum()
    }

    fn apply(&self, batch: WriteBatch) -> Result<(), StateError> {
        // The changelog is the write-ahead log. With one column family, a crash loses whole
        // memtables, newest first, and their checkpoints with them.
        let mut options = WriteOptions::new();
        options.disable_wal(true);
        self.db.write_opt(batch, &options).map_err(failed)?;
        if let Some(memory) = self.blocks.adjust(|| self.size()) {
            let bytes = memtable_bytes(memory).to_string();
            self.db.set_options(&[("write_buffer_size", &bytes)]).map_err(failed)?;
        }
        self.collector.adjust(&self.db).map_err(failed)
    }
}

fn options(memory: usize, cache: &Cache) -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(cache);
    table.set_bloom_filter(10.0, false);
    // Indexes and filters come in pieces, and count against the cache, so they too are bounded.
    table.set_cache_index_and_filter_blocks(true);
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);
    table.set_pin_top_level_index_and_filter(true);
    table.set_pin_l0_filter_and_index_blocks_in_cache(true);
    table.set_data_block_index_type(DataBlockIndexType::BinaryAndHash);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    // Stalling the manager would deadlock a single writer. Two memtables bound it all the same.
    options.set_write_buffer_manager(&WriteBufferManager::new_write_buffer_manager_with_cache(
        memory,
        false,
        cache.clone(),
    ));
    let memtable = memtable_bytes(memory);
    options.set_write_buffer_size(memtable);
    // Every eight memtables rewrite the first level, so it must not be far larger than they are.
    options.set_level_zero_file_num_compaction_trigger(8);
    options.set_max_bytes_for_level_base(4 * memtable as u64);
    options.set_target_file_size_base((2 * memtable as u64).max(16 << 20));
    options.set_max_write_buffer_number(2);
    options.set_memtable_prefix_bloom_ratio(0.02);
    options.set_memtable_whole_key_filtering(true);
    options.set_allow_concurrent_memtable_write(false);
    options.set_compression_type(DBCompressionType::Lz4);
    blobs::configure(&mut options);
    // Expired windows leave runs of tombstones, which slow scans until they are compacted.
    options.add_compact_on_deletion_collector_factory(10_000, 5_000, 0.5);
    options.set_max_open_files(512);
    options.set_keep_log_file_num(2);
    options.set_max_log_file_size(1 << 20);
    options
}

fn memtable_bytes(memory: usize) -> usize {
    (memory / 6).min(64 << 20)
}

fn failed(error: rocksdb::Error) -> StateError {
    let message = error.into_string();
    let is_full = message.contains("No space left");
    StateError(if is_full { message + "; raise the query's `storage.size`" } else { message })
}

impl State for RocksStore {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.db.get_pinned(key).map_err(failed)?.inspect(|value| found(value));
        Ok(())
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        let mut options = ReadOptions::default();
        options.set_iterate_lower_bound(from);
        if let Some(to) = to {
            options.set_iterate_upper_bound(to.max(from));
        }
        let mut cursor = self.db.raw_iterator_opt(options);
        match direction {
            Direction::Forward => cursor.seek(from),
            Direction::Backward => cursor.seek_to_last(),
        }
        while cursor.item().is_some_and(|(key, value)| visit(key, value).is_continue()) {
            match direction {
                Direction::Forward => cursor.next(),
                Direction::Backward => cursor.prev(),
            }
        }
        cursor.status().map_err(failed)
    }
}

impl Store for RocksStore {
    fn write(&self, batch: &mut Batch) -> Result<(), StateError> {
        // The memtable inserts next to its last key far faster than anywhere else.
        batch.sort();
        let mut native = WriteBatch::with_capacity_bytes(batch.size() * 5 / 4);
        for (key, value) in batch.iter() {
            match value {
                Some(value) => native.put(key, value),
                None => native.delete(key),
            }
        }
        self.apply(native)
    }

    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        // A range tombstone slows reads, so none is written over nothing.
        let mut is_empty = true;
        self.scan(from, Some(to), Direction::Forward, &mut |_, _| {
            is_empty = false;
            ControlFlow::Break(())
        })?;
        if is_empty {
            return Ok(());
        }
        let mut batch = WriteBatch::default();
        batch.delete_range(from, to);
        self.apply(batch)
    }

    fn has_taken_half(&self) -> bool {
        self.blocks.has_grown()
    }
}

#[cfg(test)]
mod tests {
    use weir_runtime::MemoryStore;

    use super::*;

    fn scanned(
        store: &dyn Store,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
    ) -> Vec<Vec<u8>> {
        let mut seen = Vec::new();
        let mut visit = |key: &[u8], value: &[u8]| {
            seen.push([key, value].concat());
            if seen.len() < 20 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        store.scan(from, to, direction, &mut visit).unwrap();
        seen
    }

    #[test]
    fn it_agrees_with_the_store_in_memory() {
        let folder = tempfile::tempdir().unwrap();
        let (rocks, memory) =
            (RocksStore::open(folder.path(), 8 << 20).unwrap(), MemoryStore::default());
        let mut random = fastrand::Rng::with_seed(7);
        let mut key = || (0..random.usize(1..4)).map(|_| random.u8(..4)).collect::<Vec<_>>();
        for round in 0..300u32 {
            let mut batch = Batch::default();
            for n in 0..10 {
                batch.push(&[], &key(), (n % 3 > 0).then_some(&[n, round as u8]));
            }
            memory.write(&mut batch).unwrap();
            rocks.write(&mut batch).unwrap();
            let (from, to) = (key(), key());
            for to in [Some(&to[..]), None] {
                for direction in [Direction::Forward, Direction::Backward] {
                    assert_eq!(
                        scanned(&rocks, &from, to, direction),
                        scanned(&memory, &from, to, direction)
                    );
                }
            }
            if round % 20 == 0 && from < to {
                memory.clear(&from, &to).unwrap();
                rocks.clear(&from, &to).unwrap();
                rocks.flush().unwrap();
            }
        }
    }

    #[test]
    fn a_few_large_values_that_stay_do_not_keep_their_replaced_neighbours_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let store = RocksStore::open(folder.path(), 4 << 20).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut write = |keys: &mut dyn Iterator<Item = u32>| {
            let (mut batch, mut value) = (Batch::default(), [0; 1024]);
            for key in keys {
                random.fill(&mut value);
                batch.push(b"", &key.to_be_bytes(), Some(&value));
            }
            store.write(&mut batch).unwrap();
            store.db.wait_for_compact(&Default::default()).unwrap();
        };
        // 2 MiB that never change. Then 50 MiB, of which every file has a value that stays.
        write(&mut (0..2_000));
        (0..200).for_each(|n| write(&mut (10_000..10_250).chain([20_000 + n])));
        assert!(store.size() < 16 << 20, "{}", store.size());
        assert_eq!(scanned(&store, &20_199u32.to_be_bytes(), None, Direction::Forward).len(), 1);
    }

    #[test]
    fn it_takes_half_of_the_runtime_s_cache_once_that_holds_little_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let store = RocksStore::open(folder.path(), 4 << 20).unwrap().sharing(1 << 20);
        let mut random = fastrand::Rng::with_seed(1);
        let mut with_another_mib = |n: u8| {
            let (mut batch, mut value) = (Batch::default(), vec![0; 1_000_000]);
            random.fill(&mut value);
            batch.push(b"", &[n], Some(&value));
            store.flush().and_then(|()| store.write(&mut batch)).unwrap();
            store.has_taken_half()
        };
        assert!(!(0..4).any(&mut with_another_mib) && (4..7).any(with_another_mib));
    }

    #[test]
    fn a_damaged_store_opens_empty_but_one_in_use_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let open = || RocksStore::open(folder.path(), 8 << 20);
        let store = open().unwrap();
        let mut batch = Batch::default();
        batch.push(b"k", b"", Some(b"v"));
        store.write(&mut batch).unwrap();
        assert!(open().is_err());
        store.flush().unwrap();
        drop(store);
        assert_eq!(scanned(&open().unwrap(), b"", None, Direction::Forward), [b"kv"]);

        std::fs::write(folder.path().join("CURRENT"), "garbage").unwrap();
        assert!(scanned(&open().unwrap(), b"", None, Direction::Forward).is_empty());
    }
}
