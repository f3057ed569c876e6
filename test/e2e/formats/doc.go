// Package formats converts records between formats on a real Kafka, with Confluent's Python client on either side.
package formats
