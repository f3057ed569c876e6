// Package sinks carries records into MongoDB and RabbitMQ on real servers, and runs their examples.
package sinks
