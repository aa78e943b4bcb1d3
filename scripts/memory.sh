#!/usr/bin/env bash
# Runs the memory test at full size. STATE_MIB and BACKLOG choose another. It writes three times the state to disk.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build kafka
# shellcheck source=scripts/env.sh
source scripts/env.sh

cargo test --locked --workspace --no-run
STATE_MIB=${STATE_MIB:-2048} BACKLOG=${BACKLOG:-2000000} \
  scripts/kafka.sh run cargo test --locked --workspace --test broker -- --no-capture memory::
