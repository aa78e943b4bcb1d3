#!/usr/bin/env bash
# Compiles the benchmark's Kafka Streams program, with every warning an error.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

rm -rf "$WEIR_CACHE/streams/classes"
javac -Xlint:all -Werror -proc:none -cp "$WEIR_CACHE/streams/*" -d "$WEIR_CACHE/streams/classes" bench/streams/src/*.java
