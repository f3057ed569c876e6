// Package rebus tests Rebus's wire form against librdkafka, on which Rebus.Kafka is built, and the one-way client.
package rebus
