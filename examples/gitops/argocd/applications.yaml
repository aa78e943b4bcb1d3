apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: weir}
spec:
  project: default
  source:
    # A repository with the chart in charts/weir, and your resources in queries/.
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    path: charts/weir
    helm:
      valuesObject:
        image: {registry: registry.example.com}
  destination: {server: "https://kubernetes.default.svc", namespace: weir-system}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: queries}
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    path: queries
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # A renamed resource is there before the old one goes, so the query is never taken for deleted.
    syncOptions: [PruneLast=true, SkipDryRunOnMissingResource=true]
