# Every change is linted, packaged and tested. A tag such as v0.1.0 also releases the packages.
name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  package:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    container:
      # The binary then runs wherever glibc is 2.36 or later. buildah needs to mount.
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: azure/setup-helm@v4
      - uses: azure/setup-kubectl@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/weir
          key: package-${{ matrix.arch }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: package-${{ matrix.arch }}-
      - run: git config --global --add safe.directory "$PWD"
      - run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: dist

  test:
    # The cluster tests run the image that is released.
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      WEIR_TEST_KUBECONFIG: /tmp/kind.yaml
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/weir
            ~/.cargo/registry
          key: test-${{ hashFiles('Cargo.lock', 'scripts/install.sh') }}
      - run: make lint
      - uses: actions/download-artifact@v5
        with: {name: dist-amd64, path: dist}
      - name: Start a cluster that has the image
        run: |
          kind create cluster --kubeconfig "$WEIR_TEST_KUBECONFIG"
          kind load image-archive dist/*.oci.tar
          version=$(helm show chart dist/weir-*.tgz | yq .version)
          host=$(docker inspect -f '{{.NetworkSettings.Networks.kind.Gateway}}' kind-control-plane)
          printf '%s\n' "WEIR_TEST_IMAGE=localhost/weir:$version" "WEIR_TEST_HOST=$host" >>"$GITHUB_ENV"
      - run: make test

  release:
    if: github.ref_type == 'tag'
    needs: [package, test]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {pattern: "dist-*"}
      - name: Publish the packages with their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # These names exist only if the tag is the version in Cargo.toml.
          name=weir-${GITHUB_REF_NAME#v}
          mkdir release
          mv "dist-amd64/$name.tgz" dist-a{md,rm}64/"$name"-linux-* release
          cd release
          sha256sum weir-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
