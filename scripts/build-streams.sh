#!/usr/bin/env bash
# Compiles the Kafka Streams programs of the benchmark and of the takeover test, with every warning an error.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

rm -rf "$WEIR_CACHE/streams/classes"
javac -Xlint:all -Werror -proc:none -cp "$WEIR_CACHE/streams/*" -d "$WEIR_CACHE/streams/classes" \
  bench/streams/src/*.java tests/takeover/*.java
