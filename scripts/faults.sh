#!/usr/bin/env bash
# Runs the fault test at length. SEED and FAULTS choose the run, and its last line is the verdict.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build kafka
# shellcheck source=scripts/env.sh
source scripts/env.sh

cargo test --locked --workspace --no-run
# The test starts a broker of its own. sed holds its verdict back until the test runner has finished.
# shellcheck disable=SC2016 # the $ is sed's
FAULTS=${FAULTS:-200} cargo test --locked --workspace --test broker -- --quiet --no-capture faults:: |
  sed -u -e '/ faults, .* duplicated$/{h;d}' -e '$G'
