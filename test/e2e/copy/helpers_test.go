package copy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// pipeline takes the text inside the braces of source.kafka and sink.pubsub.
func pipeline(name, source, sink string, more ...string) string {
	return strings.Replace(replica.Pipeline(name, source, sink, more...), "{rabbitmq:", "{kafka:", 1)
}

func byPartition(records []*kgo.Record) map[int32][]*kgo.Record {
	grouped := map[int32][]*kgo.Record{}
	for _, r := range records {
		grouped[r.Partition] = append(grouped[r.Partition], r)
	}
	return grouped
}

// content shows all that a copy keeps, by partition, with null apart from empty.
func content(records []*kgo.Record) map[int32][]string {
	shown := map[int32][]string{}
	for _, r := range records {
		shown[r.Partition] = append(shown[r.Partition], fmt.Sprintf("%d %#v %#v %#v", r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
	}
	return shown
}

func valued(partition int32, key, value string) *kgo.Record {
	return &kgo.Record{Partition: partition, Key: []byte(key), Value: []byte(value)}
}
