package e2e

import (
	"fmt"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

// request is one step of the script that both servers get.
type request struct {
	method, path string
	body         any
	// exact asks for equal bodies, not only equal shapes.
	exact bool
	// differs quotes docs/migrate-connect.md on why sluice answers with code, and Connect does not.
	differs string
	code    int
}

func ask(method, path string, body any) request {
	return request{method: method, path: path, body: body}
}
func get(path string) request { return ask("GET", path, nil) }

func (r request) exactly() request {
	r.exact = true
	return r
}

func (r request) differing(code int, reason string) request {
	r.code, r.differs = code, reason
	return r
}

func (b *bridge) parityScript(mongo string) []request {
	source := b.sourceConfig()
	host, port, _ := net.SplitHostPort(mongo)
	sink := connectorConfig{"connector.class": "MongoSink", "topics": b.Name, "db.host": host, "db.port": port, "db.name": b.Name, "db.collections": "c"}
	create := func(name string, config connectorConfig, more ...string) request {
		body := connectorConfig{"name": name, "config": config}
		for pair := range slices.Chunk(more, 2) {
			body[pair[0]] = pair[1]
		}
		return ask("POST", "/connectors", body)
	}
	offset := func(partition, offset any) any {
		return connectorConfig{"offsets": []any{connectorConfig{"partition": partition, "offset": offset}}}
	}
	queue := connectorConfig{"queue": b.Name}
	const a, plugins, unreadable, validation = "/connectors/a", "/connector-plugins", "A body that cannot be read", "Validating a config with no known class"
	const router = "org.apache.kafka.connect.transforms.RegexRouter"
	sinkName := "/connectors/" + b.Name
	return []request{
		get("/"), get("/health").differing(200, "`/health` also holds Brooklin's members"), get("/connectors").exactly(), get("/connectors/").exactly(), ask("DELETE", "/connectors", nil).exactly(),
		ask("POST", "/connectors", "{").differing(400, unreadable), ask("POST", "/connectors", "[]").differing(400, unreadable), ask("POST", "/connectors", "form=1"),
		create("a", source, "initial_state", "asleep").differing(400, unreadable), create("a", source, "surplus", "1").differing(400, unreadable),
		create("a", connectorConfig{}), create("a", with(source, connectorConfig{"connector.class": "x"})), create("", source),
		create("a", with(source, connectorConfig{"name": "b"})), create("a", with(source, connectorConfig{"tasks.max": 0})),
		create("a", with(source, connectorConfig{"rabbitmq.port": "x"})), create("a", with(source, connectorConfig{"k": nil})),
		create("a", connectorConfig{"connector.class": "RabbitSource"}), create("a", with(source, connectorConfig{"errors.tolerance": "some"})),
		create("a", with(source, connectorConfig{"transforms": "t", "transforms.t.type": "x"})),
		create("a", with(source, connectorConfig{"transforms": "t", "transforms.t.type": router})),
		create("a", with(source, connectorConfig{"value.converter": "x"})),

		create("a", with(source, connectorConfig{"tasks.max": 1, "rabbitmq.tls.enabled": false})), create("a", source),
		get(a).exactly(), get(a + "/").exactly(), get(a + "/config").exactly(), get(a + "/status").exactly(), get(a + "/tasks"),
		get(a + "/tasks/0/status").exactly(), get(a + "/tasks/5/status"), get(a + "/tasks/x/status"), get(a + "/nothing").exactly(),
		get(a + "/topics").exactly(), get(a + "/offsets").exactly(), ask("PUT", a+"/topics/reset", nil), get(a + "/topics").exactly(),
		get("/connectors?expand=status&expand=info").exactly(), get("/connectors?expand=other").exactly(),
		ask("PUT", a+"/config", source), ask("PUT", a+"/config", with(source, connectorConfig{"name": "b"})).exactly(), get(a + "/config").exactly(),
		ask("PATCH", a+"/config", connectorConfig{"rabbitmq.offset": nil, "note": 5}), get(a + "/config").exactly(),
		ask("PATCH", a+"/config", connectorConfig{"kafka.topic": nil}), get(a + "/status").exactly(),
		ask("POST", a+"/restart", nil), get(a + "/status").exactly(), ask("POST", a+"/restart?onlyFailed=true", nil), ask("POST", a+"/restart?includeTasks=true", nil),
		get(a + "/status").exactly(), ask("POST", a+"/tasks/0/restart", nil), ask("POST", a+"/tasks/5/restart", nil).exactly(),
		ask("PUT", a+"/pause", nil), get(a + "/status").exactly(), ask("PUT", a+"/pause", nil), ask("PUT", a+"/resume", nil), get(a + "/status").exactly(),
		ask("DELETE", a+"/offsets", nil).exactly(), ask("PATCH", a+"/offsets", offset(queue, connectorConfig{"offset": 0})).exactly(),
		ask("PUT", a+"/stop", nil), get(a + "/status").exactly(), get(a + "/tasks").exactly(), ask("PATCH", a+"/offsets", `{"offsets":[]}`).exactly(),
		ask("PATCH", a+"/offsets", offset(queue, connectorConfig{"offset": 0})), get(a + "/offsets").exactly(),
		ask("PATCH", a+"/offsets", offset(queue, nil)), get(a + "/offsets").exactly(),
		ask("PATCH", a+"/offsets", offset(queue, connectorConfig{"offset": 99})).differing(400, "An offset that the stream or topic does not hold"),
		ask("DELETE", a+"/offsets", nil), get(a + "/offsets").exactly(), ask("DELETE", a, nil), get(a + "/status"), ask("DELETE", a, nil).exactly(),

		create(" b c ", source, "initial_state", "stopped").exactly(), get("/connectors/b%20c/status").exactly(), ask("DELETE", "/connectors/b%20c", nil),
		get("/connectors/z").exactly(), get("/connectors/z/config").exactly(), get("/connectors/z/tasks"), get("/connectors/z/offsets").exactly(), get("/connectors/z/topics").exactly(),
		ask("PUT", "/connectors/z/pause", nil), ask("PUT", "/connectors/z/resume", nil), ask("PUT", "/connectors/z/stop", nil), ask("POST", "/connectors/z/restart", nil),
		ask("PATCH", "/connectors/z/config", "{}").exactly(),

		ask("PUT", sinkName+"/config", with(sink, connectorConfig{"topics": ""})), ask("PUT", sinkName+"/config", with(sink, connectorConfig{"topics.regex": "a.*"})),
		create(b.Name, sink, "initial_state", "STOPPED").exactly(), get(sinkName + "/status").exactly(),
		ask("PATCH", sinkName+"/offsets", offset(connectorConfig{"kafka_topic": b.Name}, nil)),
		ask("PATCH", sinkName+"/offsets", offset(connectorConfig{"kafka_topic": b.Name, "kafka_partition": 0}, connectorConfig{"kafka_offset": 1})), get(sinkName + "/offsets").exactly(),

		get(plugins), get(plugins + "?connectorsOnly=false"), get(plugins + "/RabbitSourceConnector/config"), get(plugins + "/" + router + "/config"), get(plugins + "/x/config"),
		ask("PUT", plugins+"/RabbitSource/config/validate", with(source, connectorConfig{"name": "v"})),
		ask("PUT", plugins+"/RabbitSourceConnector/config/validate", connectorConfig{"connector.class": "RabbitSourceConnector"}),
		ask("PUT", plugins+"/MongoSinkConnector/config/validate", source), ask("PUT", plugins+"/RabbitSource/config/validate", "{}").differing(400, validation),

		get("/admin/loggers/root"), get("/admin/loggers/z").exactly(), ask("PUT", "/admin/loggers/z", `{"level":"debug"}`).exactly(), get("/admin/loggers/z"),
		ask("PUT", "/admin/loggers/z", `{"level":"x"}`).exactly(), ask("PUT", "/admin/loggers/z", "{}").exactly(), ask("PUT", "/admin/loggers/z?scope=cluster", `{"level":"INFO"}`),
	}
}

func (b *bridge) checkParity(ours, theirs connectAPI) {
	manual, err := os.ReadFile("../../docs/migrate-connect.md")
	require.NoError(b.T, err)
	b.Rabbit().PublishText(b.Name, "{}", "{}", "{}")
	script := b.parityScript(stack.SharedMongoDB(b.T).Addr())
	require.GreaterOrEqual(b.T, len(script), 60)
	for i, r := range script {
		step := fmt.Sprintf("step %d: %s %s %v", i, r.method, r.path, r.body)
		var got, want answer
		compare := func(t assert.TestingT) {
			without(want.body, "peer.task", "peer.tasks") // how the stand-in connector numbers its tasks
			if r.differs != "" {
				assert.Contains(t, string(manual), r.differs, step)
				assert.Equal(t, r.code, got.code, step)
				assert.True(t, want.code != got.code || !sameShape(want.body, got.body), "%s no longer differs", step)
				return
			}
			detail := fmt.Sprintf("%s\nConnect: %.1500s\nsluice: %.1500s", step, want.text, got.text)
			assert.Equal(t, want.code, got.code, detail)
			assert.True(t, sameShape(want.body, got.body), detail)
			assert.True(t, !r.exact || reflect.DeepEqual(without(want.body, "worker_id", "version"), without(got.body, "worker_id", "version")), detail)
		}
		if r.method == "GET" {
			// Both carry changes out after they have answered.
			harness.Eventually(b.T, func(t *assert.CollectT) {
				got, want = ours.call(r.method, r.path, nil), theirs.call(r.method, r.path, nil)
				compare(t)
			})
			continue
		}
		got = ours.call(r.method, r.path, r.body)
		want = theirs.settled(r.method, r.path, r.body)
		compare(b.T)
	}
}

// sameShape compares member names and types. Null fits any type, and an array's items are judged by its first.
func sameShape(a, b any) bool {
	if a == nil || b == nil {
		return true
	}
	switch first := a.(type) {
	case map[string]any:
		second, _ := b.(map[string]any)
		return second != nil && maps.EqualFunc(first, second, sameShape)
	case []any:
		second, isArray := b.([]any)
		return isArray && (len(first) == 0 || len(second) == 0 || sameShape(first[0], second[0]))
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}

// without deletes the members of those names, at any depth.
func without(body any, names ...string) any {
	switch value := body.(type) {
	case map[string]any:
		for _, name := range names {
			delete(value, name)
		}
		for _, member := range value {
			without(member, names...)
		}
	case []any:
		for _, item := range value {
			without(item, names...)
		}
	}
	return body
}

// A real worker is costly, so these share one. The script comes first, since it lists all connectors.
func TestBesideKafkaConnect(t *testing.T) {
	t.Parallel()
	worker, _ := newBridge(t).runRealWorker("offset.flush.interval.ms=200")
	t.Run("the API answers alike", func(t *testing.T) {
		b := newBridge(t)
		_, ours := b.runWorker(replica.Options{Mode: replica.Embedded, Env: []string{"SLUICE_TOKEN=" + adminToken}})
		ours.token = adminToken
		b.checkParity(ours, connectAPI{bridge: b, url: worker.URL})
	})
	for name, move := range map[string]func(*bridge, connectAPI){"a bridge moves over and back": (*bridge).moveBridge, "a sink moves over and back": (*bridge).moveSink} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBridge(t)
			move(b, connectAPI{bridge: b, url: worker.URL})
		})
	}
}
