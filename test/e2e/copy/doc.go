// Package copy tests the built sluice as it copies Kafka topics.
package copy
