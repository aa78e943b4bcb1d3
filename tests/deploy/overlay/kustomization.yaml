apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../deploy]
images:
  - {name: weir, newName: registry.example.com/weir, newTag: overlaid}
