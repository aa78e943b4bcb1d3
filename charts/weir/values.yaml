# The one image of the operator, the workers, the sidecars and the gateways.
image:
  repository: weir
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent

# The namespaces to watch, which must exist. With none, the operator watches the whole cluster.
namespaces: []

crds:
  # Turn it off in every release but one, or if the CRDs are installed from crds/.
  install: true

operator:
  # One acts, and the others wait for its Lease.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  imagePullSecrets: []

# For the pods that the operator makes. A resource's own fields replace these.
defaults:
  workerResources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 512Mi}
  sidecarResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  gatewayResources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  # As a resource's `storage`.
  storage:
    size: 10Gi
  # As a resource's `pod`, such as imagePullSecrets or nodeSelector.
  pod: {}

podMonitor:
  # Has the Prometheus operator scrape the operator, and every pod that it makes.
  enabled: false
  labels: {}
