package e2e

import (
	"fmt"
	"net/url"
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

	"sluice/test/replica"
)

// brooklinAPI copies the topic source to the bridge's topic.
type brooklinAPI struct {
	connectAPI
	source, path string
	producer     *kgo.Client
}

// runBrooklin starts a sluice with these lines of its connector's settings, or with no file.
func (b *bridge) runBrooklin(mode replica.Mode, partitions int32, settings ...string) (*replica.Replica, brooklinAPI) {
	api := brooklinAPI{source: b.name + ".in", path: "/datastream/" + b.name, producer: b.kafkaClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))}
	_, err := b.admin.CreateTopic(b.ctx, partitions, -1, nil, api.source)
	require.NoError(b.t, err)
	options := replica.Options{Mode: mode, Args: []string{"--brooklin-state-topic", b.name + ".positions"}}
	if settings != nil {
		file, text := filepath.Join(b.dir, "server.properties"), "\ufeffbrooklin.server.connectorNames = kafka\r\n"
		for _, line := range settings {
			text += "brooklin.server.connector.kafka." + line + " \r\n"
		}
		require.NoError(b.t, os.WriteFile(file, []byte(text), 0o600))
		options.Args = append(options.Args, "--brooklin", file)
	}
	var r *replica.Replica
	r, api.connectAPI = b.runWorker(options)
	return r, api
}

func (c brooklinAPI) address(topic string) string { return "kafka://" + c.brokers + "/" + topic }

func connectionTo(address string) connectorConfig {
	return connectorConfig{"connectionString": address}
}

func (c brooklinAPI) datastream(metadata connectorConfig) connectorConfig {
	return connectorConfig{
		"name": c.name, "connectorName": "kafka", "transportProviderName": "kafkaTransportProvider",
		"source": connectionTo(c.address(c.source)), "destination": connectionTo(c.address(c.name)), "metadata": with(connectorConfig{"owner": "team-a"}, metadata),
	}
}

