package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
)

// brooklinAPI copies the topic source to the bridge's topic.
type brooklinAPI struct {
	connectAPI
	source, path string
}

// runBrooklin starts a sluice with these lines of its connector's settings, or with no file.
func (b *bridge) runBrooklin(mode replica.Mode, partitions int32, settings ...string) (*replica.Replica, brooklinAPI) {
	api := brooklinAPI{source: b.Name + ".in", path: "/datastream/" + b.Name}
	b.Kafka.Create(api.source, partitions)
	options := replica.Options{Mode: mode, Args: []string{"--brooklin-state-topic", b.Name + ".positions"}}
	if settings != nil {
		file, text := filepath.Join(b.Dir, "server.properties"), "\ufeffbrooklin.server.connectorNames = kafka\r\n"
		for _, line := range settings {
			text += "brooklin.server.connector.kafka." + line + " \r\n"
		}
		require.NoError(b.T, os.WriteFile(file, []byte(text), 0o600))
		options.Args = append(options.Args, "--brooklin", file)
	}
	var r *replica.Replica
	r, api.connectAPI = b.runWorker(options)
	return r, api
}

func (c brooklinAPI) address(topic string) string {
	return "kafka://" + c.Kafka.Brokers() + "/" + topic
}

func connectionTo(address string) connectorConfig {
	return connectorConfig{"connectionString": address}
}

func (c brooklinAPI) datastream(metadata connectorConfig) connectorConfig {
	return connectorConfig{
		"name": c.Name, "connectorName": "kafka", "transportProviderName": "kafkaTransportProvider",
		"source": connectionTo(c.address(c.source)), "destination": connectionTo(c.address(c.Name)), "metadata": with(connectorConfig{"owner": "team-a"}, metadata),
	}
}

