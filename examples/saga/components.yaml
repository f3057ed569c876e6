apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: kafka}
spec:
  type: pubsub.kafka-txn
  version: v1
  metadata:
    - {name: brokers, value: "localhost:9092"}
    - {name: authType, value: none}
---
apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: offsets}
spec:
  type: state.kafka-txn
  version: v1
  metadata:
    - {name: brokers, value: "localhost:9092"}
    - {name: authType, value: none}
    - {name: topic, value: sluice-state}
