# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: materializedtables.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: MaterializedTable
    plural: materializedtables
    shortNames:
    - mt
    singular: materializedtable
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A table: declared over a topic, or kept up to date by a query and readable by key.'
        properties:
          spec:
            description: 'A table: declared over a topic, or kept up to date by a query and readable by key.'
            properties:
              coPartitioning:
                default: Require
                description: What to do when equal keys of the sources are not in the same partition.
                enum:
                - Require
                - Repartition
                - Trust
                type: string
              commitInterval:
                default: 100ms
                description: How often results are committed.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              connection:
                default: default
                description: A KafkaConnection in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              deadLetters:
                default:
                  policy: Topic
                  retention: 30d
                description: What happens to a record that cannot be decoded, encoded or timed, or that is too late.
                properties:
                  policy:
                    default: Topic
                    description: '`Topic` writes the record to the query''s dead-letter topic. `Stall` stops before it.'
                    enum:
                    - Topic
                    - Stall
                    type: string
                  retention:
                    default: 30d
                    description: How long the dead-letter topic keeps a record. It is set when the topic is created.
                    pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                    type: string
                type: object
              deletionPolicy:
                default: Retain
                description: What deleting the resource does to the topics and volumes that Weir made for it.
                enum:
                - Retain
                - Delete
                type: string
              emitFrom:
                description: 'A later position than `startFrom`, before which state is built and nothing is written: give one field.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              idleTimeout:
                description: Lets the clock close windows once all input has stopped for this long.
                nullable: true
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              maxClockSkew:
                default: 1h
                description: How far ahead of the clock a windowed record may be.
                pattern: ^[1-9][0-9]{0,8}(ms|s|m|h|d)$
                type: string
              pod:
                description: Placement and metadata of the workers' pods.
                nullable: true
                properties:
                  affinity:
                    description: As in a pod's spec.
                    nullable: true
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to the pods' annotations. Changing one restarts the pods.
                    nullable: true
                    type: object
                  imagePullSecrets:
                    description: As in a pod's spec.
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to the pods' labels. Weir's own labels cannot be replaced.
                    nullable: true
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod's spec.
                    nullable: true
                    type: object
                  priorityClassName:
                    description: As in a pod's spec.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The pods' service account. Its token is not mounted.
                    nullable: true
                    type: string
                  tolerations:
                    description: As in a pod's spec.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    description: As in a pod's spec.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    nullable: true
                    type: array
                type: object
              replicas:
                default: 1
                description: How many workers share the partitions.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: The worker container's requests and limits, in place of the chart's.
                nullable: true
                properties:
                  limits:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: The most that it may use. A worker sizes its caches from the memory limit.
                    nullable: true
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: What the scheduler sets aside.
                    nullable: true
                    type: object
                type: object
              seedFromSink:
                default: false
                description: Begins with the totals that the sink's topic already holds.
                type: boolean
              sql:
                description: The last statement is the resource's subject. Statements before it declare sources, types and settings for this resource alone.
                maxLength: 262144
                minLength: 1
                type: string
              standbyReplicas:
                default: 0
                description: Warm copies of each partition's state, on other workers.
                format: int32
                maximum: 10.0
                minimum: 0.0
                type: integer
              startFrom:
                description: 'Where streams are first read from: give one field. The default is the earliest record. A table is always read whole.'
                nullable: true
                oneOf:
                - required:
                  - position
                - required:
                  - time
                - required:
                  - consumerGroup
                properties:
                  consumerGroup:
                    description: The offsets that this consumer group has committed.
                    type: string
                  position:
                    description: One end of each partition.
                    enum:
                    - Earliest
                    - Latest
                    type: string
                  time:
                    description: The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
                    format: date-time
                    type: string
                type: object
              stateVersion:
                default: 1
                description: Change it to build new state beside the running query, which then hands over.
                format: int32
                minimum: 1.0
                type: integer
              storage:
                description: Each worker's volume, if the query keeps state.
                nullable: true
                properties:
                  size:
                    description: The size of each worker's volume. It can grow if the storage class allows that.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: The storage class of new volumes, if not the cluster's default.
                    nullable: true
                    type: string
                type: object
              suspend:
                default: false
                description: Stops the pods, and keeps everything else.
                type: boolean
            required:
            - sql
            type: object
          status:
            description: What the operator last saw.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling, Stalled and, for a query with workers, Processing.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              createdTopics:
                additionalProperties:
                  type: string
                description: The sink and the declared topics that Weir created for this resource, each with its id.
                type: object
              deadLetterTopic:
                description: Where records that cannot be processed go.
                nullable: true
                type: string
              endpoint:
                description: The address of the workers' HTTP API.
                nullable: true
                type: string
              epoch:
                description: Counts the changes to the plan, and to the map from partitions to workers.
                format: int64
                nullable: true
                type: integer
              incident:
                description: The incident that has stalled the query. The annotation weir.dev/resume with this value accepts it.
                nullable: true
                type: string
              lag:
                description: Offsets that the workers have yet to read, over all inputs.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              queryId:
                description: 'The query''s identity in Kafka: its consumer group, and the start of its own topics'' names.'
                nullable: true
                type: string
              readyReplicas:
                default: 0
                description: How many of them are processing.
                format: int32
                type: integer
              rebuildLag:
                description: Offsets that the state being rebuilt has yet to read.
                format: int64
                nullable: true
                type: integer
              replicas:
                default: 0
                description: How many workers' pods exist.
                format: int32
                type: integer
              schema:
                description: Its columns, each with its type.
                items:
                  type: string
                type: array
              selector:
                description: The label selector of the workers' pods.
                nullable: true
                type: string
              sink:
                description: The subject's topic.
                nullable: true
                type: string
              sources:
                description: The streams and tables that the query reads, by their names in SQL.
                items:
                  type: string
                type: array
              subject:
                description: The name of the stream or table, in SQL.
                nullable: true
                type: string
              transition:
                description: What the workers are doing to get from one plan to the next.
                nullable: true
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: MaterializedTable
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Processing
      type: string
      jsonPath: .status.conditions[?(@.type=="Processing")].status
      priority: 0
    - name: Workers
      type: integer
      jsonPath: .status.readyReplicas
    - name: Lag
      type: integer
      jsonPath: .status.lag
    - name: Topic
      type: string
      jsonPath: .status.sink
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
