# Moves a topic to a RabbitMQ stream, exactly once: see docs/stream-sink.md.
#   echo 'A-1|{"total":19.90}' | kcat -b localhost:9092 -P -t shop.invoices -K '|' -H tenant=acme
#   sluice run --resources-path examples/kafka-to-stream --until-end
# The stream then shows at http://localhost:15672/#/queues (guest, guest).
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: invoices-to-stream}
spec:
  source:
    kafka: {component: kafka, topics: [shop.invoices]}
  sink:
    rabbitmq:
      addresses: ["localhost:5552"]
      stream: $source # or superStream, whose partition the key picks
      key: messageId
  state: {component: offsets}
