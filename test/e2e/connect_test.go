package e2e

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

const adminToken = "an-admin-token-of-some-length"

func (b *bridge) command(program string, args ...string) string {
	b.T.Helper()
	output, err := exec.CommandContext(b.Ctx, program, args...).CombinedOutput()
	require.NoError(b.T, err, "%s", output)
	return string(output)
}

func (b *bridge) jsonOf(value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(b.T, err)
	return string(encoded)
}

func TestTheConnectorsQuickstartWithCurl(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		first, api := b.runWorker(replica.Options{Mode: mode})
		curl := func(args ...string) string {
			return b.command("curl", append([]string{"-sS", "--fail-with-body", "-H", "Content-Type: application/json"}, args...)...)
		}
		require.Contains(b.T, curl(api.url+"/"), `"version":"4.4.0"`)
		publish := func(payload string) {
			curl("-u", "guest:guest", b.Rabbit().ManagementURL()+"/api/exchanges/%2f/amq.default/publish", "-d",
				b.jsonOf(connectorConfig{"routing_key": b.Name, "properties": connectorConfig{}, "payload": payload, "payload_encoding": "string"}))
		}
		publish(`{"id":1,"item":"book"}`)
		curl("-X", "POST", api.url+"/connectors", "-d", b.jsonOf(connectorConfig{"name": b.Name, "config": b.sourceConfig()}))
		status := "/connectors/" + b.Name + "/status"
		api.await(status, `"connector":{"state":"RUNNING"`, taskIs("RUNNING"))
		b.requireValues(`{"id":1,"item":"book"}`)
		require.Empty(b.T, b.Kafka.Read(b.Name, 1)[0].Headers)
		api.await("/api/v1/status", `"name":"`+b.Name+`"`, `"guarantee":"exactly-once"`)

		// It reaches another replica, which goes on when the first is killed.
		_, other := b.runWorker(replica.Options{Mode: mode})
		other.await(status, taskIs("RUNNING"))
		first.App.Kill()
		b.Rabbit().Publish(b.Name, amqp091.Publishing{Body: []byte("\xff\xfe")})
		b.requireValues(`{"id":1,"item":"book"}`, "\xff\xfe")
	}, replica.Embedded, replica.Sidecar)
}

func TestAConnectClientFromPyPI(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	tools, err := stack.PythonTools(b.Ctx, "kafka-connect-py==1.0.0")
	require.NoError(t, err)
	_, api := b.runWorker(replica.Options{Mode: replica.Embedded})
	kc := func(args ...string) string {
		output := b.command(filepath.Join(tools, "kc"), append([]string{"--url", api.url}, args...)...)
		require.NotContains(t, output, "Error", "kc exits with 0 whatever happens")
		return output
	}
	b.Rabbit().PublishText(b.Name, "one")
	config := with(b.sourceConfig(), connectorConfig{"name": "c"})
	require.Contains(t, kc("list-plugins"), "RabbitSourceConnector")
	kc("create", "-d", b.jsonOf(connectorConfig{"name": "c", "config": config}))
	b.requireValues("one")
	kc("pause", "c")
	require.Contains(t, kc("list", "--state", "paused", "--expand", "status"), `"c"`)
	kc("resume", "c")
	kc("update", "c", "-d", b.jsonOf(with(config, connectorConfig{"value.converter": "JsonConverter"})))
	require.Contains(t, kc("status", "c"), `"id": 0`)
	b.Rabbit().PublishText(b.Name, `t"wo`)
	b.requireValues("one", `{"schema":{"type":"string","optional":false},"payload":"t\"wo"}`)
	kc("restart", "c")
	kc("delete", "c")
	require.JSONEq(t, "[]", kc("list"))
}

