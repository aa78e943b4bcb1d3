# For `promtool test rules`. Each test has a series that must fire its alert, and one that must not.
rule_files: [../../charts/weir/monitoring/alerts.yaml]
tests:
  - name: an outage that lasts is an alert through a change of leader, and a short one is not
    interval: 1m
    input_series:
      - series: weir_operator_resource_condition{pod="a", resource_namespace="shop", kind="StreamQuery", name="down", condition="Processing"}
        values: 1 0x5 stale
      - series: weir_operator_resource_condition{pod="b", resource_namespace="shop", kind="StreamQuery", name="down", condition="Processing"}
        values: _x7 0x10
      - series: weir_operator_resource_condition{pod="b", resource_namespace="shop", kind="StreamQuery", name="restarted", condition="Processing"}
        values: 1x8 0x5
    alert_rule_test:
      - eval_time: 12m
        alertname: WeirQueryNotProcessing
        exp_alerts:
          - exp_labels: {severity: critical, resource_namespace: shop, kind: StreamQuery, name: down}
            exp_annotations: {summary: StreamQuery shop/down is not processing.}

  - name: a stalled resource is an alert, and one that reconciles is not
    interval: 1m
    input_series:
      - series: weir_operator_resource_condition{resource_namespace="shop", kind="StreamQuery", name="typo", condition="Stalled"}
        values: 1x10
      - series: weir_operator_resource_condition{resource_namespace="shop", kind="StreamQuery", name="new", condition="Reconciling"}
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirResourceStalled
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: shop, kind: StreamQuery, name: typo}
            exp_annotations: {summary: "StreamQuery shop/typo is stalled, and needs a person."}

  - name: lag that grows is an alert, and a backlog that shrinks is not
    interval: 1m
    input_series:
      - {series: 'weir_worker_lag{namespace="shop", query="slow", partition="0"}', values: 0+500x40}
      - {series: 'weir_worker_lag{namespace="shop", query="slow", partition="1"}', values: 0+500x40}
      - {series: 'weir_worker_lag{namespace="shop", query="backfill", partition="0"}', values: 9000000-1000x40}
      - {series: 'weir_worker_lag{namespace="shop", query="small", partition="0"}', values: 0+1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: WeirQueryFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, query: slow}
            exp_annotations: {summary: "slow is 35k records behind, and losing ground."}

  - name: new dead letters are an alert, even the very first, and old ones are not
    interval: 1m
    input_series:
      - {series: 'weir_worker_dead_letters_total{namespace="shop", query="first", reason="decode"}', values: _x17 1x5}
      - {series: 'weir_worker_dead_letters_total{namespace="shop", query="more", reason="late"}', values: 3x17 4x5}
      - {series: 'weir_worker_dead_letters_total{namespace="shop", query="old", reason="late"}', values: 3x25}
    alert_rule_test:
      - eval_time: 20m
        alertname: WeirDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, query: first, reason: decode}
            exp_annotations: {summary: first has written dead letters for the reason decode.}
          - exp_labels: {severity: warning, namespace: shop, query: more, reason: late}
            exp_annotations: {summary: more has written dead letters for the reason late.}

  - name: slow commits are an alert, and an idle query's absent ones are not
    interval: 1m
    input_series:
      - {series: 'weir_worker_commit_seconds_total{namespace="shop", query="slow"}', values: 0+60x20}
      - {series: 'weir_worker_commits_total{namespace="shop", query="slow"}', values: 0+30x20}
      - {series: 'weir_worker_commit_seconds_total{namespace="shop", query="idle"}', values: 9x20}
      - {series: 'weir_worker_commits_total{namespace="shop", query="idle"}', values: 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: WeirSlowCommits
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, query: slow}
            exp_annotations: {summary: The commits of slow take 2s.}

  - name: queries that fail are an alert, however many probes succeed, and a caller's mistakes are not
    interval: 1m
    input_series:
      - {series: 'weir_http_requests_total{namespace="shop", pod="a", route="/query-stream", status="503"}', values: 0+10x20}
      - {series: 'weir_http_requests_total{namespace="shop", pod="a", route="/query-stream", status="200"}', values: 0+30x20}
      - {series: 'weir_http_requests_total{namespace="shop", pod="a", route="/readyz", status="200"}', values: 0+9000x20}
      - {series: 'weir_http_requests_total{namespace="shop", pod="b", route="/query", status="400"}', values: 0+10x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: WeirPullQueriesFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pod: a}
            exp_annotations: {summary: shop/a fails 25% of its queries.}

  - name: having no leader is an alert, and having a candidate beside one is not
    interval: 1m
    input_series:
      - {series: 'weir_operator_leader{pod="a"}', values: 1x9 stale}
      - {series: 'weir_operator_leader{pod="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: WeirOperatorDown, exp_alerts: []}
      - eval_time: 16m
        alertname: WeirOperatorDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No Weir operator leads, so changes and status wait."}
