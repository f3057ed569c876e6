# Moves the stream "orders" to the topic "orders". Every setting is in docs/reference.md.
apiVersion: sluice/v1
kind: Pipeline
metadata:
  name: orders
spec:
  source:
    rabbitmq:
      host: rabbitmq
      port: 5552
      vhost: /
      username: guest
      password: guest
      streams: [orders] # and/or superStreams: [clicks]
      start: first # or last, next, {offset: 7}, {time: RFC 3339}; used only while no position is stored
      key: messageId # or none, correlationId, {property: tenant}
  sink:
    pubsub:
      component: kafka
      topic: orders
  state:
    component: offsets
