# An order saga with a payment, a reply and a timeout: see docs/functions.md.
#   go run ./examples/saga/order &
#   python3 examples/saga/payment.py &
#   sluice topics create shop-orders shop-payments shop-outcomes --resources-path examples/saga
#   sluice run --resources-path examples/saga &
#   kcat -b localhost:9092 -P -t shop-orders -l examples/saga/orders.jsonl
#   sleep 5; sluice sagas list order-saga
#   kcat -b localhost:9092 -C -t shop-outcomes
# A-1 is confirmed and A-2 rejected. A-3 stays open until its timer ends it, after 10 s.
# Under Dapr, run each function as the app that its comment names, and put the comment in place of its url.
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: order-saga}
spec:
  source:
    kafka: {component: kafka, topics: [shop-orders]}
  sink:
    function: {
      url: "http://127.0.0.1:8091/step", # appId: order, method: step,
      event: {type: order.placed},
      output: {routes: {payment.charge: shop-payments}, eventTopic: shop-outcomes},
      saga: {lanes: 2, startedBy: [order.placed], correlate: {order.placed: data.order, payment.*: key}},
    }
  deadLetter: {topic: shop-errors}
  state: {component: offsets}
---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: shop-billing}
spec:
  source:
    kafka: {component: kafka, topics: [shop-payments]}
  sink:
    function: {
      url: "http://127.0.0.1:8092/charge", # appId: payment, method: charge,
      output: {component: kafka},
    }
  deadLetter: {topic: shop-errors}
  state: {component: offsets}
