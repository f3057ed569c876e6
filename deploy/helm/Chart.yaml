apiVersion: v2
name: sluice
description: Bridges RabbitMQ Streams to Kafka exactly once, as a Dapr app or on its own
type: application
# "make dist" replaces both.
version: 0.0.0-dev
appVersion: dev
