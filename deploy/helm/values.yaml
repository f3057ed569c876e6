# docs/kubernetes.md explains these.

# sidecar: with Dapr 1.18 or later, on Kubernetes 1.29 or later. embedded: one container, without Dapr.
mode: sidecar

# Positions are stored under the app id, so a new one starts anew. Two releases on one state topic need two.
appID: sluice

image:
  repository: sluice # build it from the Dockerfile, and push it to your registry
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Metadata that every Kafka Component below shares. Any value may be {secretKeyRef: {name: SECRET, key: KEY}}.
kafka:
  brokers: kafka:9092
  authType: none

# Dapr Components by name, each with a type and perhaps metadata of its own. null removes one.
components:
  kafka:
    type: pubsub.kafka-txn
  offsets:
    type: state.kafka-txn
    metadata:
      topic: sluice-state

# Pipelines by name: the spec of each, or the text of a whole file. Edits are applied without a restart.
pipelines: {}
#  orders:
#    source:
#      rabbitmq:
#        host: rabbitmq
#        username: sluice
#        password: {secretKeyRef: {name: rabbitmq, key: password}}
#        streams: [orders]
#    sink:
#      pubsub: {component: kafka, topic: orders}
#    state: {component: offsets}

# More Secrets to mount at /etc/sluice/secrets/NAME, such as key stores. Those of secretKeyRefs are mounted anyway.
secrets: []

api:
  # A Secret with the key "token". By default the chart makes one, with a random token.
  existingSecret: ""
  # Lets senders that cannot carry a token, such as Knative's, reach the HTTP sources.
  openIngress: false

log:
  level: info
  format: json

resources:
  requests: {cpu: 100m, memory: 256Mi}
componentsResources:
  requests: {cpu: 100m, memory: 128Mi}

# For the last commits, and then for daprd and the components to end.
terminationGracePeriodSeconds: 60

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  maxWaitSeconds: 300

# Needs KEDA, and a Prometheus that scrapes the ServiceMonitor.
keda:
  enabled: false
  prometheusURL: ""
  authenticationRef: {}
  minReplicas: 1
  maxReplicas: 4 # more than there are partitions would stand by
  lagPerReplica: 100000

# 65532 is daprd's user too, so it can open the components' socket.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
