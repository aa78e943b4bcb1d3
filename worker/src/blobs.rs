//! Keeps large values in files apart from their keys, so that compactions do not copy them.
//!
//! A file is freed once none of its values is current. RocksDB's collector moves the values of the
//! oldest files whether or not those hold garbage, so it is given files only when there is much.

use std::sync::atomic::{AtomicU8, Ordering};

use rocksdb::{DB, DBCompressionType, Error, Options};

const LARGE_VALUE_BYTES: u64 = 512;

pub fn configure(options: &mut Options) {
    options.set_enable_blob_files(true);
    options.set_min_blob_size(LARGE_VALUE_BYTES);
    options.set_blob_compression_type(DBCompressionType::Lz4);
    options.set_enable_blob_gc(true);
    options.set_blob_gc_age_cutoff(0.0);
    options.set_blob_gc_force_threshold(0.5);
}

/// The percentage of files, oldest first, that RocksDB may collect.
#[derive(Default)]
pub struct Collector(AtomicU8);

impl Collector {
    pub fn adjust(&self, db: &DB) -> Result<(), Error> {
        let bytes = |name| db.property_int_value(name).map(Option::unwrap_or_default);
        let all = bytes("rocksdb.live-blob-file-size")?.max(1);
        let percent = match 100 * bytes("rocksdb.live-blob-file-garbage-size")? / all {
            ..50 => 0,
            50..67 => 25,
            // The garbage is not in the oldest files.
            _ => 100,
        };
        if self.0.swap(percent, Ordering::Relaxed) == percent {
            return Ok(());
        }
        let cutoff = (f64::from(percent) / 100.0).to_string();
        db.set_options(&[("blob_garbage_collection_age_cutoff", &cutoff)])
    }
}
