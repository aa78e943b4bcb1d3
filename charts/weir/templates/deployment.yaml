{{- $operator := .Values.operator }}
{{- $image := dict "image" (include "weir.image" .) "imagePullPolicy" .Values.image.pullPolicy -}}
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
      {{- range $field := list "nodeSelector" "affinity" "tolerations" "priorityClassName" "imagePullSecrets" }}
      {{- with get $operator $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ quote $image.image }}
          imagePullPolicy: {{ $image.imagePullPolicy }}
          args:
            - operator
            - --lease={{ include "weir.name" . }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
          env:
            - name: WEIR_DEFAULTS
              # Kubernetes expands $(NAME) here, and reads $$ as $.
              value: |- {{- merge $image .Values.defaults | toPrettyJson | replace "$" "$$" | nindent 16 }}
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
          resources: {{- toYaml $operator.resources | nindent 12 }}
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
