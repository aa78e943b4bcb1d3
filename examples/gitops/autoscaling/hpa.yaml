# The same without KEDA. An adapter must serve weir_worker_lag, summed by pod, as a custom metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: revenue, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: weir.dev/v1alpha1, kind: MaterializedTable, name: revenue}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: weir_worker_lag}
        target: {type: AverageValue, averageValue: 100k}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 120}
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 1800}]
