package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/test/replica"
	"sluice/test/stack"
)

func (b *bridge) file(name, text string) string {
	path := filepath.Join(b.Dir, name)
	require.NoError(b.T, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (b *bridge) workerFile(group, more string) string {
	return b.file("connect-distributed.properties", fmt.Sprintf(`bootstrap.servers=%s
group.id=%s
offset.storage.topic=%s.offsets
offset.storage.replication.factor=1
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
config.providers=vars
config.providers.vars.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
%s`, b.Kafka.Brokers(), group, b.Name, more))
}

// runFromFiles starts a replica that has no YAML, on the address that its worker file gives.
func (b *bridge) runFromFiles(args ...string) connectAPI {
	api := connectAPI{bridge: b, url: "http://" + stack.FreeAddr()}
	process := b.StartProcess("sluice", stack.Command{
		Path: b.Binary, Env: b.CommandEnv, Args: append([]string{"run", "--worker", b.workerFile("cluster", "listeners="+api.url)}, args...),
	})
	require.NoError(b.T, process.WaitForLog(b.Ctx, "sluice is up"))
	return api
}

func (b *bridge) moveBridge(theirs connectAPI) {
	checker, publisher := b.Follow(b.Name), b.Rabbit().Publisher(b.Name)
	var enough atomic.Bool
	published := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && !enough.Load(); time.Sleep(20 * time.Millisecond) {
			err = publisher.Publish(b.Ctx, 20)
		}
		published <- err
	}()
	flows := func() { b.Await(checker, b.Name, checker.Reached(b.Name)+500) }
	path, config := "/connectors/"+b.Name, with(b.sourceConfig(), connectorConfig{"peer.format": "cloudevents", "sluice.format": "cloudevents", "rabbitmq.message.key": "messageId"})
	theirs.require(201, "PUT", path+"/config", config)
	flows()

	file := b.file("bridge.json", b.jsonOf(connectorConfig{"name": b.Name, "config": config}))
	// The first replica owns the stream, and the commands ask the other.
	b.runFromFiles(file, "--pause-new").await(path+"/status", taskIs("PAUSED"))
	ours := b.runFromFiles(file, "--pause-new")
	hand := func(exitCode int, direction string, more ...string) string {
		return b.Sluice(exitCode, append([]string{"offsets", direction, b.Name, "--server", ours.url, "--connect", theirs.url}, more...)...)
	}
	require.Contains(b.T, hand(1, "import"), `is "RUNNING" in Connect`)
	theirs.require(204, "PUT", path+"/stop", nil)
	theirs.await(path+"/status", `"state":"STOPPED"`)
	require.Contains(b.T, hand(0, "import", "--dry-run", "-o", "json"), `"dryRun": true`)
	require.JSONEq(b.T, `{"offsets":[]}`, ours.require(200, "GET", path+"/offsets", nil).text)
	hand(0, "import")
	ours.require(202, "PUT", path+"/resume", nil)
	flows()

	require.Contains(b.T, hand(1, "export"), "is running")
	ours.require(202, "PUT", path+"/pause", nil)
	hand(0, "export")
	theirs.require(202, "PUT", path+"/resume", nil)
	flows()

	enough.Store(true)
	require.NoError(b.T, <-published)
	b.Await(checker, b.Name, publisher.Sent())
	report := b.Finish(checker, publisher)
	require.True(b.T, report.ExactlyOnce(), "%+v", report)
}

// moveSink goes by way of imported YAML. The sink that Connect runs writes nowhere.
func (b *bridge) moveSink(theirs connectAPI) {
	server := stack.SharedMongoDB(b.T)
	database := server.Database(b.T)
	host, port, _ := net.SplitHostPort(server.Addr())
	b.Kafka.Create(b.Name, 1)
	produce := func(numbers ...int) {
		for _, n := range numbers {
			b.Kafka.Produce(b.Name, &kgo.Record{Value: fmt.Appendf(nil, `{"n":%d}`, n)})
		}
	}
	path := "/connectors/" + b.Name
	produce(0, 1, 2)
	theirs.require(201, "PUT", path+"/config", connectorConfig{
		"connector.class": "MongoSink", "topics": b.Name, "db.host": host, "db.port": port, "db.name": database.Name(), "db.collections": "c",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": false,
	})
	theirs.await(path+"/offsets", `"kafka_offset":3`)

	b.Resources = filepath.Join(b.Dir, "imported")
	write := []string{"import", "connect", "--server", theirs.url, "--connector", b.Name, "--worker", b.workerFile("cluster", ""), "--dir", b.Resources}
	b.Sluice(0, write...)
	require.Contains(b.T, b.Sluice(1, write...), "exists, so nothing was written")
	b.Sluice(0, "check", "--resources-path", b.Resources)
	r := b.Start(replica.Options{Mode: replica.Embedded, Args: []string{"--pause-new"}})
	require.NoError(b.T, r.App.WaitForLog(b.Ctx, "sluice is up"))
	ours := connectAPI{bridge: b, url: r.URL}
	hand := func(exitCode int, direction string, more ...string) string {
		return b.Sluice(exitCode, append([]string{"offsets", direction, b.Name, "--server", r.URL}, more...)...)
	}
	require.Contains(b.T, hand(1, "import", "--group", "connect-"+b.Name), "has members")
	theirs.require(204, "PUT", path+"/stop", nil)
	theirs.await(path+"/status", `"state":"STOPPED"`)
	produce(3, 4)
	hand(0, "import", "--connect", theirs.url)
	b.Sluice(0, "resume", b.Name, "--server", r.URL)
	ours.await("/api/v1/offsets?pipeline="+b.Name, `"position":5`)
	b.Sluice(0, "pause", b.Name, "--server", r.URL)
	hand(0, "export", "--connect", theirs.url)
	require.Contains(b.T, theirs.require(200, "GET", path+"/offsets", nil).text, `"kafka_offset":5`)
	var numbers []int
	require.NoError(b.T, database.Collection("c").Distinct(b.Ctx, "n", bson.M{}).Decode(&numbers))
	require.Equal(b.T, []int{3, 4}, numbers)
}

func TestHandingOverAConsumerGroup(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.Kafka.Create(b.Name, 2)
	for n := range int32(6) {
		b.Kafka.Produce(b.Name, &kgo.Record{Partition: n % 2})
	}
	commit := func(first, second int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(b.Name, 0, first, -1)
		offsets.AddOffset(b.Name, 1, second, -1)
		require.NoError(t, b.Kafka.Admin.CommitAllOffsets(b.Ctx, b.Name, offsets))
	}
	api := b.runFromFiles(b.file("sink.json", b.jsonOf(connectorConfig{"name": "sink", "initial_state": "stopped", "config": connectorConfig{
		"connector.class": "MongoSink", "topics": b.Name, "db.name": "d", "db.collections": "c", "consumer.override.group.id": b.Name + ".own",
	}})))
	hand := func(exitCode int, direction string, more ...string) string {
		return b.Sluice(exitCode, append([]string{"offsets", direction, "sink", "--server", api.url, "--group", b.Name}, more...)...)
	}
	commit(1, 99)
	require.Contains(t, hand(1, "import"), "99")
	require.JSONEq(t, `{"offsets":[]}`, api.require(200, "GET", "/connectors/sink/offsets", nil).text)
	commit(1, 2)
	hand(0, "import")
	commit(3, 0)
	require.Contains(t, hand(1, "export"), "would move back from 3 to 1")
	hand(0, "export", "--rewind")
	committed, err := b.Kafka.Admin.FetchOffsets(b.Ctx, b.Name)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 2}, []int64{committed[b.Name][0].At, committed[b.Name][1].At})
}

