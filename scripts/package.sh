#!/usr/bin/env bash
# Writes this machine's binary archive and image, and the chart, to dist/. Then it tries each of them.
# With WEIR_BIN it packs that binary, and builds none.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh build helm package
# shellcheck source=scripts/env.sh
source scripts/env.sh

if [[ ! ${WEIR_BIN:-} ]]; then
  # RocksDB is compiled in, not taken from the cache. Naming the target keeps this build apart from
  # the benchmark's, whose flags differ.
  target=$(rustc --print host-tuple)
  env -u RUSTFLAGS -u ROCKSDB_LIB_DIR cargo build --locked --release --target "$target" -p weir
  WEIR_BIN=$CARGO_TARGET_DIR/$target/release/weir
fi

read -r _ version < <("$WEIR_BIN" --version)
name=weir-$version-linux-$(dpkg --print-architecture)
time=$(git log -1 --format=%ct)
dist=$PWD/dist
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf "$dist" && mkdir "$dist"

buildah() { command buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs "$@"; }

pack_binary() {
  local folder=$scratch/packed/$name shell
  install -D "$WEIR_BIN" "$folder/weir"
  ln -s weir "$folder/kubectl-weir"
  git ls-files -z LICENSE ':(glob)*.md' docs examples | xargs -0 cp --parents -t "$folder"
  mkdir "$folder/completions"
  for shell in bash fish zsh; do "$WEIR_BIN" completions $shell >"$folder/completions/weir.$shell"; done
  tar -czf "$dist/$name.tar.gz" -C "$scratch/packed" --sort=name --mtime="@$time" \
    --owner=0 --group=0 --numeric-owner --mode=go-w,a-s "$name"
}

pack_image() {
  scripts/image-files.sh "$WEIR_BIN" "$scratch/files/image"
  # Without --cni-config-dir, buildah leaves a lock file in /etc.
  buildah build --quiet --isolation chroot --pull-never --cni-config-dir "$scratch" --timestamp "$time" \
    --build-context "files=$scratch/files" --label "org.opencontainers.image.version=$version" \
    --disable-compression=false --file Dockerfile \
    --tag "oci-archive:$dist/$name.oci.tar:localhost/weir:$version" "$scratch/files" >/dev/null
}

# Runs an example with the command given, which starts in a folder that has examples/.
try() {
  "$@" run -f examples/shop --exit --show revenue \
    --input customers=examples/shop/customers.csv --input orders=examples/shop/orders.jsonl |
    grep 'COUNTRY="DE" ORDERS=3 TOTAL=174.95'
}

pack_image
pack_binary
helm package charts/weir --version "$version" --app-version "$version" --destination "$dist" >/dev/null

tar -xzf "$dist/$name.tar.gz" -C "$scratch"
cd "$scratch/$name"
try env --ignore-environment ./weir
container=$(buildah from --quiet "oci-archive:$dist/$name.oci.tar")
try buildah run --isolation chroot --cni-config-dir "$scratch" \
  --volume "$PWD/examples:/examples:ro" --workingdir / "$container" weir
helm template weir "$dist/weir-$version.tgz" --kube-version 1.34.0 | grep "image: \"weir:$version\""

cd "$dist" && sha256sum -- *