func TestAFailedTaskAndItsSecrets(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	const wrong = "not-the-password"
	secrets := filepath.Join(t.TempDir(), "rabbit.properties")
	require.NoError(t, os.WriteFile(secrets, []byte("password="+wrong+"\n"), 0o600))
	r, admin := b.runWorker(replica.Options{Mode: replica.Embedded, Args: []string{"--allow-path", filepath.Dir(secrets)}, Env: []string{"SLUICE_TOKEN=" + adminToken}})
	admin.token = adminToken
	reference := "${file:" + secrets + ":password}"
	for _, denied := range []string{"${env:HOME}", "${file:" + filepath.Dir(secrets) + "/../other:password}"} {
		require.Contains(t, admin.require(400, "PUT", "/connectors/c/config", with(b.sourceConfig(), connectorConfig{"rabbitmq.password": denied})).text, "--allow-")
	}
	admin.require(201, "PUT", "/connectors/c/config", with(b.sourceConfig(), connectorConfig{"rabbitmq.password": reference}))
	admin.await("/connectors/c/status", `"connector":{"state":"RUNNING"`, taskIs("FAILED"), `"trace":"`)
	for _, path := range []string{"/connectors/c", "/connectors/c/tasks", "/connectors?expand=status&expand=info"} {
		text := admin.require(200, "GET", path, nil).text
		require.Contains(t, text, reference)
		require.NotContains(t, text, wrong)
	}
	require.NoError(t, r.App.WaitForLog(b.Ctx, "Consumer for '"+b.Name+"' closed unexpectedly"))

	b.Rabbit().PublishText(b.Name, "one")
	require.NoError(t, os.WriteFile(secrets, []byte("password=guest\n"), 0o600))
	admin.require(204, "POST", "/connectors/c/tasks/0/restart", nil)
	b.requireValues("one")
	admin.await("/connectors/c/status", taskIs("RUNNING"))
	require.NotContains(t, r.Logs(), wrong)
}

func TestALiteralPasswordIsMasked(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	_, api := b.runWorker(replica.Options{Mode: replica.Embedded})
	require.Contains(t, api.require(201, "PUT", "/connectors/c/config", b.sourceConfig()).text, `"rabbitmq.password":"********"`)
	shown := api.require(200, "GET", "/connectors/c/config", nil).body.(connectorConfig)
	api.require(200, "PUT", "/connectors/c/config", with(shown, connectorConfig{"rabbitmq.headers.enabled": true}))
	b.Rabbit().Publish(b.Name, amqp091.Publishing{Body: []byte("one"), Headers: amqp091.Table{"ratio": 1.0}})
	require.Equal(t, map[string]string{"ratio": "1.0"}, kafkatest.Headers(b.Kafka.Read(b.Name, 1)[0]))

	moved := connectorConfig{"rabbitmq.host": "localhost"}
	require.Contains(t, api.require(400, "PUT", "/connectors/c/config", with(shown, moved)).text, "only while rabbitmq.host is unchanged")
	api.require(400, "PATCH", "/connectors/c/config", moved)
	api.require(400, "PUT", "/connectors/d/config", with(shown, connectorConfig{"name": "d"}))
}

func TestNoSinkReadsTheStoredPasswords(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	// The Components spell one broker in two ways.
	b.Write(strings.Replace(replica.Components(replica.Embedded, b.Kafka.Brokers(), b.StateTopic(), b.Dir), "127.0.0.1", "localhost", 1))
	r := b.Start(replica.Options{Mode: replica.Embedded})
	require.NoError(t, r.WaitReady(b.Ctx))
	sink := connectorConfig{"connector.class": "MongoSink", "topics": b.StateTopic(), "db.name": "d", "db.collections": "c"}
	refusal := connectAPI{bridge: b, url: r.URL}.require(400, "POST", "/connectors", connectorConfig{"name": "c", "config": sink, "initial_state": "STOPPED"})
	require.Contains(t, refusal.text, "sluice's state topics")
}

func TestKeysAndHeadersStayTheConnectors(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	_, api := b.runWorker(replica.Options{Mode: replica.Embedded})
	config := with(b.sourceConfig(), connectorConfig{
		"rabbitmq.headers.enabled": true, "rabbitmq.message.key": "messageId", "key.converter": "JsonConverter", "key.converter.schemas.enable": false,
		"value.converter": "JsonConverter", "value.converter.schemas.enable": false,
	})
	// A deleted connector's pause does not hold the next of its name.
	api.require(201, "POST", "/connectors", connectorConfig{"name": "c", "config": config, "initial_state": "PAUSED"})
	api.require(204, "DELETE", "/connectors/c", nil)
	api.require(201, "PUT", "/connectors/c/config", config)

	b.Rabbit().Publish(b.Name, amqp091.Publishing{Body: []byte("one"), MessageId: `{"a":1}`, Headers: amqp091.Table{"ce_id": "7"}})
	got := b.Kafka.Read(b.Name, 1)[0]
	require.Equal(t, `"{\"a\":1}"`, string(got.Key))
	require.Equal(t, `"one"`, string(got.Value))
	require.Equal(t, map[string]string{"ce_id": "7"}, kafkatest.Headers(got))
}

