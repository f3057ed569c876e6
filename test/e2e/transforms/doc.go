// Package transforms runs the example of transforms on a real Kafka.
package transforms
