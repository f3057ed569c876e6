apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: east}
spec:
  type: pubsub.kafka-txn
  version: v1
  metadata:
    - {name: brokers, value: "localhost:9092"}
    - {name: authType, value: none}
---
apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: west}
spec:
  type: pubsub.kafka-txn
  version: v1
  metadata:
    - {name: brokers, value: "localhost:9192"}
    - {name: authType, value: none}
---
# Positions live on the cluster that is written to, so that one transaction covers them and the records.
apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: offsets}
spec:
  type: state.kafka-txn
  version: v1
  metadata:
    - {name: brokers, value: "localhost:9192"}
    - {name: authType, value: none}
    - {name: topic, value: sluice-state}
