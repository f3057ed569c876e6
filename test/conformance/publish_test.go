package conformance

import (
	"context"
	"encoding/hex"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/test/kafkatest"
	"sluice/test/stack"
)

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	classPath, err := stack.ClassPath(t.Context(), "kafka", "test/stack/kafka/pom.xml")
	require.NoError(t, err)
	vectors, err := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "testdata/Murmur2.java", "7").CombinedOutput()
	require.NoError(t, err, "%s", vectors)

	req := &pubsub.BulkPublishRequest{Topic: newTopic(t, 7, nil)}
	for _, line := range strings.Fields(string(vectors)) {
		partition, keyInHex, _ := strings.Cut(line, ":")
		key, err := hex.DecodeString(keyInHex)
		require.NoError(t, err, line)
		req.Entries = append(req.Entries, pubsub.BulkMessageEntry{Event: []byte(partition), Metadata: settings{"partitionKey": string(key)}})
	}
	_, err = newPubSub(t, sharedKafka(t)).BulkPublish(t.Context(), req)
	require.NoError(t, err)
	for _, record := range kafkatest.Shared(t).ReadExactly(req.Topic, 260) {
		assert.Equal(t, string(record.Value), strconv.Itoa(int(record.Partition)), "key %q", record.Key)
	}
}

func TestMetadataShapesTheRecord(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 4, nil)
	p := newPubSub(t, sharedKafka(t), settings{"excludeHeaderMetaRegex": "^(partition|__)", "compression": "zstd"})
	long := strings.Repeat("a", 1000)
	require.NoError(t, p.publish(topic, long, settings{"__key": "k", "partitionNumber": "3", "tenant": "t", "Content-Type": "text/plain"}))
	require.NoError(t, p.publish(topic, "null", settings{"partitionKey": "k", "partitionNumber": "3"}))

	records := kafkatest.Shared(t).ReadExactly(topic, 2)
	assert.Equal(t, []any{int32(3), "k", long}, []any{records[0].Partition, string(records[0].Key), string(records[0].Value)})
	assert.Equal(t, settings{"tenant": "t", "content-type": "text/plain"}, kafkatest.Headers(records[0]))
	assert.EqualValues(t, 4, records[0].Attrs.CompressionType())
	assert.GreaterOrEqual(t, records[0].ProducerID, int64(0), "the producer is idempotent")
	assert.Nil(t, records[1].Value)

	assert.ErrorContains(t, p.publish("no/such", "x", nil), "a topic name is")
	assert.ErrorContains(t, p.publish(topic, "x", settings{"valueSchemaType": "Avro"}), "valueSchemaType is not supported")
}

func TestBulkPublishKeepsOrderAndListsFailures(t *testing.T) {
	t.Parallel()
	req := &pubsub.BulkPublishRequest{Topic: newTopic(t, 4, map[string]*string{"max.message.bytes": new("2000")})}
	for i := range 2000 {
		req.Entries = append(req.Entries, pubsub.BulkMessageEntry{EntryId: strconv.Itoa(i), Event: []byte(strconv.Itoa(i))})
	}
	req.Entries[10].Event = make([]byte, 3000)
	req.Entries[20].Metadata = settings{"partitionNumber": "-1"}
	req.Entries[30].Metadata = settings{"partitionNumber": "4"}

	response, err := newPubSub(t, sharedKafka(t)).BulkPublish(t.Context(), req)
	require.ErrorContains(t, err, "3 of 2000 entries failed")
	for i, want := range []string{"max.message.bytes", "partitionNumber", "4 from 4 available"} {
		assert.Equal(t, strconv.Itoa(10*(i+1)), response.FailedEntries[i].EntryId)
		assert.ErrorContains(t, response.FailedEntries[i].Error, want)
	}
	var numbers []int
	for _, record := range kafkatest.Shared(t).ReadExactly(req.Topic, 1997) {
		n, err := strconv.Atoi(string(record.Value))
		require.NoError(t, err)
		numbers = append(numbers, n)
	}
	assert.IsIncreasing(t, numbers)
}

func TestSizeLimitIsTheTopicsUnlessLowered(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1, map[string]*string{"max.message.bytes": new("3000000")})
	large := strings.Repeat("x", 2_000_000)
	assert.NoError(t, newPubSub(t, sharedKafka(t)).publish(topic, large, nil))
	assert.ErrorIs(t, newPubSub(t, sharedKafka(t), settings{"maxMessageBytes": "1500000"}).publish(topic, large, nil), kerr.MessageTooLarge)
}

func TestMissingTopicIsCreatedWhereTheBrokerAllows(t *testing.T) {
	t.Parallel()
	topic := stack.Name(t)
	require.NoError(t, newPubSub(t, sharedKafka(t)).publish(topic, "x", nil))
	assert.Equal(t, "x", string(kafkatest.Shared(t).ReadExactly(topic, 1)[0].Value))
}

func TestRecreatedTopicIsUsedAgain(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1, nil)
	p := newPubSub(t, sharedKafka(t), quickGroup(t))
	messages := p.subscribe(t.Context(), topic, nil)
	for range 3 {
		require.NoError(t, p.publish(topic, "old", nil))
		require.Equal(t, "old", string(next(t, messages).Data))
	}

	admin := kafkatest.Shared(t).Admin
	_, err := admin.DeleteTopic(t.Context(), topic)
	require.NoError(t, err)
	if _, err = admin.CreateTopic(t.Context(), 1, 1, nil, topic); err != nil {
		require.ErrorIs(t, err, kerr.TopicAlreadyExists) // the subscriber was faster
	}
	require.Eventually(t, func() bool { return p.publish(topic, "new", nil) == nil }, patience, 10*time.Millisecond)
	for string(next(t, messages).Data) != "new" {
		t.Log("a repeat")
	}
}

func TestDeadlineHoldsOnASilentBroker(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t, stack.KafkaOptions{Properties: settings{"auto.create.topics.enable": "false"}})
	kafka.Create("known", 1)
	p := newPubSub(t, settings{"brokers": kafka.Brokers(), "authType": "none"}, quickGroup(t))
	messages := p.subscribe(t.Context(), "known", nil)
	require.NoError(t, p.publish("known", "first", nil))
	next(t, messages)
	assert.ErrorContains(t, p.publish("missing", "x", nil), "it does not exist and the broker did not create it")

	kafka.Nodes[0].Freeze()
	for _, topic := range []string{"known", "known", "new"} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		start := time.Now()
		assert.ErrorIs(t, p.Publish(ctx, &pubsub.PublishRequest{Topic: topic, Data: []byte("late")}), context.DeadlineExceeded)
		assert.Less(t, time.Since(start), 2*time.Second)
		cancel()
	}
	start := time.Now()
	require.NoError(t, p.Close())
	assert.Less(t, time.Since(start), 6*time.Second)
	assert.ErrorContains(t, p.publish("known", "x", nil), "closed")
}
