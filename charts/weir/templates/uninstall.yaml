{{- /* With the operator gone, its finalizers would hold up every deletion. This Job removes them. */}}
{{- define "weir.uninstallRules" }}
- apiGroups: [weir.dev]
  resources: [streamqueries, materializedtables]
  verbs: [list, patch]
{{- end }}
{{- $name := include "weir.name" . | trimSuffix "operator" | printf "%suninstall" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $labels := merge (dict "app.kubernetes.io/component" "uninstall") (include "weir.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
{{- include "weir.grant" (dict "root" . "name" $name "annotations" $hook "rules" (include "weir.uninstallRules" .)) }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $metadata | toYaml | nindent 2 }}
spec:
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- merge $labels .Values.operator.podLabels | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      {{- include "weir.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "weir.container" . | nindent 10 }}
            - --remove-finalizers
