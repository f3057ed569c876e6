// Package e2e tests the built sluice as users run it, on real RabbitMQ, Kafka and daprd.
package e2e