func TestTheMongoSinksWorkedExamples(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	server := stack.SharedMongoDB(t)
	database := server.Database(t)
	_, api := b.runWorker(replica.Options{Mode: replica.Embedded})
	host, port, _ := net.SplitHostPort(server.Addr())
	plain := connectorConfig{
		"connector.class": "com.startapp.data.MongoSinkConnector", "tasks.max": "5", "db.host": host, "db.port": port, "db.name": database.Name(),
		"write.batch.enabled": "true", "write.batch.size": "200", "connect.use_schema": "false",
	}
	upsert := with(plain, connectorConfig{"record.fields.rename": "field1=>myKey1, field2=>testField2", "record.keys": "myKey1", "record.fields": "myKey1,testField2,field3"})
	run := func(example string, config connectorConfig, want int, values ...string) (documents []bson.M) {
		topic := b.Name + "." + example
		b.Kafka.Create(topic, 1)
		for _, value := range values {
			b.Kafka.Produce(topic, &kgo.Record{Value: []byte(value)})
		}
		api.require(201, "PUT", "/connectors/"+topic+"/config", with(config, connectorConfig{"topics": topic, "db.collections": example}))
		api.await("/connectors/"+topic+"/offsets", `"kafka_offset":`+b.jsonOf(len(values)))
		found, err := database.Collection(example).Find(b.Ctx, bson.M{}, options.Find().SetProjection(bson.M{"_id": 0}).SetSort(bson.M{"myKey1": 1}))
		require.NoError(t, err)
		require.NoError(t, found.All(b.Ctx, &documents))
		require.Len(t, documents, want)
		return documents
	}
	inputs := []string{`{"field1":"a","field2":"b","field3":"c"}`, `{"field1":"d","field2":"e","field3":"f"}`, `{"field1":"a","field2":"e","field3":"f"}`}
	promised := []bson.M{{"myKey1": "a", "testField2": "e", "field3": "f"}, {"myKey1": "d", "testField2": "e", "field3": "f"}}

	require.Equal(t, []bson.M{{"field1": "a", "field2": "b", "field3": "c"}}, run("one", plain, 1, inputs[0]))
	require.Equal(t, promised, run("two", upsert, 2, inputs...))
	third := run("three", with(upsert, connectorConfig{"record.timestamp.name": "updateDate"}), 2, inputs...)
	for _, document := range third {
		assert.WithinDuration(t, time.Now(), time.UnixMilli(document["updateDate"].(int64)), 5*time.Minute)
		delete(document, "updateDate")
	}
	require.Equal(t, promised, third)

	typo := with(upsert, connectorConfig{"topics": "t", "db.collections": "c", "record.fields.rename": "field1=>mykey1"})
	require.Contains(t, api.require(400, "PUT", "/connectors/typo/config", typo).text, `gives \"mykey1\", not \"myKey1\"`)

	run("four", with(upsert, connectorConfig{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": b.Name, "errors.deadletterqueue.context.headers.enable": true,
		"record.filter.key": "myKey1", "record.filter.regex": "d|z",
	}), 1, inputs[0], inputs[1], "{oops", `{"field2":"no key"}`)
	letters := b.Kafka.Read(b.Name, 2)
	require.Equal(t, "{oops", string(letters[0].Value))
	require.Subset(t, kafkatest.Headers(letters[0]), map[string]string{"__connect.errors.stage": "VALUE_CONVERTER", "__connect.errors.offset": "2", "__connect.errors.topic": b.Name + ".four"})
	require.Equal(t, "TASK_PUT", kafkatest.Headers(letters[1])["__connect.errors.stage"])
}