func TestRunningFromConnectsFiles(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	properties := "name=bridge\n"
	for key, value := range with(b.sourceConfig(), connectorConfig{"rabbitmq.password": "${vars:RABBIT_PASSWORD}"}) {
		properties += fmt.Sprintf("%s = %s\r\n", key, value)
	}
	file := b.file("bridge.properties", properties)
	const quoting = "value.converter=org.apache.kafka.connect.json.JsonConverter\nvalue.converter.schemas.enable=false"
	toEnd := func(exitCode int, args ...string) string {
		return b.Sluice(exitCode, append([]string{"run", "--until-end", "--listen", stack.FreeAddr()}, args...)...)
	}
	b.Rabbit().PublishText(b.Name, "one")
	require.Contains(t, toEnd(1, "--worker", b.workerFile("a", quoting), b.file("bad.properties", properties+"rabbitmq.port=x")), "bad.properties: ")
	toEnd(0, "--worker", b.workerFile("a", quoting), file)
	b.requireValues(`"one"`)

	// The imported folder goes on from the same positions, with the same converter.
	b.Rabbit().PublishText(b.Name, "two")
	folder := filepath.Join(b.Dir, "imported")
	b.Sluice(0, "import", "connect", "--worker", b.workerFile("a", quoting), file, "--dir", folder)
	toEnd(0, "--resources-path", folder, "--pause-new")
	b.requireValues(`"one"`, `"two"`)

	// Another cluster has positions of its own, even on the same storage topic.
	toEnd(0, "--worker", b.workerFile("b", ""), file)
	b.requireValues(`"one"`, `"two"`, "one", "two")
	api := b.runFromFiles()
	require.Contains(t, api.require(400, "PUT", "/connectors/c/config", with(b.sourceConfig(), connectorConfig{"rabbitmq.password": "${vars:RABBIT_PASSWORD}"})).text, "may not read")
}
