groups:
  - name: weir
    rules:
      - alert: WeirQueryNotProcessing
        # Aggregated, so that a change of leader does not start the wait again.
        expr: max by (resource_namespace, kind, name) (weir_operator_resource_condition{condition="Processing"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is not processing."
      - alert: WeirResourceStalled
        expr: max by (resource_namespace, kind, name) (weir_operator_resource_condition{condition="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is stalled, and needs a person."
      - alert: WeirQueryFallingBehind
        expr: |
          sum by (namespace, query) (weir_worker_lag) > 10000
          and sum by (namespace, query) (weir_worker_lag) > sum by (namespace, query) (weir_worker_lag offset 15m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.query }} is {{ $value | humanize }} records behind, and losing ground."
      - alert: WeirDeadLetters
        # A series begins at its first dead letters, which `increase` does not count.
        expr: |
          sum by (namespace, query, reason) (
            increase(weir_worker_dead_letters_total[10m]) > 0
            or (weir_worker_dead_letters_total unless weir_worker_dead_letters_total offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.query }} has written dead letters for the reason {{ $labels.reason }}."
      - alert: WeirSlowCommits
        expr: |
          sum by (namespace, query) (rate(weir_worker_commit_seconds_total[5m]))
          / sum by (namespace, query) (rate(weir_worker_commits_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The commits of {{ $labels.query }} take {{ $value | humanizeDuration }}."
      - alert: WeirPullQueriesFailing
        expr: |
          sum by (namespace, pod) (rate(weir_http_requests_total{route=~"/query.*|/v1/tables.*", status=~"5.."}[5m]))
          / sum by (namespace, pod) (rate(weir_http_requests_total{route=~"/query.*|/v1/tables.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} fails {{ $value | humanizePercentage }} of its queries."
      - alert: WeirOperatorDown
        expr: absent(weir_operator_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No Weir operator leads, so changes and status wait.
