# The one image of the operator, the workers, the sidecars and the gateways.
image:
  # Such as registry.example.com/team, to go before the repository.
  registry: ""
  repository: weir
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent

# The namespaces to watch, which must exist. With none, the operator watches the whole cluster.
namespaces: []

# How every pod writes its log: text or json.
logFormat: text

crds:
  # Turn it off in every release but one, or if the CRDs are installed from crds/.
  install: true

operator:
  # One acts, and the others wait for its Lease.
  replicas: 1
  # How many queries at a time have their pods replaced after an upgrade, or a change of `defaults`.
  concurrentUpgrades: 3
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

alerts:
  # A PrometheusRule with monitoring/alerts.yaml.
  enabled: false
  labels: {}

dashboard:
  # A ConfigMap with monitoring/dashboard.json, labelled for Grafana's sidecar.
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  # Closes every pod of Weir to all but the operator, the pods of its own namespace, and the peers below.
  enabled: false
  # Who may scrape metrics, as the `from` of a NetworkPolicy.
  metricsFrom: []
  # Who may call the HTTP API from other namespaces.
  clientsFrom: []
