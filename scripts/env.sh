# shellcheck shell=bash
# Sourced by every script: where tools and builds are cached, and which RocksDB is linked.

export WEIR_CACHE=${WEIR_CACHE:-$HOME/.cache/weir}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$WEIR_CACHE/target}

# A prebuilt RocksDB saves compiling it once for each cargo profile.
if [[ -e $WEIR_CACHE/rocksdb/lib/librocksdb.so ]]; then
  export ROCKSDB_LIB_DIR=$WEIR_CACHE/rocksdb/lib
  export RUSTFLAGS="-C link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR"
fi

export CLUSTER_HOME=${CLUSTER_HOME:-$HOME/.cache/weir-cluster}
# helm and kubectl come with the cluster's tools, for a machine that has none of its own.
export PATH=$PATH:$CLUSTER_HOME/conda/bin:$WEIR_CACHE/actionlint/bin
# The interpreter that has ksqlDB's Python clients.
export WEIR_TEST_PYTHON=$WEIR_CACHE/venv/bin/python
