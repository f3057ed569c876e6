# yaml-language-server: $schema=../docs/pipeline.schema.json
# Moves the stream "orders" to the topic "orders". Every setting is in docs/reference.md.
apiVersion: sluice/v1
kind: Pipeline
metadata:
  name: orders
spec:
  source:
    rabbitmq:
      host: localhost
      port: 5552
      vhost: /
      username: guest
      password: guest # any value may be {secretKeyRef: {name, key}}, {envRef: NAME} or {fileRef: PATH}
      streams: [orders] # and/or superStreams: [clicks]
      start: first # or last, next, {offset: 7}, {time: RFC 3339}; used only while no position is stored
      key: messageId # or none, correlationId, {property: tenant}
  sink:
    pubsub:
      component: kafka
      topic: orders
  state:
    component: offsets
