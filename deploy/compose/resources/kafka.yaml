# Where events go. It takes the connection keys of Dapr's pubsub.kafka: see docs/components.md.
apiVersion: dapr.io/v1alpha1
kind: Component
metadata:
  name: kafka
spec:
  type: pubsub.kafka-txn
  version: v1
  metadata:
    - name: brokers
      value: "kafka:19092"
    - name: authType
      value: none
scopes: [sluice]
