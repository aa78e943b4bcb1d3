# Scales the table `revenue` on its lag. Leave `replicas` out of its spec, or a sync will undo this.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: revenue, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: weir.dev/v1alpha1, kind: MaterializedTable, name: revenue}
  minReplicaCount: 1
  # Workers beyond the number of partitions are idle.
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      # Each step copies state, and lag is near zero whenever there are just enough workers.
      behavior:
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 1800}]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # The label is the resource's status.queryId.
        query: sum(weir_worker_lag{query="weir.shop.REVENUE"})
        # For each worker.
        threshold: "100000"
