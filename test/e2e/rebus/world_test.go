package rebus

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	dotNetTime = "2006-01-02T15:04:05.0000000-07:00"
	jsonType   = "application/json;charset=utf-8"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world has topics, types and pipelines of its own. In their names, @ stands for its prefix.
type world struct {
	*harness.World
	pipelines string
	commands  *json.Encoder
	answers   *json.Decoder
}

func newWorld(t *testing.T, topics ...string) *world {
	w := &world{World: harness.New(t)}
	for _, topic := range topics {
		w.Kafka.Create(w.own(topic), 1)
	}

	tools, err := stack.PythonTools(t.Context(), "confluent-kafka[avro,json,protobuf]==2.16.2", "grpcio-tools==1.86.1")
	require.NoError(t, err)
	python := exec.CommandContext(t.Context(), filepath.Join(tools, "python"), "testdata/client.py", w.Kafka.Brokers())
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

func (w *world) own(text string) string { return strings.ReplaceAll(text, "@", w.Name+".") }

func (w *world) add(name string, spec ...string) {
	w.pipelines += w.own(fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Pipeline\nmetadata: {name: @%s}\nspec:\n  state: {component: offsets}\n  %s\n",
		name, strings.Join(spec, "\n  ")))
}

func (w *world) start(mode replica.Mode, env ...string) *replica.Replica {
	w.Configure(mode, w.pipelines)
	return w.Start(replica.Options{Mode: mode, Env: env})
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
	require.NoError(w.T, w.commands.Encode(command))
	require.NoError(w.T, w.answers.Decode(&messages))
	return messages
}

func (w *world) write(messages ...message) { w.ask(map[string]any{"write": messages}) }

func (w *world) read(topic string, count int) []message {
	w.T.Helper()
	messages := w.ask(map[string]any{"read": w.own(topic), "count": count})
	require.Len(w.T, messages, count, topic)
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
	w.T.Helper()
	all := map[string]string{}
	for _, h := range m.Headers {
		require.NotContains(w.T, all, h[0])
		require.NotNil(w.T, h[1], h[0])
		all[h[0].(string)] = h[1].(string)
	}
	return all
}

// requireForm holds a new message to exactly the headers that every one has, and more, which are pairs.
func (w *world) requireForm(m message, messageType, intent string, more ...string) {
	w.T.Helper()
	id, sent := m.header("rbs2-msg-id"), m.header("rbs2-senttime")
	require.Regexp(w.T, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, id)
	require.Regexp(w.T, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}\+00:00$`, sent)
	want := map[string]string{
		"rbs2-msg-id": id, "rbs2-msg-type": w.own(messageType), "rbs2-content-type": jsonType, "rbs2-intent": intent,
		"rbs2-senttime": sent, "rbs2-corr-id": id, "rbs2-corr-seq": "0",
	}
	for pair := range slices.Chunk(more, 2) {
		want[pair[0]] = w.own(pair[1])
	}
	require.Equal(w.T, want, w.headers(m))
}
