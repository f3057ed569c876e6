# Gives K_SINK to the pods of the Helm release "sluice". Apply it before the release: see docs/knative.md.
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata:
  name: sluice
spec:
  subject:
    apiVersion: apps/v1
    kind: Deployment
    selector:
      matchLabels:
        app.kubernetes.io/name: sluice
        app.kubernetes.io/instance: sluice
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
  ceOverrides:
    extensions: {origin: shop}
