{{- $operator := .Values.operator -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "weir.metadata" . | nindent 2 }}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels: {{- include "weir.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "weir.labels" . | fromYaml) $operator.podLabels | toYaml | nindent 8 }}
      {{- with $operator.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "weir.name" . }}
      {{- include "weir.pod" . | nindent 6 }}
      containers:
        - name: operator
          {{- include "weir.container" . | nindent 10 }}
            - --lease={{ include "weir.name" . }}
            - --concurrent-upgrades={{ $operator.concurrentUpgrades }}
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
{{- if gt (int $operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "weir.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "weir.selector" . | nindent 6 }}
{{- end }}
