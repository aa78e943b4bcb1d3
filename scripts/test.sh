#!/usr/bin/env bash
# Runs every test: those that need nothing, then those on a real broker, then those in a real cluster.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build kafka clients streams
# shellcheck source=scripts/env.sh
source scripts/env.sh

scripts/build-streams.sh

# Every step selects the whole workspace, so that all share one build of the dependencies.
cargo test --locked --workspace --no-run
cargo test --locked --workspace --exclude weir-tests
scripts/kafka.sh run cargo test --locked --workspace --test broker

if [[ ${WEIR_TEST_KUBECONFIG:-} ]] || reason=$(scripts/cluster.sh check 2>&1); then
  scripts/with-cluster.sh cargo test --frozen --workspace --test cluster
else
  echo "SKIPPED the cluster tests: ${reason#cluster.sh: }. Set WEIR_TEST_KUBECONFIG to use another cluster (see CONTRIBUTING.md)." >&2
  [[ ${CI:-} != true ]]
fi
