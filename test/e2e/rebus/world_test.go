package rebus

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	patience   = 90 * time.Second
	dotNetTime = "2006-01-02T15:04:05.0000000-07:00"
	jsonType   = "application/json;charset=utf-8"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world has topics, types and pipelines of its own. In their names, @ stands for its prefix.
type world struct {
	t             *testing.T
	name, brokers string
	pipelines     string
	commands      *json.Encoder
	answers       *json.Decoder
}

func newWorld(t *testing.T, topics ...string) *world {
	w := &world{t: t, name: stack.Name(t), brokers: stack.SharedKafka(t).Brokers()}
	client, err := kgo.NewClient(kgo.SeedBrokers(w.brokers))
	require.NoError(t, err)
	admin := kadm.NewClient(client)
	t.Cleanup(func() {
		all, _ := admin.ListTopics(context.Background())
		_, _ = admin.DeleteTopics(context.Background(), slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.Contains(name, w.name) })...)
		client.Close()
	})
	for _, topic := range topics {
		_, err := admin.CreateTopic(t.Context(), 1, 1, nil, w.own(topic))
		require.NoError(t, err)
	}

	tools, err := stack.PythonTools(t.Context(), "confluent-kafka[avro,json,protobuf]==2.16.2", "grpcio-tools==1.86.1")
	require.NoError(t, err)
	python := exec.CommandContext(t.Context(), filepath.Join(tools, "python"), "testdata/client.py", w.brokers)
	in, err := python.StdinPipe()
	require.NoError(t, err)
	out, err := python.StdoutPipe()
	require.NoError(t, err)
	python.Stderr = os.Stderr
	require.NoError(t, python.Start())
	t.Cleanup(func() { _ = python.Wait() })
	w.commands, w.answers = json.NewEncoder(in), json.NewDecoder(out)
	return w
}

func (w *world) own(text string) string { return strings.ReplaceAll(text, "@", w.name+".") }

func (w *world) add(name string, spec ...string) {
	w.pipelines += w.own(fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: @%s}\nspec:\n  state: {component: offsets}\n  %s\n",
		name, strings.Join(spec, "\n  ")))
}

func (w *world) start(mode replica.Mode, env ...string) *replica.Replica {
	dir := w.t.TempDir()
	resources, err := replica.WriteResources(dir, replica.Components(mode, w.brokers, w.own("@state"), dir)+w.pipelines)
	require.NoError(w.t, err)
	r, err := replica.Start(w.t.Context(), replica.Options{Mode: mode, Resources: resources, Env: env})
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Log(r.Logs())
		}
		r.Stop()
	})
	return r
}

func (w *world) command(r *replica.Replica, input string, args ...string) (string, error) {
	binary, err := replica.Build(w.t.Context())
	require.NoError(w.t, err)
	for i := range args {
		args[i] = w.own(args[i])
	}
	command := exec.CommandContext(w.t.Context(), binary, append(args, "--server", r.URL)...)
	command.Stdin = strings.NewReader(w.own(input))
	output, err := command.CombinedOutput()
	return string(output), err
}

func (w *world) eventually(check func(*assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, patience, 50*time.Millisecond)
}

// message is a Kafka record. Each header is a name and a string or nil.
type message struct {
	Topic, Key string
	Value      []byte
	Headers    [][2]any
	Millis     int64
}

// fromDotNet is what the endpoint @orders sends. More are pairs of a name and a value.
func (w *world) fromDotNet(topic, id, messageType, body string, more ...any) message {
	m := message{Topic: w.own(topic), Key: id, Value: []byte(body)}
	for pair := range slices.Chunk(append([]any{
		"rbs2-intent", "p2p", "rbs2-msg-id", id, "rbs2-return-address", "@orders", "rbs2-senttime", "2026-03-01T15:00:00.1234567+03:00",
		"rbs2-sender-address", "@orders", "rbs2-msg-type", messageType, "rbs2-corr-id", "first", "rbs2-corr-seq", "2", "rbs2-content-type", jsonType,
	}, more...), 2) {
		if text, ok := pair[1].(string); ok {
			pair[1] = w.own(text)
		}
		m.Headers = append(m.Headers, [2]any(pair))
	}
	return m
}

func (w *world) ask(command map[string]any) (messages []message) {
	require.NoError(w.t, w.commands.Encode(command))
	require.NoError(w.t, w.answers.Decode(&messages))
	return messages
}

func (w *world) write(messages ...message) { w.ask(map[string]any{"write": messages}) }

func (w *world) read(topic string, count int) []message {
	w.t.Helper()
	messages := w.ask(map[string]any{"read": w.own(topic), "count": count})
	require.Len(w.t, messages, count, topic)
	return messages
}

func (m message) header(name string) (value string) {
	for _, h := range m.Headers {
		if h[0] == name {
			value, _ = h[1].(string)
		}
	}
	return value
}

// headers reads them as Rebus.Kafka does, which fails on one that is repeated or null.
func (w *world) headers(m message) map[string]string {
	w.t.Helper()
	all := map[string]string{}
	for _, h := range m.Headers {
		require.NotContains(w.t, all, h[0])
		require.NotNil(w.t, h[1], h[0])
		all[h[0].(string)] = h[1].(string)
	}
	return all
}

// requireForm holds a new message to exactly the headers that every one has, and more, which are pairs.
func (w *world) requireForm(m message, messageType, intent string, more ...string) {
	w.t.Helper()
	id, sent := m.header("rbs2-msg-id"), m.header("rbs2-senttime")
	require.Regexp(w.t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, id)
	require.Regexp(w.t, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}\+00:00$`, sent)
	want := map[string]string{
		"rbs2-msg-id": id, "rbs2-msg-type": w.own(messageType), "rbs2-content-type": jsonType, "rbs2-intent": intent,
		"rbs2-senttime": sent, "rbs2-corr-id": id, "rbs2-corr-seq": "0",
	}
	for pair := range slices.Chunk(more, 2) {
		want[pair[0]] = w.own(pair[1])
	}
	require.Equal(w.t, want, w.headers(m))
}
