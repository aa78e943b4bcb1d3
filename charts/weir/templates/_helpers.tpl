{{- define "weir.name" -}}
{{ .Release.Name | trunc 53 | trimSuffix "-" }}-operator
{{- end }}

{{- define "weir.image" -}}
{{ with .Values.image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "weir.selector" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "weir.labels" -}}
{{ include "weir.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. */}}
{{- define "weir.metadata" -}}
name: {{ include "weir.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "weir.labels" . | nindent 2 }}
{{- end }}

{{/* The same, with more labels. It takes the root and the labels. */}}
{{- define "weir.labelledMetadata" -}}
{{- $metadata := include "weir.metadata" (first .) | fromYaml }}
{{- merge $metadata (dict "labels" (last .)) | toYaml }}
{{- end }}

{{/* Grants `rules` to the service account `name` wherever the operator watches. */}}
{{- define "weir.grant" }}
{{- $root := .root }}
{{- $role := printf "%s-%s" .name $root.Release.Namespace }}
{{- range $namespace := $root.Values.namespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $role "labels" (include "weir.labels" $root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- $.rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.name }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}

{{/* Where the chart's own pods run, and as whom. */}}
{{- define "weir.pod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "nodeSelector" "affinity" "tolerations" "priorityClassName" "imagePullSecrets" }}
{{- with get $.Values.operator $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What their containers share. It ends within `args`. */}}
{{- define "weir.container" -}}
image: {{ include "weir.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.operator.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - name: WEIR_IMAGE
    value: {{ include "weir.image" . | quote }}
  # Each call to Kafka has short-lived threads, whose memory the allocator would keep for seconds.
  - {name: MIMALLOC_PURGE_DELAY, value: "0"}
  - name: WEIR_DEFAULTS
    # Kubernetes expands $(NAME) here, and reads $$ as $.
    value: |- {{- include "weir.defaults" . | replace "$" "$$" | nindent 6 }}
args:
  - operator
  - --log-format={{ .Values.logFormat }}
  {{- range .Values.namespaces }}
  - --namespace={{ . }}
  {{- end }}
{{- end }}

{{/* What the operator is told about the pods that it makes. */}}
{{- define "weir.defaults" -}}
{{- $defaults := dict "imagePullPolicy" .Values.image.pullPolicy "logFormat" .Values.logFormat }}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" $.Release.Namespace) }}
{{- $operator := dict "namespaceSelector" $namespace "podSelector" (dict "matchLabels" (include "weir.selector" $ | fromYaml)) }}
{{- $_ := set $defaults "ingress" (dict "status" (prepend .metricsFrom $operator) "http" (concat .metricsFrom .clientsFrom | default list)) }}
{{- end }}
{{- end }}
{{- merge $defaults .Values.defaults | toPrettyJson }}
{{- end }}
