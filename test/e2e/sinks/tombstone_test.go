package sinks

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestATombstoneDeletesByAKeyFieldThatWasCast(t *testing.T) {
	w, server := newWorld(t), stack.SharedMongoDB(t)
	w.Kafka.Produce(w.Name,
		&kgo.Record{Key: []byte(`{"id":"7"}`), Value: []byte(`{"id":"7"}`)},
		&kgo.Record{Key: []byte(`{"id":"7"}`)},
		&kgo.Record{Key: []byte(`{"id":"8"}`), Value: []byte(`{"id":"8"}`)})
	database := server.Database(t)
	w.Configure(replica.Embedded, fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[1]s}
spec:
  source: {kafka: {component: kafka, topics: [%[1]s]}}
  transforms: [cast: {to: int32, fields: [id]}]
  sink: {mongodb: {uri: %q, database: %s, keys: [id]}}
  state: {component: offsets}
`, w.Name, server.URI(), database.Name()))
	w.RunToEnd(replica.Embedded, 0)
	w.awaitDocuments(database.Collection(w.Name), `{"id":{"$numberInt":"8"}}`)
}
