#!/usr/bin/env bash
# Runs a command beside a Kubernetes cluster that has Weir's image, and a broker that its pods reach,
# then stops what it started. Build first: nothing can be downloaded from inside the cluster.
#
# The command gets WEIR_TEST_KUBECONFIG (also as KUBECONFIG), WEIR_TEST_IMAGE and WEIR_TEST_KAFKA.
# To use a cluster of your own, set the first two, and WEIR_TEST_HOST to an address of this machine
# that its pods reach.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

if [[ ${WEIR_TEST_KUBECONFIG:-} ]]; then
  : "${WEIR_TEST_IMAGE:?name an image of Weir that the cluster has or can pull}"
  KAFKA_HOST=${WEIR_TEST_HOST:?give an address of this machine that the pods reach}
  WEIR_TEST_KUBECONFIG=$(realpath "$WEIR_TEST_KUBECONFIG")
  KUBECONFIG=$WEIR_TEST_KUBECONFIG KAFKA_HOST=$KAFKA_HOST exec scripts/kafka.sh run "$@"
fi

scripts/cluster.sh check
scripts/install.sh cluster
scripts/cluster.sh up
# Ending the node kills the broker before it can remove its folder, so that is put in one of ours.
scratch=$(mktemp -d -t weir-cluster.XXXXXX)
trap 'scripts/cluster.sh down; rm -rf "$scratch"' EXIT
scripts/cluster.sh image weir:test "${WEIR_BIN:-$CARGO_TARGET_DIR/debug/weir}" >/dev/null
scripts/cluster.sh volumes "${VOLUMES:-40}" >/dev/null
scripts/cluster.sh exec env TMPDIR="$scratch" WEIR_TEST_KUBECONFIG="$CLUSTER_HOME/state/kubeconfig" \
  WEIR_TEST_IMAGE=weir:test WEIR_TEST_HOST=10.244.0.1 scripts/with-cluster.sh "$@"
