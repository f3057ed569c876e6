// Package conformance tests state.kafka-txn and pubsub.kafka-txn as any Dapr app would use them:
// with components-contrib's own suites, through a real daprd, and against a secured Kafka.
package conformance
