package kafkatxn

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/kafkaconf"
)

func TestPartitionIsPausedWhileItsQueueIsFull(t *testing.T) {
	for name, limits := range map[string]kafkaconf.Consumer{
		"by count": {BufferedMessages: 2, FetchBytes: 1000},
		"by bytes": {BufferedMessages: 1000, FetchBytes: 20},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:1")) // never dialled
			require.NoError(t, err)
			defer client.Close()
			w := &partitionWorker{subscription: &subscription{client: client, settings: &limits}, partition: map[string][]int32{"t": {3}}}
			record := &kgo.Record{Value: make([]byte, 10)}

			w.add([]*kgo.Record{record, record, record})
			assert.Empty(t, client.PauseFetchPartitions(nil), "one large fetch is no backlog yet")
			w.add([]*kgo.Record{record})
			w.take()
			assert.Equal(t, w.partition, client.PauseFetchPartitions(nil))
			w.take()
			assert.Empty(t, client.PauseFetchPartitions(nil))
		})
	}
}