func (c brooklinAPI) send(partition int32, values ...string) {
	for _, value := range values {
		c.Kafka.Produce(c.source, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
}

func (c brooklinAPI) act(code int, action string, body any) {
	c.T.Helper()
	c.require(code, "POST", c.path+"?action="+action, body)
}

// awaitDiag waits until the JSON inside an answer of /diag holds each text.
func (c brooklinAPI) awaitDiag(content string, texts ...string) {
	c.T.Helper()
	for i := range texts {
		texts[i] = strings.ReplaceAll(texts[i], `"`, `\"`)
	}
	c.await("/diag?q=status&type=connector&scope=kafka&content="+url.QueryEscape(content), texts...)
}

// consumeAsBrooklin joins the group by the protocol of Java's consumer. Its copy passes records on and commits, as a task does.
func (c brooklinAPI) consumeAsBrooklin(group string) (copyNext func(count int), leave func()) {
	consumer := c.Kafka.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(c.source), kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit())
	return func(count int) {
		for range count {
			fetches := consumer.PollRecords(c.Ctx, 1)
			require.NoError(c.T, fetches.Err())
			r := fetches.Records()[0]
			c.Kafka.Produce(c.Name, &kgo.Record{Partition: r.Partition, Value: r.Value})
			require.NoError(c.T, consumer.CommitRecords(c.Ctx, r))
		}
	}, consumer.Close
}

func TestADatastreamTakesOverFromBrooklinAndHandsBack(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	r, api := b.runBrooklin(replica.Sidecar, 1)
	b.Kafka.Create(b.Name, 1)
	group := api.address(api.source) + "-to-" + api.address(b.Name)
	api.send(0, "1", "2", "3", "4")
	copyNext, leave := api.consumeAsBrooklin(group)
	copyNext(2)

	api.require(201, "POST", "/datastream", api.datastream(nil))
	api.await(api.path, `"Status":"READY"`, fmt.Sprintf(`"group.id":%q`, group))
	api.await("/health", `"statusCode":"ERROR"`, "another program is consuming")
	copyNext(1)
	b.requireValues("1", "2", "3")
	leave()
	api.send(0, "5")
	b.requireValues("1", "2", "3", "4", "5")
	api.await("/api/v1/status", `"guarantee":"exactly-once"`)

	api.act(200, "stop", nil)
	api.send(0, "6", "7")
	copyNext, leave = api.consumeAsBrooklin(group)
	copyNext(1)
	api.act(405, "resume", nil)
	leave()
	api.act(200, "resume", nil)
	b.requireValues("1", "2", "3", "4", "5", "6", "7")

	// As YAML it has the same positions.
	imported, err := b.Command("import", "brooklin", "--server", api.url, "--brooklin-state-topic", b.Name+".positions").Output()
	require.NoError(t, err)
	api.require(200, "DELETE", api.path, nil)
	r.App.Kill()
	api.send(0, "8")
	b.Write(string(imported))
	b.RunToEnd(replica.Embedded, 0)
	b.requireValues("1", "2", "3", "4", "5", "6", "7", "8")
}

func TestBrooklinsAPI(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	r, api := b.runBrooklin(replica.Embedded, 2, "whiteListedClusters="+b.Kafka.Brokers(), "isGroupIdHashingEnabled=TRUE", "pausePartitionOnError=true", "pauseErrorPartitionDurationMs=1000")
	b.Kafka.Create(b.Name, 2, "max.message.bytes=2000")
	api.send(0, "before its start")
	good := api.datastream(connectorConfig{"system.pausedSourcePartitions": fmt.Sprintf(`{%q:["1"]}`, api.source)})
	// The same broker, under a name that is not listed.
	unlisted := connectionTo("kafka://" + b.Kafka.Brokers() + "," + strings.Replace(b.Kafka.Brokers(), "127.0.0.1", "localhost", 1) + "/" + api.source)
	for reason, change := range map[string]connectorConfig{
		"owner": {"metadata": nil}, "no KafkaConnector": {"connectorName": "file"}, "unknown field": {"surplus": nil}, "white-listed": {"source": unlisted},
		"does not exist": {"source": connectionTo(api.address(b.Name + ".absent"))}, "state topics": {"source": connectionTo(api.address(b.StateTopic()))},
		"has 2": {"source": connectorConfig{"connectionString": api.address(api.source), "partitions": 3}},
	} {
		assert.Contains(t, api.require(400, "POST", "/datastream", with(good, change)).text, reason)
	}
	assert.Contains(t, api.require(404, "GET", api.path, nil).text, `"status":404`)
	api.require(201, "POST", "/datastream", good)
	api.require(409, "POST", "/datastream", good)

	sent := &kgo.Record{Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}, Timestamp: time.Now().Add(-time.Hour).Truncate(time.Second)}
	b.Kafka.Produce(api.source, sent)
	api.send(1, "held")
	state := "datastream_state?datastream=" + b.Name
	api.awaitDiag(state, fmt.Sprintf(`"manualPausedPartitions":{%q:["1"]}`, api.source))
	copied := b.Kafka.Read(b.Name, 1)
	require.Len(t, copied, 1)
	assert.Equal(t, []any{sent.Key, []byte(nil), sent.Headers, sent.Timestamp.UnixMilli()}, []any{copied[0].Key, copied[0].Value, copied[0].Headers, copied[0].Timestamp.UnixMilli()})
	series := fmt.Sprintf(`{connector="kafka",datastream=%q} `, b.Name)
	api.await("/metrics", "brooklin_events_processed_total"+series+"1", "brooklin_num_config_paused_partitions"+series+"1", "brooklin_num_partitions"+series+"2")

	// A record that the destination refuses pauses its partition alone, until it fits.
	api.send(0, strings.Repeat("large", 1000))
	api.awaitDiag(state, fmt.Sprintf(`"autoPausedPartitions":{"%s-0":`, api.source), `"reason":"SEND_ERROR"`)
	api.act(200, "resumeSourcePartitions", connectorConfig{"sourcePartitions": connectorConfig{api.source: "*"}})
	require.Len(t, b.Kafka.Read(b.Name, 2), 2)
	_, err := b.Kafka.Admin.AlterTopicConfigs(b.Ctx, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "max.message.bytes"}}, b.Name)
	require.NoError(t, err)
	api.awaitDiag("consumer_offsets", `"consumerGroupId":"brooklin-cluster.`, fmt.Sprintf(`"committedOffsets":{%q:{"0":3,"1":1}}`, api.source))
	api.awaitDiag("partitions", fmt.Sprintf(`"topicPartitions":{%q:[0,1]}`, api.source))

	stored := api.require(200, "GET", api.path, nil).body.(connectorConfig)
	for _, change := range []connectorConfig{{"source": unlisted}, {"Status": "PAUSED"}, {"name": "other"}, {"destination": connectionTo(api.address("other"))}} {
		api.require(400, "PUT", api.path, with(stored, change))
	}
	batch := connectorConfig{"entities": connectorConfig{b.Name: with(stored, connectorConfig{"metadata": connectorConfig{"owner": "team-b"}})}}
	assert.JSONEq(t, fmt.Sprintf(`{"results":{%q:{"status":200}},"errors":{}}`, b.Name), api.require(200, "PUT", "/datastream?ids=List("+b.Name+")", batch).text)
	api.await(api.path, "team-b", `"group.id":"brooklin-cluster.`)

	// A second datastream of the source joins the first, and a pause outlasts the process.
	api.require(201, "POST", "/datastream", with(api.datastream(nil), connectorConfig{"name": "z", "destination": nil}))
	api.await("/datastream?start=1&count=1", `"name":"z"`, api.address(b.Name)+`"`)
	api.act(405, "pauseSourcePartitions", connectorConfig{"sourcePartitions": connectorConfig{api.source: "0"}})
	api.act(405, "resume", nil)
	api.act(200, "pause", `{"force":true}`)
	api.act(405, "pause", nil)
	_, err = r.App.Terminate(b.Ctx)
	require.NoError(t, err)
	api.send(1, "after the pause")
	require.NoError(t, r.App.Restart())
	require.NoError(t, r.WaitReady(b.Ctx))
	api.await("/health", `"statusCode":"PAUSED"`, `"datastreams":"`+b.Name+`,z"`, `"sourceCheckpoint":"{\"0\":3,\"1\":1}"`)
	api.require(200, "DELETE", "/datastream/z", nil)
	api.act(200, "resume", nil)
	require.Len(t, b.Kafka.Read(b.Name, 4), 4)

	// The name with another consumer group begins anew, here on the folder's cluster.
	api.require(200, "DELETE", api.path, nil)
	api.require(404, "DELETE", api.path, nil)
	anew := api.datastream(connectorConfig{"group.id": b.Name, "system.start.position": `{"0":0,"1":1}`})
	api.require(201, "POST", "/datastream", with(anew, connectorConfig{"destination": connectionTo("kafka:///" + b.Name + ".anew")}))
	api.awaitDiag("consumer_offsets", `{"0":3,"1":2}`)
	assert.Len(t, b.Kafka.Read(b.Name+".anew", 4), 4)
}
