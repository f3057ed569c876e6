# Where positions are stored: a Dapr state store on a compacted topic, in the same cluster as the events.
apiVersion: dapr.io/v1alpha1
kind: Component
metadata:
  name: offsets
spec:
  type: state.kafka-txn
  version: v1
  metadata:
    - name: brokers
      value: "kafka:19092"
    - name: authType
      value: none
    - name: topic
      value: sluice-state
scopes: [sluice]
