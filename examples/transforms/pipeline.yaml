# Reshapes the JSON orders of one topic and deals them to a topic for each region: see docs/transforms.md.
#   kcat -b localhost:9092 -P -t shop.orders -K '|' -Z -l examples/transforms/orders.txt
#   sluice run --resources-path examples/transforms --until-end
#   kcat -b localhost:9092 -C -t shop.orders.eu -K '|' -Z
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders-by-region}
spec:
  source:
    kafka: {component: kafka, topics: [shop.orders]}
  transforms:
    - filter: value.total > 0
    - keyToField: {field: primaryKey, delimiter: _}
    - rename: {customer: buyer}
    - mask: {fields: [card], replacement: "****"}
      at: buyer
    - convertTime: {field: placed, to: string, format: "yyyy-MM-dd'T'HH:mm:ssX"}
    - select: [primaryKey, buyer, total, placed]
    # The region comes from the key, so that a tombstone finds the topic of its order.
    - route: {expression: source + "." + key.region}
  sink:
    pubsub: {component: kafka, topic: $source}
  deadLetter: {topic: shop.orders.errors}
  state: {component: offsets}
