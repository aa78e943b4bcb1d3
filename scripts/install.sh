#!/usr/bin/env bash
# Installs the named parts on Debian 12, Ubuntu 24.04 or later. A part that is there is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

die() { echo "install.sh: $*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

packages() {
  local package missing=() root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || root=(sudo)
  "${root[@]}" apt-get update -q
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
}

conda_forge() { micromamba create -qy -r "$WEIR_CACHE/mamba" --override-channels -c conda-forge -p "$@"; }

# once DIR FUNCTION FILE...: has FUNCTION fill DIR afresh, unless it has done so for these files.
once() {
  local dir=$1 fill=$2 digest
  digest=$(cat "${@:3}" | sha256sum)
  [[ $(cat "$dir/.installed" 2>/dev/null) != "$digest" ]] || return 0
  echo "Installing $dir" >&2
  rm -rf "$dir"
  "$fill" "$dir"
  echo "$digest" >"$dir/.installed"
}

jars() {
  mvn -q -B -f "$1" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$2"
}
broker_jars() { jars scripts/kafka/pom.xml "$1"; }
streams_jars() { jars bench/streams/pom.xml "$1"; }
flink_jars() { jars bench/flink/pom.xml "$1"; }

venv() {
  python3 -m venv "$1"
  "$1/bin/pip" install -q -r tests/clients/requirements.txt
  # pyksql's setup.py imports pip, which an isolated build does not have.
  "$1/bin/pip" install -q --no-build-isolation --no-deps -r tests/clients/requirements-source.txt
}

node_modules() { npm ci --prefix "${1%/*}" --silent --ignore-scripts --no-audit --no-fund; }

install_build() {
  has cargo || die "cargo is missing: install Rust 1.95 or later"
  packages build-essential curl libclang-dev libssl-dev openssl pkg-config zlib1g-dev
  if has micromamba && [[ ! -e $WEIR_CACHE/rocksdb/lib/librocksdb.so ]]; then
    conda_forge "$WEIR_CACHE/rocksdb" rocksdb=11.8.1 # the version that librocksdb-sys bundles
  fi
}

install_kafka() {
  has javac || packages default-jdk-headless
  has mvn || packages maven
  packages iproute2 procps
  once "$WEIR_CACHE/kafka" broker_jars scripts/kafka/pom.xml
}

install_streams() {
  install_kafka
  once "$WEIR_CACHE/streams" streams_jars bench/streams/pom.xml
}

install_bench() {
  install_streams
  install_flink
  packages libjemalloc2
}

install_flink() {
  install_kafka
  once "$WEIR_CACHE/flink" flink_jars bench/flink/pom.xml
}

install_clients() {
  python3 -c 'import ensurepip' 2>/dev/null || packages python3-venv
  has npm || packages npm
  once "$WEIR_CACHE/venv" venv tests/clients/requirements*.txt
  once tests/clients/node_modules node_modules tests/clients/package-lock.json
}

install_cluster() {
  packages buildah catatonit containernetworking-plugins iproute2 iptables libseccomp2 openssl
  if [[ ! -x $CLUSTER_HOME/debs/usr/bin/runc ]]; then
    # Unpacked, not installed, so that the host gains no service and keeps its own containerd.
    mkdir -p "$CLUSTER_HOME/debs"
    apt-get update -q
    (
      cd "$CLUSTER_HOME/debs"
      apt-get download containerd etcd-server runc
      for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done
    )
  fi
  if [[ ! -x $CLUSTER_HOME/conda/bin/kubelet ]]; then
    rm -rf "$CLUSTER_HOME/conda" # it may hold helm alone
    conda_forge "$CLUSTER_HOME/conda" kubernetes-{server,node,client}=1.34.3 kubernetes-helm=4 coredns=1.8.4
  fi
}

install_helm() {
  has helm && has kubectl && return
  has micromamba || die "put helm and kubectl, or micromamba, on PATH"
  conda_forge "$CLUSTER_HOME/conda" kubernetes-helm=4 kubernetes-client=1.34.3
}

install_deploy() {
  packages jq lua5.1 lua-check
  [[ ! -x $WEIR_CACHE/promtool/usr/bin/promtool ]] || return 0
  # Unpacked, not installed: Debian 12 has it only in the package that also starts a server.
  mkdir -p "$WEIR_CACHE/promtool"
  (
    cd "$WEIR_CACHE/promtool"
    apt-get download promtool 2>/dev/null || apt-get download prometheus
    dpkg -x ./*.deb . && rm ./*.deb
  )
}

install_package() { packages buildah ca-certificates git; }

install_lint() {
  if ! has actionlint; then
    has micromamba || die "actionlint is missing: put actionlint or micromamba on PATH"
    conda_forge "$WEIR_CACHE/actionlint" actionlint=1.7.12
  fi
  has shellcheck || packages shellcheck
  { cargo clippy -V && cargo fmt --version; } &>/dev/null || rustup component add clippy rustfmt
}

(($#)) || die "usage: install.sh [build] [kafka] [streams] [flink] [bench] [clients] [cluster] [helm] [deploy] [package] [lint]"
mkdir -p "$WEIR_CACHE"
for part; do
  declare -F "install_$part" >/dev/null || die "no such part: $part"
  "install_$part"
done
