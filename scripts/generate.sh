#!/usr/bin/env bash
# Writes the CRDs from the Rust types, and the plain manifests from the chart.
# With --check it changes nothing, and fails if any of them is stale.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

generated=(crds charts/weir/definitions deploy)
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
mkdir -p "${generated[@]/#/$out/}"

# Selecting the whole workspace shares the dependencies that the tests are built with.
cargo build --quiet --locked --workspace --example crds
"$CARGO_TARGET_DIR/debug/examples/crds" "$out/crds"
cp "$out"/crds/*.yaml "$out/charts/weir/definitions"

manifests() {
  echo "# Generated from charts/weir by \`make generate\`."
  printf '%s\n' 'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: weir-system'
  # Versions of Helm differ in their blank lines.
  helm template weir charts/weir --namespace weir-system --kube-version 1.34.0 --set crds.install=false --no-hooks |
    grep -v '^$'
  for crd in "$out"/crds/*.yaml; do echo --- && cat "$crd"; done
}
manifests >"$out/deploy/weir.yaml"
cp deploy/{kustomization,images}.yaml "$out/deploy"

for folder in "${generated[@]}"; do
  if [[ ${1:-} == --check ]]; then
    diff -ru "$folder" "$out/$folder" || { echo "$folder is stale: run \`make generate\`" >&2 && exit 1; }
  else
    rm -rf "$folder" && cp -r "$out/$folder" "$folder"
  fi
done
