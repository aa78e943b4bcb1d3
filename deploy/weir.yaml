# Generated from charts/weir by `make generate`. Apply crds/ first.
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
  name: weir-operator-weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [weir.dev]
    resources: [kafkaconnections, streamqueries, materializedtables]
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
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  # It reads the Secrets that a connection names, and can list none.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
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
  name: weir-operator-weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: "weir"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weir-operator-weir-system}
subjects:
  - kind: ServiceAccount
    name: weir-operator
    namespace: "weir-system"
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
  - kind: ServiceAccount
    name: weir-operator
    namespace: "weir-system"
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
          args:
            - operator
            - --lease=weir-operator
          env:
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
                  "image": "weir:0.1.0",
                  "imagePullPolicy": "IfNotPresent",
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
          volumeMounts:
            - {name: credentials, mountPath: /tmp}
      volumes:
        # The Kafka clients read credentials from files, which never reach a disk.
        - name: credentials
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
