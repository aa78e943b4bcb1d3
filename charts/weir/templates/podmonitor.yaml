{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "weir.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "weir.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    {{- if .Values.namespaces }}
    matchNames: {{ append .Values.namespaces .Release.Namespace | uniq | toJson }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
  podTargetLabels: [app.kubernetes.io/instance, app.kubernetes.io/component]
  podMetricsEndpoints:
    - port: status
    - port: http
{{- end }}
