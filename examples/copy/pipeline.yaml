# Copies each topic whose name begins with "store." from one cluster to another, exactly once: see docs/kafka.md.
#   sluice topics create store.orders --partitions 6 --resources-path examples/copy --component east
#   echo 'o-1|{"total":7}' | kcat -b localhost:9092 -P -t store.orders -K '|'
#   sluice run --resources-path examples/copy --until-end
#   kcat -b localhost:9192 -C -t store.orders -K '|'
# With only the broker of "make up", change each 9192 to 9092 and the topic below to east.$source, and read east.store.orders.
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: east-to-west}
spec:
  source:
    kafka: {component: east, pattern: 'store\..*'}
  sink:
    pubsub: {component: west, topic: $source}
  state: {component: offsets}
