kafka:
  authType: password
  saslUsername: "0123"
  saslPassword: {secretKeyRef: {name: kafka, key: password}}
  disableTls: true
components:
  kafka: {metadata: {maxMessageBytes: 10000000}}
  stock: {type: pubsub.kafka}
pipelines:
  orders:
    source:
      rabbitmq:
        password: {secretKeyRef: {name: rabbitmq, key: password}}
        streams: [orders, {secretKeyRef: {name: stream}}]
        start: {offset: 12345678901}
    sink: {pubsub: {component: kafka, topic: $source}}
    state: {component: offsets}
  copy: |
    apiVersion: sluice/v1
    kind: Pipeline
    metadata: {name: copy}
    spec:
      source: {kafka: {component: stock, topics: [a]}}
      sink: {pubsub: {component: kafka, topic: b}}
      state: {component: offsets}
secrets: [keystore]
api: {existingSecret: mine, openIngress: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
alerts: {enabled: true, labels: {release: prometheus}}
keda: {enabled: true, prometheusURL: "http://prometheus:9090", authenticationRef: {name: login}}
podDisruptionBudget: {maxUnavailable: 50%}
imagePullSecrets: [{name: registry}]
serviceAccountName: sluice
podAnnotations: {dapr.io/volume-mounts-rw: "scratch:/scratch", dapr.io/max-body-size: 16Mi}
podLabels: {team: data}
extraArgs: [--log-level=debug]
extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
nodeSelector: {disk: ssd}
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
