package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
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
	path := filepath.Join(b.dir, name)
	require.NoError(b.t, os.WriteFile(path, []byte(text), 0o600))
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
%s`, b.brokers, group, b.name, more))
}

// sluice runs a command to its end, and gives all that it printed.
func (b *bridge) sluice(wantExitCode int, args ...string) string {
	b.t.Helper()
	binary, err := replica.Build(b.ctx)
	require.NoError(b.t, err)
	cmd := exec.CommandContext(b.ctx, binary, args...)
	cmd.Env = append(os.Environ(), "RABBIT_PASSWORD=guest")
	output, _ := cmd.CombinedOutput()
	require.Equal(b.t, wantExitCode, cmd.ProcessState.ExitCode(), "sluice %q: %s", args, output)
	return string(output)
}

// runFromFiles starts a replica that has no YAML, on the address that its worker file gives.
func (b *bridge) runFromFiles(args ...string) connectAPI {
	binary, err := replica.Build(b.ctx)
	require.NoError(b.t, err)
	api := connectAPI{bridge: b, url: "http://" + stack.FreeAddr()}
	process, err := stack.StartProcess(stack.Command{
		Path: binary, Env: []string{"RABBIT_PASSWORD=guest"}, LogFile: filepath.Join(b.t.TempDir(), "sluice.log"),
		Args: append([]string{"run", "--worker", b.workerFile("cluster", "listeners="+api.url)}, args...),
	})
	require.NoError(b.t, err)
	b.t.Cleanup(func() {
		if process.Kill(); b.t.Failed() {
			b.t.Log(process.Tail())
		}
	})
	require.NoError(b.t, process.WaitForLog(b.ctx, "sluice is up"))
	return api
}

func (b *bridge) moveBridge(theirs connectAPI) {
	checker, publisher := b.follow(), b.publisher(b.name)
	var enough atomic.Bool
	published := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && !enough.Load(); time.Sleep(tick) {
			err = publisher.Publish(b.ctx, 20)
		}
		published <- err
	}()
	flows := func() { require.NoError(b.t, checker.Await(b.ctx, b.name, checker.Reached(b.name)+500)) }
	path, config := "/connectors/"+b.name, with(b.sourceConfig(), connectorConfig{"peer.format": "cloudevents", "sluice.format": "cloudevents", "rabbitmq.message.key": "messageId"})
	theirs.require(201, "PUT", path+"/config", config)
	flows()

	file := b.file("bridge.json", b.jsonOf(connectorConfig{"name": b.name, "config": config}))
	// The first replica owns the stream, and the commands ask the other.
	b.runFromFiles(file, "--pause-new").await(path+"/status", taskIs("PAUSED"))
	ours := b.runFromFiles(file, "--pause-new")
	hand := func(exitCode int, direction string, more ...string) string {
		return b.sluice(exitCode, append([]string{"offsets", direction, b.name, "--server", ours.url, "--connect", theirs.url}, more...)...)
	}
	require.Contains(b.t, hand(1, "import"), `is "RUNNING" in Connect`)
	theirs.require(204, "PUT", path+"/stop", nil)
	theirs.await(path+"/status", `"state":"STOPPED"`)
	require.Contains(b.t, hand(0, "import", "--dry-run", "-o", "json"), `"dryRun": true`)
	require.JSONEq(b.t, `{"offsets":[]}`, ours.require(200, "GET", path+"/offsets", nil).text)
	hand(0, "import")
	ours.require(202, "PUT", path+"/resume", nil)
	flows()

	require.Contains(b.t, hand(1, "export"), "is running")
	ours.require(202, "PUT", path+"/pause", nil)
	hand(0, "export")
	theirs.require(202, "PUT", path+"/resume", nil)
	flows()

	enough.Store(true)
	require.NoError(b.t, <-published)
	require.NoError(b.t, checker.Await(b.ctx, b.name, publisher.Sent()))
	report := b.finish(checker, publisher)
	require.True(b.t, report.ExactlyOnce(), "%+v", report)
}

// moveSink goes by way of imported YAML. The sink that Connect runs writes nowhere.
func (b *bridge) moveSink(theirs connectAPI) {
	server := stack.SharedMongoDB(b.t)
	database, producer := server.Database(b.t), b.kafkaClient()
	host, port, _ := net.SplitHostPort(server.Addr())
	_, err := b.admin.CreateTopic(b.ctx, 1, 1, nil, b.name)
	require.NoError(b.t, err)
	produce := func(numbers ...int) {
		for _, n := range numbers {
			require.NoError(b.t, producer.ProduceSync(b.ctx, &kgo.Record{Topic: b.name, Value: fmt.Appendf(nil, `{"n":%d}`, n)}).FirstErr())
		}
	}
	path := "/connectors/" + b.name
	produce(0, 1, 2)
	theirs.require(201, "PUT", path+"/config", connectorConfig{
		"connector.class": "MongoSink", "topics": b.name, "db.host": host, "db.port": port, "db.name": database.Name(), "db.collections": "c",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": false,
	})
	theirs.await(path+"/offsets", `"kafka_offset":3`)

	b.resources = filepath.Join(b.dir, "imported")
	write := []string{"import", "connect", "--server", theirs.url, "--connector", b.name, "--worker", b.workerFile("cluster", ""), "--dir", b.resources}
	b.sluice(0, write...)
	require.Contains(b.t, b.sluice(1, write...), "exists, so nothing was written")
	b.sluice(0, "check", "--resources-path", b.resources)
	r := b.start(replica.Options{Mode: replica.Embedded, Args: []string{"--pause-new"}})
	require.NoError(b.t, r.App.WaitForLog(b.ctx, "sluice is up"))
	ours := connectAPI{bridge: b, url: r.URL}
	hand := func(exitCode int, direction string, more ...string) string {
		return b.sluice(exitCode, append([]string{"offsets", direction, b.name, "--server", r.URL}, more...)...)
	}
	require.Contains(b.t, hand(1, "import", "--group", "connect-"+b.name), "has members")
	theirs.require(204, "PUT", path+"/stop", nil)
	theirs.await(path+"/status", `"state":"STOPPED"`)
	produce(3, 4)
	hand(0, "import", "--connect", theirs.url)
	b.sluice(0, "resume", b.name, "--server", r.URL)
	ours.await("/api/v1/offsets?pipeline="+b.name, `"position":5`)
	b.sluice(0, "pause", b.name, "--server", r.URL)
	hand(0, "export", "--connect", theirs.url)
	require.Contains(b.t, theirs.require(200, "GET", path+"/offsets", nil).text, `"kafka_offset":5`)
	var numbers []int
	require.NoError(b.t, database.Collection("c").Distinct(b.ctx, "n", bson.M{}).Decode(&numbers))
	require.Equal(b.t, []int{3, 4}, numbers)
}

func TestHandingOverAConsumerGroup(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	_, err := b.admin.CreateTopic(b.ctx, 2, 1, nil, b.name)
	require.NoError(t, err)
	producer := b.kafkaClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for n := range int32(6) {
		require.NoError(t, producer.ProduceSync(b.ctx, &kgo.Record{Topic: b.name, Partition: n % 2}).FirstErr())
	}
	commit := func(first, second int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(b.name, 0, first, -1)
		offsets.AddOffset(b.name, 1, second, -1)
		require.NoError(t, b.admin.CommitAllOffsets(b.ctx, b.name, offsets))
	}
	api := b.runFromFiles(b.file("sink.json", b.jsonOf(connectorConfig{"name": "sink", "initial_state": "stopped", "config": connectorConfig{
		"connector.class": "MongoSink", "topics": b.name, "db.name": "d", "db.collections": "c", "consumer.override.group.id": b.name + ".own",
	}})))
	hand := func(exitCode int, direction string, more ...string) string {
		return b.sluice(exitCode, append([]string{"offsets", direction, "sink", "--server", api.url, "--group", b.name}, more...)...)
	}
	commit(1, 99)
	require.Contains(t, hand(1, "import"), "99")
	require.JSONEq(t, `{"offsets":[]}`, api.require(200, "GET", "/connectors/sink/offsets", nil).text)
	commit(1, 2)
	hand(0, "import")
	commit(3, 0)
	require.Contains(t, hand(1, "export"), "would move back from 3 to 1")
	hand(0, "export", "--rewind")
	committed, err := b.admin.FetchOffsets(b.ctx, b.name)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 2}, []int64{committed[b.name][0].At, committed[b.name][1].At})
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
		return b.sluice(exitCode, append([]string{"run", "--until-end", "--listen", stack.FreeAddr()}, args...)...)
	}
	b.publish(b.name, texts("one")...)
	require.Contains(t, toEnd(1, "--worker", b.workerFile("a", quoting), b.file("bad.properties", properties+"rabbitmq.port=x")), "bad.properties: ")
	toEnd(0, "--worker", b.workerFile("a", quoting), file)
	b.requireValues(`"one"`)

	// The imported folder goes on from the same positions, with the same converter.
	b.publish(b.name, texts("two")...)
	folder := filepath.Join(b.dir, "imported")
	b.sluice(0, "import", "connect", "--worker", b.workerFile("a", quoting), file, "--dir", folder)
	toEnd(0, "--resources-path", folder, "--pause-new")
	b.requireValues(`"one"`, `"two"`)

	// Another cluster has positions of its own, even on the same storage topic.
	toEnd(0, "--worker", b.workerFile("b", ""), file)
	b.requireValues(`"one"`, `"two"`, "one", "two")
	api := b.runFromFiles()
	require.Contains(t, api.require(400, "PUT", "/connectors/c/config", with(b.sourceConfig(), connectorConfig{"rabbitmq.password": "${vars:RABBIT_PASSWORD}"})).text, "may not read")
}
