# Turns JSON orders into Avro with a schema file, and that into JSON again: see docs/formats.md.
#   sluice topics create shop.orders shop.orders.avro shop.orders.json --resources-path examples/avro
#   kcat -b localhost:9092 -P -t shop.orders -l examples/avro/orders.txt
#   sluice run --resources-path examples/avro &
#   kcat -b localhost:9092 -C -t shop.orders.json
# The second order does not fit the schema, and goes to shop.orders.errors.
#
# For a schema registry, add schemaRegistryURL to the Component kafka. The first pipeline then
# registers the file and puts its id in each record; give the second plain "valueFormat: avro".
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders-to-avro}
spec:
  source:
    kafka: {component: kafka, topics: [shop.orders]}
  sink:
    pubsub:
      component: kafka
      topic: shop.orders.avro
      valueFormat: {type: avro, schemaFile: order.avsc}
  deadLetter: {topic: shop.orders.errors}
  state: {component: offsets}
---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders-from-avro}
spec:
  source:
    kafka:
      component: kafka
      topics: [shop.orders.avro]
      valueFormat: {type: avro, schemaFile: order.avsc}
  sink:
    pubsub: {component: kafka, topic: shop.orders.json, valueFormat: json}
  state: {component: offsets}
