# Moves a stream of orders to Kafka, and keeps one document for each order in MongoDB: see docs/mongodb.md.
#   sluice send shop.orders --create --id-field id < examples/mongodb/orders.jsonl
#   sluice topics create shop.orders --resources-path examples/mongodb
#   sluice run --resources-path examples/mongodb &
#   mongosh shop --eval 'db.orders.find()'
# MongoDB would read the fourth order's "$unset" as an operator, so it goes to shop.orders.errors.
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders-to-kafka}
spec:
  source:
    rabbitmq: {addresses: ["localhost:5552"], streams: [shop.orders], key: messageId}
  sink:
    pubsub: {component: kafka, topic: shop.orders, format: raw}
  state: {component: offsets}
---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders-to-mongodb}
spec:
  source:
    kafka: {component: kafka, topics: [shop.orders]}
  transforms:
    # A tombstone has only a key. This gives it the field by which it finds the document to delete.
    - keyToField: {field: order}
    - remove: [id, card]
    - convertTime: {field: placed, to: timestamp}
  sink:
    mongodb:
      uri: mongodb://localhost:27017/
      database: shop
      collection: orders
      keys: [order]
      write: merge
  deadLetter: {topic: shop.orders.errors}
  state: {component: offsets}
