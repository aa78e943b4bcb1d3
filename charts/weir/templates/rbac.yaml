{{- define "weir.rules" }}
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
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "weir.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "weir.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "weir.name" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "weir.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "weir.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "weir.name" . }}, namespace: {{ quote .Release.Namespace }}}
{{- include "weir.grant" (dict "root" . "name" (include "weir.name" .) "rules" (include "weir.rules" .)) }}
