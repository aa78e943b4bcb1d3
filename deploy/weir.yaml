# Generated from charts/weir by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: weir-system
---
# Source: weir/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weir-operator
  namespace: "weir-system"
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
---
# Source: weir/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: weir
    app.kubernetes.io/name: weir
    app.kubernetes.io/version: 0.1.0
  name: weir-operator-weir-system
rules:
  # It patches a resource only to add or remove its finalizer.
  - apiGroups: [weir.dev]
    resources: [streamqueries, materializedtables]
    verbs: [list, watch, patch]
  - apiGroups: [weir.dev]
    resources: [kafkaconnections]
    verbs: [list, watch]
  - apiGroups: [weir.dev]
    resources: [kafkaconnections/status, streamqueries/status, materializedtables/status]
    verbs: [patch]
  # Where admission checks owner references, setting one takes `delete` on the object.
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch, patch, delete]
  # It reads the Secrets that a connection names, and watches the metadata of all.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create]
  # A namespace's UID tells Kafka which cluster owns a query.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
# Source: weir/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: weir
    app.kubernetes.io/name: weir
    app.kubernetes.io/version: 0.1.0
  name: weir-operator-weir-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weir-operator-weir-system}
subjects:
  - {kind: ServiceAccount, name: weir-operator, namespace: "weir-system"}
---
# Source: weir/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weir-operator
  namespace: "weir-system"
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [weir-operator]
    verbs: [get, update]
---
# Source: weir/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weir-operator
  namespace: "weir-system"
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-operator}
subjects:
  - {kind: ServiceAccount, name: weir-operator, namespace: "weir-system"}