func (c brooklinAPI) send(partition int32, values ...string) {
	for _, value := range values {
		require.NoError(c.t, c.producer.ProduceSync(c.ctx, &kgo.Record{Topic: c.source, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

func (c brooklinAPI) act(code int, action string, body any) {
	c.t.Helper()
	c.require(code, "POST", c.path+"?action="+action, body)
}

// awaitDiag waits until the JSON inside an answer of /diag holds each text.
func (c brooklinAPI) awaitDiag(content string, texts ...string) {
	c.t.Helper()
	for i := range texts {
		texts[i] = strings.ReplaceAll(texts[i], `"`, `\"`)
	}
	c.await("/diag?q=status&type=connector&scope=kafka&content="+url.QueryEscape(content), texts...)
}

// consumeAsBrooklin joins the group by the protocol of Java's consumer. Its copy passes records on and commits, as a task does.
func (c brooklinAPI) consumeAsBrooklin(group string) (copyNext func(count int), leave func()) {
	consumer := c.kafkaClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(c.source), kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(), kgo.FetchMaxWait(tick))
	return func(count int) {
		for range count {
			fetches := consumer.PollRecords(c.ctx, 1)
			require.NoError(c.t, fetches.Err())
			r := fetches.Records()[0]
			require.NoError(c.t, c.producer.ProduceSync(c.ctx, &kgo.Record{Topic: c.name, Partition: r.Partition, Value: r.Value}).FirstErr())
			require.NoError(c.t, consumer.CommitRecords(c.ctx, r))
		}
	}, consumer.Close
}

func TestADatastreamTakesOverFromBrooklinAndHandsBack(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	r, api := b.runBrooklin(replica.Sidecar, 1)
	_, err := b.admin.CreateTopic(b.ctx, 1, -1, nil, b.name)
	require.NoError(t, err)
	group := api.address(api.source) + "-to-" + api.address(b.name)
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
	binary, err := replica.Build(b.ctx)
	require.NoError(t, err)
	imported, err := exec.CommandContext(b.ctx, binary, "import", "brooklin", "--server", api.url, "--brooklin-state-topic", b.name+".positions").Output()
	require.NoError(t, err)
	api.require(200, "DELETE", api.path, nil)
	r.App.Kill()
	api.send(0, "8")
	b.write(string(imported))
	b.runToEnd(replica.Embedded, 0)
	b.requireValues("1", "2", "3", "4", "5", "6", "7", "8")
}

func TestBrooklinsAPI(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	r, api := b.runBrooklin(replica.Embedded, 2, "whiteListedClusters="+b.brokers, "isGroupIdHashingEnabled=TRUE", "pausePartitionOnError=true", "pauseErrorPartitionDurationMs=1000")
	_, err := b.admin.CreateTopic(b.ctx, 2, -1, map[string]*string{"max.message.bytes": new("2000")}, b.name)
	require.NoError(t, err)
	api.send(0, "before its start")
	good := api.datastream(connectorConfig{"system.pausedSourcePartitions": fmt.Sprintf(`{%q:["1"]}`, api.source)})
	// The same broker, under a name that is not listed.
	unlisted := connectionTo("kafka://" + b.brokers + "," + strings.Replace(b.brokers, "127.0.0.1", "localhost", 1) + "/" + api.source)
	for reason, change := range map[string]connectorConfig{
		"owner": {"metadata": nil}, "no KafkaConnector": {"connectorName": "file"}, "unknown field": {"surplus": nil}, "white-listed": {"source": unlisted},
		"does not exist": {"source": connectionTo(api.address(b.name + ".absent"))}, "state topics": {"source": connectionTo(api.address(b.stateTopic()))},
		"has 2": {"source": connectorConfig{"connectionString": api.address(api.source), "partitions": 3}},
	} {
		assert.Contains(t, api.require(400, "POST", "/datastream", with(good, change)).text, reason)
	}
	assert.Contains(t, api.require(404, "GET", api.path, nil).text, `"status":404`)
	api.require(201, "POST", "/datastream", good)
	api.require(409, "POST", "/datastream", good)

	sent := &kgo.Record{Topic: api.source, Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}, Timestamp: time.Now().Add(-time.Hour).Truncate(time.Second)}
	require.NoError(t, api.producer.ProduceSync(b.ctx, sent).FirstErr())
	api.send(1, "held")
	state := "datastream_state?datastream=" + b.name
	api.awaitDiag(state, fmt.Sprintf(`"manualPausedPartitions":{%q:["1"]}`, api.source))
	copied := b.records(b.name, 1)
	require.Len(t, copied, 1)
	assert.Equal(t, []any{sent.Key, []byte(nil), sent.Headers, sent.Timestamp.UnixMilli()}, []any{copied[0].Key, copied[0].Value, copied[0].Headers, copied[0].Timestamp.UnixMilli()})
	series := fmt.Sprintf(`{connector="kafka",datastream=%q} `, b.name)
	api.await("/metrics", "brooklin_events_processed_total"+series+"1", "brooklin_num_config_paused_partitions"+series+"1", "brooklin_num_partitions"+series+"2")

	// A record that the destination refuses pauses its partition alone, until it fits.
	api.send(0, strings.Repeat("large", 1000))
	api.awaitDiag(state, fmt.Sprintf(`"autoPausedPartitions":{"%s-0":`, api.source), `"reason":"SEND_ERROR"`)
	api.act(200, "resumeSourcePartitions", connectorConfig{"sourcePartitions": connectorConfig{api.source: "*"}})
	require.Len(t, b.records(b.name, 2), 2)
	_, err = b.admin.AlterTopicConfigs(b.ctx, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "max.message.bytes"}}, b.name)
	require.NoError(t, err)
	api.awaitDiag("consumer_offsets", `"consumerGroupId":"brooklin-cluster.`, fmt.Sprintf(`"committedOffsets":{%q:{"0":3,"1":1}}`, api.source))
	api.awaitDiag("partitions", fmt.Sprintf(`"topicPartitions":{%q:[0,1]}`, api.source))

	stored := api.require(200, "GET", api.path, nil).body.(connectorConfig)
	for _, change := range []connectorConfig{{"source": unlisted}, {"Status": "PAUSED"}, {"name": "other"}, {"destination": connectionTo(api.address("other"))}} {
		api.require(400, "PUT", api.path, with(stored, change))
	}
	batch := connectorConfig{"entities": connectorConfig{b.name: with(stored, connectorConfig{"metadata": connectorConfig{"owner": "team-b"}})}}
	assert.JSONEq(t, fmt.Sprintf(`{"results":{%q:{"status":200}},"errors":{}}`, b.name), api.require(200, "PUT", "/datastream?ids=List("+b.name+")", batch).text)
	api.await(api.path, "team-b", `"group.id":"brooklin-cluster.`)

	// A second datastream of the source joins the first, and a pause outlasts the process.
	api.require(201, "POST", "/datastream", with(api.datastream(nil), connectorConfig{"name": "z", "destination": nil}))
	api.await("/datastream?start=1&count=1", `"name":"z"`, api.address(b.name)+`"`)
	api.act(405, "pauseSourcePartitions", connectorConfig{"sourcePartitions": connectorConfig{api.source: "0"}})
	api.act(405, "resume", nil)
	api.act(200, "pause", `{"force":true}`)
	api.act(405, "pause", nil)
	_, err = r.App.Terminate(b.ctx)
	require.NoError(t, err)
	api.send(1, "after the pause")
	require.NoError(t, r.App.Restart())
	require.NoError(t, r.WaitReady(b.ctx))
	api.await("/health", `"statusCode":"PAUSED"`, `"datastreams":"`+b.name+`,z"`, `"sourceCheckpoint":"{\"0\":3,\"1\":1}"`)
	api.require(200, "DELETE", "/datastream/z", nil)
	api.act(200, "resume", nil)
	require.Len(t, b.records(b.name, 4), 4)

	// The name with another consumer group begins anew, here on the folder's cluster.
	api.require(200, "DELETE", api.path, nil)
	api.require(404, "DELETE", api.path, nil)
	anew := api.datastream(connectorConfig{"group.id": b.name, "system.start.position": `{"0":0,"1":1}`})
	api.require(201, "POST", "/datastream", with(anew, connectorConfig{"destination": connectionTo("kafka:///" + b.name + ".anew")}))
	api.awaitDiag("consumer_offsets", `{"0":3,"1":2}`)
	assert.Len(t, b.records(b.name+".anew", 4), 4)
}
