{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "weir.labelledMetadata" (list . .Values.podMonitor.labels) | nindent 2 }}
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
    # A pod is scraped by its address, which no certificate names. A scrape carries no credential.
    - {port: https, scheme: https, tlsConfig: {insecureSkipVerify: true}}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "weir.labelledMetadata" (list . .Values.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "weir.labelledMetadata" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  weir.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
