apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: platform, namespace: flux-system}
spec:
  # A repository with the chart in charts/weir, and your resources in queries/.
  url: https://git.example.com/platform.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: weir, namespace: flux-system}
spec:
  releaseName: weir
  targetNamespace: weir-system
  install: {createNamespace: true}
  interval: 10m
  chart:
    spec:
      chart: charts/weir
      sourceRef: {kind: GitRepository, name: platform}
  values:
    image: {registry: registry.example.com}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: queries, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: platform}
  path: queries
  targetNamespace: shop
  prune: true
  interval: 10m
  # Until the release has installed the CRDs.
  retryInterval: 30s
  # A Stalled resource fails the sync, with its message. A rebuild counts as progress until the timeout.
  wait: true
  timeout: 30m
