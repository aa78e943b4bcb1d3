# A component for the kustomization that installs Argo CD: add this folder to its `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [applications.yaml]
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.weir.dev_KafkaConnection=health.lua
      - resource.customizations.health.weir.dev_StreamQuery=health.lua
      - resource.customizations.health.weir.dev_MaterializedTable=health.lua
