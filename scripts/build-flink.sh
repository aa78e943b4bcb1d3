#!/usr/bin/env bash
# Compiles the benchmark's Flink program, with every warning an error.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

rm -rf "$WEIR_CACHE/flink/classes"
cp -r bench/flink/resources "$WEIR_CACHE/flink/classes"
# Some of Flink's jars name others that it does not ship.
javac -Xlint:all,-path -Werror -proc:none -cp "$WEIR_CACHE/flink/*" -d "$WEIR_CACHE/flink/classes" \
  bench/flink/src/*.java
