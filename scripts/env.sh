# shellcheck shell=bash
# Sourced by every script: where tools and builds are cached, and which RocksDB is linked.

export WEIR_CACHE=${WEIR_CACHE:-$HOME/.cache/weir}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$WEIR_CACHE/target}

# A prebuilt RocksDB saves compiling it once for each cargo profile.
if [[ -e $WEIR_CACHE/rocksdb/lib/librocksdb.so ]]; then
  export ROCKSDB_LIB_DIR=$WEIR_CACHE/rocksdb/lib
  export RUSTFLAGS="-C link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR"
fi
