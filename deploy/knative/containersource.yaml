# Sends the stream "orders" to the Broker "default" as CloudEvents. docs/knative.md explains it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice-orders
data:
  offsets.yaml: |
    apiVersion: dapr.io/v1alpha1
    kind: Component
    metadata: {name: offsets}
    spec:
      type: state.kafka-txn
      version: v1
      metadata:
        - {name: brokers, value: "kafka:9092"}
        - {name: authType, value: none}
        - {name: topic, value: sluice-state}
  orders.yaml: |
    apiVersion: sluice/v1
    kind: Pipeline
    metadata: {name: orders-to-knative}
    spec:
      source:
        rabbitmq:
          addresses: ["rabbitmq:5552"]
          username: {fileRef: /etc/sluice/secrets/rabbitmq/username}
          password: {fileRef: /etc/sluice/secrets/rabbitmq/password}
          streams: [orders]
      sink:
        function: {} # with no address of its own, it takes K_SINK
      state: {component: offsets}
---
apiVersion: sources.knative.dev/v1
kind: ContainerSource
metadata:
  name: sluice-orders
spec:
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
  ceOverrides:
    extensions: {origin: shop}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: sluice:dev # build it from the Dockerfile, and push it to your registry
          args: [run, --embedded, --resources-path=/etc/sluice/resources, "--listen=:8083", --log-format=json]
          # Without a token the port serves only health and metrics, even to commands run by "kubectl exec".
          env:
            - {name: SLUICE_TOKEN, valueFrom: {secretKeyRef: {name: sluice-orders-token, key: token}}}
          ports:
            - {name: http, containerPort: 8083}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz/started, port: http}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: resources, mountPath: /etc/sluice/resources, readOnly: true}
            - {name: rabbitmq, mountPath: /etc/sluice/secrets/rabbitmq, readOnly: true}
      volumes:
        - {name: resources, configMap: {name: sluice-orders}}
        - {name: rabbitmq, secret: {secretName: rabbitmq}}
