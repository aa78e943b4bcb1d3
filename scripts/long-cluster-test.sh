#!/usr/bin/env bash
# long-cluster-test.sh TEST NAME=VALUE: runs one of the cluster's tests at a larger size, and shows
# what it prints. WEIR_BIN names the binary for the image, in place of the debug build.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build kafka
# shellcheck source=scripts/env.sh
source scripts/env.sh

cargo test --locked --workspace --no-run
scripts/with-cluster.sh env "$2" cargo test --frozen --workspace --test cluster "$1::" -- --nocapture
