package formats

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

type message struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

// topics holds messages by what follows the test's name in their topic's.
type topics map[string][]message

// convert produces input, runs sluice until each topic has as many records as counts says, and gives those and the log.
func convert(t *testing.T, resources, name string, input topics, counts map[string]int) (topics, string) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(stack.SharedKafka(t).Brokers()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()
	create := func(suffix string) {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, name+suffix)
		require.NoError(t, err)
	}
	for suffix, messages := range input {
		create(suffix)
		for _, m := range messages {
			require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: name + suffix, Key: m.Key, Value: m.Value, Headers: m.Headers}).FirstErr())
		}
	}
	missing := 0
	for suffix, count := range counts {
		create(suffix)
		client.AddConsumeTopics(name + suffix)
		missing += count
	}
	r, err := replica.Start(ctx, replica.Options{Mode: replica.Embedded, Resources: resources})
	require.NoError(t, err)
	defer r.Stop()
	output := topics{}
	for missing > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err(), r.Logs())
		for record := range fetches.RecordsAll() {
			suffix := strings.TrimPrefix(record.Topic, name)
			output[suffix] = append(output[suffix], message{record.Key, record.Value, record.Headers})
			require.LessOrEqual(t, len(output[suffix]), counts[suffix], "%s: %q", suffix, output[suffix])
			missing--
		}
	}
	return output, r.Logs()
}

func TestExample(t *testing.T) {
	t.Parallel()
	name, dir := stack.Name(t), t.TempDir()
	local := strings.NewReplacer("localhost:9092", stack.SharedKafka(t).Brokers(), "shop.orders", name, "orders-", name+"-", "sluice-state", name+"-state")
	read := func(file string) string {
		text, err := os.ReadFile("../../../examples/avro/" + file)
		require.NoError(t, err)
		return local.Replace(string(text))
	}
	resources, err := replica.WriteResources(dir, read("components.yaml")+"---\n"+read("pipeline.yaml"))
	require.NoError(t, err)
	asWindowsSavesIt := "\ufeff" + strings.ReplaceAll(read("order.avsc"), "\n", "\r\n")
	require.NoError(t, os.WriteFile(filepath.Join(resources, "order.avsc"), []byte(asWindowsSavesIt), 0o600))
	var orders []message
	for line := range strings.Lines(read("orders.txt")) {
		orders = append(orders, message{Value: []byte(strings.TrimSpace(line))})
	}

	got, _ := convert(t, resources, name, topics{"": orders}, map[string]int{".avro": 2, ".json": 2, ".errors": 1})
	assert.Equal(t, "\x02\x04\x07\xc6", string(got[".avro"][0].Value[:4]), "id 1 and 1990 cents, with no schema id")
	assert.Equal(t, `{"id":1,"total":19.90,"placed":"2022-02-09T20:40:00Z","state":"NEW","note":"gift"}`, string(got[".json"][0].Value))
	assert.Equal(t, `{"id":9007199254740993,"total":5.00,"placed":"2022-02-10T20:40:00Z","state":"PAID","note":null}`, string(got[".json"][1].Value))
	assert.Equal(t, orders[1].Value, got[".errors"][0].Value)
	assert.Contains(t, fmt.Sprintf("%s", got[".errors"][0].Headers), `field "total" is a string`)
}

func TestConfluentsClientOnEitherSide(t *testing.T) {
	t.Parallel()
	tools, err := stack.PythonTools(t.Context(), "confluent-kafka[avro,json,protobuf]==2.16.2", "grpcio-tools==1.86.1")
	require.NoError(t, err)
	registry := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("user:hunter2"))))
	defer registry.Close()
	name, brokers := stack.Name(t), stack.SharedKafka(t).Brokers()
	python := func(action string, input []byte) []byte {
		var problems bytes.Buffer
		command := exec.CommandContext(t.Context(), filepath.Join(tools, "python"), "testdata/client.py", registry.URL(), name, action)
		command.Stdin, command.Stderr = bytes.NewReader(input), &problems
		output, err := command.Output()
		require.NoError(t, err, problems.String())
		return output
	}
	text := replica.KafkaComponent("offsets", "state.kafka-txn", brokers, "name: topic, value: "+name+"-state") +
		replica.KafkaComponent("kafka", "pubsub.kafka-txn", brokers, "name: schemaRegistryURL, value: '"+registry.URL()+"'",
			"name: schemaRegistryAPIKey, value: user", "name: schemaRegistryAPISecret, value: hunter2")
	own := fmt.Sprintf("{type: protobuf, registry: {url: '%s', username: user, password: hunter2}}", registry.URL())
	for _, p := range []struct{ from, read, to, write, more string }{
		{".avro", "valueFormat: avro", ".protobuf", "valueFormat: protobuf", "transforms: [{rename: {id: number}}]\n  onBadRecord: skip"},
		{".avro", "valueFormat: avro", ".json-schema", "valueFormat: json-schema", "onBadRecord: skip"},
		{".avro", "valueFormat: avro, keyFormat: avro", ".copy", "valueFormat: avro, keyFormat: avro", "deadLetter: {topic: " + name + ".errors}"},
		{".protobuf", "valueFormat: protobuf", ".from-protobuf", "valueFormat: avro", ""},
		{".json-schema", "valueFormat: json-schema", ".from-json-schema", "valueFormat: avro", ""},
		{".clicks", "valueFormat: " + own, ".connect", "valueFormat: {type: connect-json, envelope: false}", ""},
	} {
		text += fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[1]s%[4]s}
spec:
  source: {kafka: {component: kafka, topics: [%[1]s%[2]s], lanes: 1, %[3]s}}
  sink: {pubsub: {component: kafka, topic: %[1]s%[4]s, %[5]s}}
  state: {component: offsets}
  %[6]s
`, name, p.from, p.read, p.to, p.write, p.more)
	}
	resources, err := replica.WriteResources(t.TempDir(), text)
	require.NoError(t, err)
	var input topics
	require.NoError(t, json.Unmarshal(python("write", nil), &input))

	got, logs := convert(t, resources, name, input, map[string]int{
		".protobuf": 3, ".json-schema": 3, ".copy": 3, ".from-protobuf": 3, ".from-json-schema": 3, ".connect": 1, ".errors": 1,
	})
	assert.Equal(t, `{"page":"/","counts":{"a":-1}}`, string(got[".connect"][0].Value))
	assert.Contains(t, fmt.Sprintf("%s", got[".errors"][0].Headers), "has no schema 2313")
	assert.NotContains(t, logs, "hunter2")
	output, err := json.Marshal(got)
	require.NoError(t, err)
	python("read", output)
}
