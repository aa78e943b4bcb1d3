#!/usr/bin/env bash
# Builds Weir and its peers, and measures them on a broker of their own. See docs/performance.md.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build bench
# shellcheck source=scripts/env.sh
source scripts/env.sh

packages=(-p weir-bench)
[[ ${WEIR_BIN:-} ]] || packages+=(-p weir)
cargo build --locked --release "${packages[@]}"
scripts/build-streams.sh
scripts/build-flink.sh
export WEIR_LOG=warn
# shellcheck disable=SC2016 # the broker's folder is only known inside
KAFKA_JVM="-Xmx1g -XX:+UseParallelGC" scripts/kafka.sh run bash -c \
  '"$CARGO_TARGET_DIR/release/weir-bench" --peers "$WEIR_CACHE" --broker-pid "$(<"$WEIR_TEST_KAFKA_DIR/pid")"'
