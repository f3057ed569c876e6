package formats

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/test/harness"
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
func convert(w *harness.World, input topics, counts map[string]int) (topics, string) {
	for suffix, messages := range input {
		w.Kafka.Create(w.Name+suffix, 1)
		for _, m := range messages {
			w.Kafka.Produce(w.Name+suffix, &kgo.Record{Key: m.Key, Value: m.Value, Headers: m.Headers})
		}
	}
	for suffix := range counts {
		w.Kafka.Create(w.Name+suffix, 1)
	}
	r, output := w.Run(replica.Embedded), topics{}
	for suffix, count := range counts {
		for _, record := range w.Kafka.ReadExactly(w.Name+suffix, count) {
			output[suffix] = append(output[suffix], message{record.Key, record.Value, record.Headers})
		}
	}
	return output, r.Logs()
}

func TestExample(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(w.Example("avro/*.yaml", "shop.orders", w.Name, "orders-", w.Name+"-"))
	asWindowsSavesIt := "\ufeff" + strings.ReplaceAll(w.Example("avro/order.avsc"), "\n", "\r\n")
	require.NoError(t, os.WriteFile(filepath.Join(w.Resources, "order.avsc"), []byte(asWindowsSavesIt), 0o600))
	var orders []message
	for line := range strings.Lines(w.Example("avro/orders.txt")) {
		orders = append(orders, message{Value: []byte(strings.TrimSpace(line))})
	}

	got, _ := convert(w, topics{"": orders}, map[string]int{".avro": 2, ".json": 2, ".errors": 1})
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
	w := harness.New(t)
	name, brokers := w.Name, w.Kafka.Brokers()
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
	w.Write(text)
	var input topics
	require.NoError(t, json.Unmarshal(python("write", nil), &input))

	got, logs := convert(w, input, map[string]int{
		".protobuf": 3, ".json-schema": 3, ".copy": 3, ".from-protobuf": 3, ".from-json-schema": 3, ".connect": 1, ".errors": 1,
	})
	assert.Equal(t, `{"page":"/","counts":{"a":-1}}`, string(got[".connect"][0].Value))
	assert.Contains(t, fmt.Sprintf("%s", got[".errors"][0].Headers), "has no schema 2313")
	assert.NotContains(t, logs, "hunter2")
	output, err := json.Marshal(got)
	require.NoError(t, err)
	python("read", output)
}