---
# Source: weir/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-operator
  namespace: "weir-system"
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
      app.kubernetes.io/instance: "weir"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: weir
        app.kubernetes.io/name: weir
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: weir-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "weir:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - name: WEIR_IMAGE
              value: "weir:0.1.0"
            # Each call to Kafka has short-lived threads, whose memory the allocator would keep for seconds.
            - {name: MIMALLOC_PURGE_DELAY, value: "0"}
            - name: WEIR_DEFAULTS
              # Kubernetes expands $(NAME) here, and reads $$ as $.
              value: |-
                {
                  "gatewayResources": {
                    "limits": {
                      "memory": "512Mi"
                    },
                    "requests": {
                      "cpu": "10m",
                      "memory": "64Mi"
                    }
                  },
                  "imagePullPolicy": "IfNotPresent",
                  "logFormat": "text",
                  "pod": {},
                  "sidecarResources": {
                    "limits": {
                      "memory": "256Mi"
                    },
                    "requests": {
                      "cpu": "10m",
                      "memory": "32Mi"
                    }
                  },
                  "storage": {
                    "size": "10Gi"
                  },
                  "workerResources": {
                    "limits": {
                      "memory": "512Mi"
                    },
                    "requests": {
                      "cpu": "100m",
                      "memory": "512Mi"
                    }
                  }
                }
          args:
            - operator
            - --log-format=text
            - --lease=weir-operator
            - --concurrent-upgrades=3
          ports:
            - {name: status, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: credentials, mountPath: /tmp}
      volumes:
        # The Kafka clients read credentials from files, which never reach a disk.
        - name: credentials
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
---
# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkaconnections.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: KafkaConnection
    plural: kafkaconnections
    shortNames:
    - kconn
    singular: kafkaconnection
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Kafka cluster, and the catalog of the queries that use it.
        properties:
          spec:
            description: How to reach a Kafka cluster.
            properties:
              bootstrapServers:
                description: Brokers to start from, each as host:port. The operator reaches them too, from its own namespace.
                items:
                  type: string
                maxItems: 100
                minItems: 1
                type: array
              config:
                additionalProperties:
                  type: string
                description: More librdkafka settings. Credentials, and settings that the guarantees rest on, are refused.
                type: object
              gateway:
                default:
                  replicas: 1
                  allowInserts: false
                description: The HTTP API of the whole catalog.
                properties:
                  allowInserts:
                    default: false
                    description: Lets holders of the token write to topics with INSERT.
                    type: boolean
                  pod:
                    description: Placement and metadata of its pods.
                    nullable: true
                    properties:
                      affinity:
                        description: As in a pod's spec.
                        nullable: true
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      annotations:
                        additionalProperties:
                          type: string
                        description: Added to the pods' annotations. Changing one restarts the pods.
                        nullable: true
                        type: object
                      imagePullSecrets:
                        description: As in a pod's spec.
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        nullable: true
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        description: Added to the pods' labels. Weir's own labels cannot be replaced.
                        nullable: true
                        type: object
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: As in a pod's spec.
                        nullable: true
                        type: object
                      priorityClassName:
                        description: As in a pod's spec.
                        nullable: true
                        type: string
                      serviceAccountName:
                        description: The pods' service account. Its token is not mounted.
                        nullable: true
                        type: string
                      tolerations:
                        description: As in a pod's spec.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        nullable: true
                        type: array
                      topologySpreadConstraints:
                        description: As in a pod's spec.
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            maxSkew:
                              format: int32
                              type: integer
                            minDomains:
                              format: int32
                              type: integer
                            nodeAffinityPolicy:
                              type: string
                            nodeTaintsPolicy:
                              type: string
                            topologyKey:
                              type: string
                            whenUnsatisfiable:
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                          type: object
                        nullable: true
                        type: array
                    type: object
                  replicas:
                    default: 1
                    description: How many pods serve it. With 0 there is none, and each table's own Service still answers.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  resources:
                    description: The container's requests and limits, in place of the chart's.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: The most that it may use. A worker sizes its caches from the memory limit.
                        nullable: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside.
                        nullable: true
                        type: object
                    type: object
                  tls:
                    description: Makes the gateway and the sidecars serve HTTPS.
                    nullable: true
                    properties:
                      secretName:
                        description: A Secret of type kubernetes.io/tls in the same namespace. A renewed certificate is used with no restart.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - secretName
                    type: object
                  token:
                    description: The token that the gateway and the sidecars demand. The default is generated, in the Secret that `status.token` names.
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                type: object
              sasl:
                description: Turns SASL on.
                nullable: true
                properties:
                  aws:
                    description: 'For AWS_MSK_IAM: the region, and keys or a role.'
                    nullable: true
                    oneOf:
                    - required:
                      - keys
                    - required:
                      - role
                    properties:
                      keys:
                        description: Access keys, in place of a role.
                        properties:
                          accessKeyId:
                            description: Where the access key's id is.
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                          secretAccessKey:
                            description: Where its secret is.
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                          sessionToken:
                            description: Where the session token is, for temporary keys.
                            nullable: true
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                        required:
                        - accessKeyId
                        - secretAccessKey
                        type: object
                      region:
                        description: The cluster's region, such as eu-west-1.
                        maxLength: 64
                        pattern: ^[a-z0-9-]+$
                        type: string
                      role:
                        description: A role to assume with a service account's token, in place of keys.
                        properties:
                          arn:
                            description: The role's ARN.
                            maxLength: 2048
                            pattern: '^arn:'
                            type: string
                          serviceAccountName:
                            description: The service account of this namespace that the role trusts. Pods run as it, and the operator must be allowed to create its tokens.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          stsEndpoint:
                            description: The address of STS, such as https://sts.eu-west-1.amazonaws.com.
                            maxLength: 2048
                            pattern: ^https?://[^@]+$
                            type: string
                        required:
                        - arn
                        - serviceAccountName
                        - stsEndpoint
                        type: object
                    required:
                    - region
                    type: object
                  mechanism:
                    description: How to authenticate.
                    enum:
                    - PLAIN
                    - SCRAM-SHA-256
                    - SCRAM-SHA-512
                    - OAUTHBEARER
                    - AWS_MSK_IAM
                    type: string
                  oauth:
                    description: 'For OAUTHBEARER: where tokens come from, by the client credentials grant.'
                    nullable: true
                    properties:
                      audience:
                        description: The audience to ask for.
                        nullable: true
                        type: string
                      clientId:
                        anyOf:
                        - required:
                          - key
                          - secretName
                        - required:
                          - value
                        description: The client's id, or where it is.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          value:
                            description: The name itself, in place of secretName and key.
                            type: string
                        type: object
                      clientSecret:
                        description: Where the client's secret is.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secretName
                        type: object
                      extensions:
                        additionalProperties:
                          type: string
                        description: Sent to the broker with each token, such as Confluent Cloud's logicalCluster and identityPoolId.
                        type: object
                      scope:
                        description: The scope to ask for.
                        nullable: true
                        type: string
                      tls:
                        description: Certificates for an https address.
                        nullable: true
                        properties:
                          ca:
                            description: The certificate authorities to trust, in PEM.
                            nullable: true
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                          certificate:
                            description: The client's certificate for mutual TLS, in PEM.
                            nullable: true
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                          key:
                            description: The client's private key, in PEM.
                            nullable: true
                            properties:
                              key:
                                description: The key in its data.
                                maxLength: 253
                                pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secretName
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: give both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      tokenEndpoint:
                        description: The address that issues tokens, with no credentials in it.
                        maxLength: 2048
                        pattern: ^https?://[^@]+$
                        type: string
                    required:
                    - clientId
                    - clientSecret
                    - tokenEndpoint
                    type: object
                  password:
                    description: 'For PLAIN and SCRAM: where the password is.'
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                  username:
                    anyOf:
                    - required:
                      - key
                      - secretName
                    - required:
                      - value
                    description: 'For PLAIN and SCRAM: the user''s name, or where it is.'
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      value:
                        description: The name itself, in place of secretName and key.
                        type: string
                    type: object
                required:
                - mechanism
                type: object
                x-kubernetes-validations:
                - message: give oauth with OAUTHBEARER, and with no other mechanism
                  rule: has(self.oauth) == (self.mechanism == 'OAUTHBEARER')
                - message: give aws with AWS_MSK_IAM, and with no other mechanism
                  rule: has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')
                - message: give username and password with PLAIN or SCRAM, and with no other mechanism
                  rule: has(self.username) == has(self.password) && has(self.password) != (has(self.oauth) || has(self.aws))
              schemaRegistry:
                description: Needed for the AVRO, JSON_SR and PROTOBUF formats.
                nullable: true
                properties:
                  basicAuth:
                    description: HTTP basic authentication.
                    nullable: true
                    properties:
                      password:
                        description: Where the password is.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secretName
                        type: object
                      username:
                        anyOf:
                        - required:
                          - key
                          - secretName
                        - required:
                          - value
                        description: The user's name, or where it is.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          value:
                            description: The name itself, in place of secretName and key.
                            type: string
                        type: object
                    required:
                    - password
                    - username
                    type: object
                  bearerToken:
                    description: Where a bearer token is.
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                  tls:
                    description: Certificates for an https address.
                    nullable: true
                    properties:
                      ca:
                        description: The certificate authorities to trust, in PEM.
                        nullable: true
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secretName
                        type: object
                      certificate:
                        description: The client's certificate for mutual TLS, in PEM.
                        nullable: true
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secretName
                        type: object
                      key:
                        description: The client's private key, in PEM.
                        nullable: true
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secretName
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                  url:
                    description: Its address, with no credentials in it.
                    maxLength: 2048
                    pattern: ^https?://[^@]+$
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: give basicAuth or bearerToken, not both
                  rule: '!(has(self.basicAuth) && has(self.bearerToken))'
              tls:
                description: Turns TLS on. `{}` trusts the image's certificate authorities.
                nullable: true
                properties:
                  ca:
                    description: The certificate authorities to trust, in PEM.
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                  certificate:
                    description: The client's certificate for mutual TLS, in PEM.
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                  key:
                    description: The client's private key, in PEM.
                    nullable: true
                    properties:
                      key:
                        description: The key in its data.
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secretName
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give both certificate and key, or neither
                  rule: has(self.certificate) == has(self.key)
              topicPrefix:
                default: ''
                description: Goes before `weir.` in the names of Weir's own topics, consumer groups and transactional ids. It cannot change.
                maxLength: 64
                pattern: ^[a-zA-Z0-9._-]*$
                type: string
                x-kubernetes-validations:
                - message: topicPrefix is part of each query's identity and cannot change; make another KafkaConnection
                  rule: self == oldSelf
            required:
            - bootstrapServers
            type: object
          status:
            description: What the operator last saw.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling and Stalled.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              endpoint:
                description: The address of the gateway.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              retained:
                description: The first 100 of Weir's own topics in this namespace that belong to no resource any more.
                items:
                  type: string
                type: array
              selector:
                description: The label selector of the gateway's pods.
                nullable: true
                type: string
              token:
                description: Where the token of the HTTP API is.
                nullable: true
                properties:
                  key:
                    description: The key in its data.
                    maxLength: 253
                    pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                  secretName:
                    description: The Secret's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - key
                - secretName
                type: object
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: KafkaConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Endpoint
      type: string
      jsonPath: .status.endpoint
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
---
# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: materializedtables.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: MaterializedTable
    plural: materializedtables
    shortNames:
    - mt
    singular: materializedtable
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A table: declared over a topic, or kept up to date by a query and readable by key.'
        properties:
          spec:
            description: 'A table: declared over a topic, or kept up to date by a query and readable by key.'
            properties:
              coPartitioning:
                default: Require
                description: What to do when equal keys of the sources are not in the same partition.
                enum:
                - Require
                - Repartition
                - Trust
                type: string
              commitInterval:
                default: 100ms
                description: How often results are committed.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              connection:
                default: default
                description: A KafkaConnection in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              deadLetters:
                default:
                  policy: Topic
                  retention: 30d
                description: What happens to a record that cannot be decoded, encoded or timed, or that is too late.
                properties:
                  policy:
                    default: Topic
                    description: '`Topic` writes the record to the query''s dead-letter topic. `Stall` stops before it.'
                    enum:
                    - Topic
                    - Stall
                    type: string
                  retention:
                    default: 30d
                    description: How long the dead-letter topic keeps a record. It is set when the topic is created.
                    pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                    type: string
                type: object
              deletionPolicy:
                default: Retain
                description: What deleting the resource does to the topics and volumes that Weir made for it.
                enum:
                - Retain
                - Delete
                type: string
              emitFrom:
                description: 'A later position than `startFrom`, before which state is built and nothing is written: give one field.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              idleTimeout:
                description: Lets the clock close windows once all input has stopped for this long.
                nullable: true
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              maxClockSkew:
                default: 1h
                description: How far ahead of the clock a windowed record may be.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              pod:
                description: Placement and metadata of the workers' pods.
                nullable: true
                properties:
                  affinity:
                    description: As in a pod's spec.
                    nullable: true
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to the pods' annotations. Changing one restarts the pods.
                    nullable: true
                    type: object
                  imagePullSecrets:
                    description: As in a pod's spec.
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to the pods' labels. Weir's own labels cannot be replaced.
                    nullable: true
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod's spec.
                    nullable: true
                    type: object
                  priorityClassName:
                    description: As in a pod's spec.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The pods' service account. Its token is not mounted.
                    nullable: true
                    type: string
                  tolerations:
                    description: As in a pod's spec.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    description: As in a pod's spec.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    nullable: true
                    type: array
                type: object
              replicas:
                default: 1
                description: How many workers share the partitions.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: The worker container's requests and limits, in place of the chart's.
                nullable: true
                properties:
                  limits:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: The most that it may use. A worker sizes its caches from the memory limit.
                    nullable: true
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: What the scheduler sets aside.
                    nullable: true
                    type: object
                type: object
              seedFromSink:
                default: false
                description: Begins with the totals that the sink's topic already holds.
                type: boolean
              sql:
                description: The last statement is the resource's subject. Statements before it declare sources, types and settings for this resource alone.
                maxLength: 262144
                minLength: 1
                type: string
              standbyReplicas:
                default: 0
                description: Warm copies of each partition's state, on other workers.
                format: int32
                maximum: 10.0
                minimum: 0.0
                type: integer
              startFrom:
                description: 'Where streams are first read from: give one field. The default is the earliest record. A table is always read whole.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              stateVersion:
                default: 1
                description: Change it to build new state beside the running query, which then hands over.
                format: int32
                minimum: 1.0
                type: integer
              storage:
                description: Each worker's volume, if the query keeps state.
                nullable: true
                properties:
                  size:
                    description: The size of each worker's volume. It can grow if the storage class allows that.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: The storage class of new volumes, if not the cluster's default.
                    nullable: true
                    type: string
                type: object
              suspend:
                default: false
                description: Stops the pods, and keeps everything else.
                type: boolean
            required:
            - sql
            type: object
          status:
            description: What the operator last saw.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling, Stalled and, for a query with workers, Processing.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              createdTopics:
                additionalProperties:
                  type: string
                description: The sink and the declared topics that Weir created for this resource, each with its id.
                type: object
              deadLetterTopic:
                description: Where records that cannot be processed go.
                nullable: true
                type: string
              endpoint:
                description: The address of the workers' HTTP API.
                nullable: true
                type: string
              epoch:
                description: Counts the changes to the plan, and to the map from partitions to workers.
                format: int64
                nullable: true
                type: integer
              incident:
                description: The incident that has stalled the query. The annotation weir.dev/resume with this value accepts it.
                nullable: true
                type: string
              lag:
                description: Offsets that the workers have yet to read, over all inputs.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              queryId:
                description: 'The query''s identity in Kafka: its consumer group, and the start of its own topics'' names.'
                nullable: true
                type: string
              readyReplicas:
                default: 0
                description: How many of them are processing.
                format: int32
                type: integer
              rebuildLag:
                description: Offsets that the state being rebuilt has yet to read.
                format: int64
                nullable: true
                type: integer
              replicas:
                default: 0
                description: How many workers' pods exist.
                format: int32
                type: integer
              schema:
                description: Its columns, each with its type.
                items:
                  type: string
                type: array
              selector:
                description: The label selector of the workers' pods.
                nullable: true
                type: string
              sink:
                description: The subject's topic.
                nullable: true
                type: string
              sources:
                description: The streams and tables that the query reads, by their names in SQL.
                items:
                  type: string
                type: array
              subject:
                description: The name of the stream or table, in SQL.
                nullable: true
                type: string
              transition:
                description: What the workers are doing to get from one plan to the next.
                nullable: true
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: MaterializedTable
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Processing
      type: string
      jsonPath: .status.conditions[?(@.type=="Processing")].status
      priority: 0
    - name: Workers
      type: integer
      jsonPath: .status.readyReplicas
    - name: Lag
      type: integer
      jsonPath: .status.lag
    - name: Topic
      type: string
      jsonPath: .status.sink
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
---
# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamqueries.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: StreamQuery
    plural: streamqueries
    shortNames:
    - sq
    singular: streamquery
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A stream: declared over a topic, or written by a query.'
        properties:
          spec:
            description: 'A stream: declared over a topic, or written by a query.'
            properties:
              coPartitioning:
                default: Require
                description: What to do when equal keys of the sources are not in the same partition.
                enum:
                - Require
                - Repartition
                - Trust
                type: string
              commitInterval:
                default: 100ms
                description: How often results are committed.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              connection:
                default: default
                description: A KafkaConnection in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              deadLetters:
                default:
                  policy: Topic
                  retention: 30d
                description: What happens to a record that cannot be decoded, encoded or timed, or that is too late.
                properties:
                  policy:
                    default: Topic
                    description: '`Topic` writes the record to the query''s dead-letter topic. `Stall` stops before it.'
                    enum:
                    - Topic
                    - Stall
                    type: string
                  retention:
                    default: 30d
                    description: How long the dead-letter topic keeps a record. It is set when the topic is created.
                    pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                    type: string
                type: object
              deletionPolicy:
                default: Retain
                description: What deleting the resource does to the topics and volumes that Weir made for it.
                enum:
                - Retain
                - Delete
                type: string
              emitFrom:
                description: 'A later position than `startFrom`, before which state is built and nothing is written: give one field.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              idleTimeout:
                description: Lets the clock close windows once all input has stopped for this long.
                nullable: true
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              maxClockSkew:
                default: 1h
                description: How far ahead of the clock a windowed record may be.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              pod:
                description: Placement and metadata of the workers' pods.
                nullable: true
                properties:
                  affinity:
                    description: As in a pod's spec.
                    nullable: true
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to the pods' annotations. Changing one restarts the pods.
                    nullable: true
                    type: object
                  imagePullSecrets:
                    description: As in a pod's spec.
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to the pods' labels. Weir's own labels cannot be replaced.
                    nullable: true
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod's spec.
                    nullable: true
                    type: object
                  priorityClassName:
                    description: As in a pod's spec.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The pods' service account. Its token is not mounted.
                    nullable: true
                    type: string
                  tolerations:
                    description: As in a pod's spec.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    description: As in a pod's spec.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    nullable: true
                    type: array
                type: object
              replicas:
                default: 1
                description: How many workers share the partitions.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: The worker container's requests and limits, in place of the chart's.
                nullable: true
                properties:
                  limits:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: The most that it may use. A worker sizes its caches from the memory limit.
                    nullable: true
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: What the scheduler sets aside.
                    nullable: true
                    type: object
                type: object
              seedFromSink:
                default: false
                description: Begins with the totals that the sink's topic already holds.
                type: boolean
              sql:
                description: The last statement is the resource's subject. Statements before it declare sources, types and settings for this resource alone.
                maxLength: 262144
                minLength: 1
                type: string
              standbyReplicas:
                default: 0
                description: Warm copies of each partition's state, on other workers.
                format: int32
                maximum: 10.0
                minimum: 0.0
                type: integer
              startFrom:
                description: 'Where streams are first read from: give one field. The default is the earliest record. A table is always read whole.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              stateVersion:
                default: 1
                description: Change it to build new state beside the running query, which then hands over.
                format: int32
                minimum: 1.0
                type: integer
              storage:
                description: Each worker's volume, if the query keeps state.
                nullable: true
                properties:
                  size:
                    description: The size of each worker's volume. It can grow if the storage class allows that.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: The storage class of new volumes, if not the cluster's default.
                    nullable: true
                    type: string
                type: object
              suspend:
                default: false
                description: Stops the pods, and keeps everything else.
                type: boolean
            required:
            - sql
            type: object
          status:
            description: What the operator last saw.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling, Stalled and, for a query with workers, Processing.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              createdTopics:
                additionalProperties:
                  type: string
                description: The sink and the declared topics that Weir created for this resource, each with its id.
                type: object
              deadLetterTopic:
                description: Where records that cannot be processed go.
                nullable: true
                type: string
              endpoint:
                description: The address of the workers' HTTP API.
                nullable: true
                type: string
              epoch:
                description: Counts the changes to the plan, and to the map from partitions to workers.
                format: int64
                nullable: true
                type: integer
              incident:
                description: The incident that has stalled the query. The annotation weir.dev/resume with this value accepts it.
                nullable: true
                type: string
              lag:
                description: Offsets that the workers have yet to read, over all inputs.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              queryId:
                description: 'The query''s identity in Kafka: its consumer group, and the start of its own topics'' names.'
                nullable: true
                type: string
              readyReplicas:
                default: 0
                description: How many of them are processing.
                format: int32
                type: integer
              rebuildLag:
                description: Offsets that the state being rebuilt has yet to read.
                format: int64
                nullable: true
                type: integer
              replicas:
                default: 0
                description: How many workers' pods exist.
                format: int32
                type: integer
              schema:
                description: Its columns, each with its type.
                items:
                  type: string
                type: array
              selector:
                description: The label selector of the workers' pods.
                nullable: true
                type: string
              sink:
                description: The subject's topic.
                nullable: true
                type: string
              sources:
                description: The streams and tables that the query reads, by their names in SQL.
                items:
                  type: string
                type: array
              subject:
                description: The name of the stream or table, in SQL.
                nullable: true
                type: string
              transition:
                description: What the workers are doing to get from one plan to the next.
                nullable: true
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: StreamQuery
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Processing
      type: string
      jsonPath: .status.conditions[?(@.type=="Processing")].status
      priority: 0
    - name: Workers
      type: integer
      jsonPath: .status.readyReplicas
    - name: Lag
      type: integer
      jsonPath: .status.lag
    - name: Topic
      type: string
      jsonPath: .status.sink
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
