#!/usr/bin/env bash
# Checks the format, lints and types of every language here, the chart, and the generated files.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build lint helm clients streams flink
# shellcheck source=scripts/env.sh
source scripts/env.sh
set -x

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- -D warnings
shellcheck -x .ci/run scripts/*.sh
actionlint
helm lint --strict charts/*
scripts/check-deploy.sh
scripts/build-streams.sh
scripts/build-flink.sh

(
  cd tests/clients
  "$WEIR_TEST_PYTHON" -m ruff format --no-cache --check
  "$WEIR_TEST_PYTHON" -m ruff check --no-cache
  "$WEIR_TEST_PYTHON" -m mypy --cache-dir "$WEIR_CACHE/mypy" .
  npm run --silent lint
)

scripts/generate.sh --check
