//! The runtime on Kafka and RocksDB.
