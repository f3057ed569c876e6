// Package functions tests sink.function with the built sluice, on a real Kafka and a real daprd.
package functions
