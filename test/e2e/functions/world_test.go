package functions

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is one sluice with its pipelines. All its topics begin with its name.
type world struct {
	*harness.World
	*replica.Replica
	client     *kgo.Client
	components string
	pipelines  string
	options    replica.Options
}

func newWorld(t *testing.T, mode replica.Mode) *world {
	w := &world{World: harness.New(t), options: replica.Options{Mode: mode}}
	w.components, w.client = replica.Components(mode, w.Kafka.Brokers(), w.StateTopic(), ""), w.Kafka.Client(kgo.ProducerLinger(0))
	return w
}

func (w *world) topic(name string) string { return w.Name + "." + name }

func (w *world) createTopic(name string, partitions int32) {
	w.Kafka.Create(w.topic(name), partitions)
}

// add makes a pipeline that reads a new topic, both of one name. In its settings, @ stands for the world's prefix.
func (w *world) add(name, function string, more ...string) {
	w.createTopic(name, 1)
	w.addReading(name, "topics: [@"+name+"]", function, more...)
}

func (w *world) addReading(name, source, function string, more ...string) {
	w.pipelines += strings.ReplaceAll(fmt.Sprintf(`---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: @%s}
spec:
  source: {kafka: {component: kafka, %s}}
  sink: {function: {%s}}
  state: {component: offsets}
  %s
`, name, source, function, strings.Join(more, "\n  ")), "@", w.topic(""))
}

func (w *world) start() {
	w.Write(w.components + w.pipelines)
	w.Replica = w.Start(w.options)
}

// send spreads records by their keys.
func (w *world) send(t *testing.T, records ...*kgo.Record) {
	require.NoError(t, w.client.ProduceSync(t.Context(), records...).FirstErr())
}

// produce writes an event in binary mode, whose id is its data. Headers are pairs.
func (w *world) produce(t *testing.T, topic, key, eventType, data string, headers ...string) {
	w.send(t, w.record(topic, key, eventType, data, headers...))
}

func (w *world) record(topic, key, eventType, data string, headers ...string) *kgo.Record {
	r := &kgo.Record{Topic: w.topic(topic), Value: []byte(data)}
	if key != "" {
		r.Key = []byte(key)
	}
	for pair := range slices.Chunk(append(headers,
		"ce_specversion", "1.0", "ce_id", data, "ce_source", "/test", "ce_type", eventType, "content-type", "application/json"), 2) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return r
}

func (w *world) read(t *testing.T, topic string, count int) []*kgo.Record {
	t.Helper()
	return w.Kafka.For(t).ReadExactly(w.topic(topic), count)
}

// await waits for a pipeline's first partition, and gives it.
func (w *world) await(t *testing.T, name string, wanted func(replica.Partition) bool) (found replica.Partition) {
	t.Helper()
	harness.Eventually(t, func(t *assert.CollectT) {
		readiness, err := w.Readiness(context.Background())
		require.NoError(t, err)
		for _, p := range readiness.Pipelines {
			if p.Name == w.topic(name) && len(p.Partitions) > 0 {
				found = p.Partitions[0]
			}
		}
		assert.True(t, wanted(found), "%+v", found)
	})
	return found
}

func (w *world) awaitOffset(t *testing.T, name string, offset int64) {
	t.Helper()
	w.await(t, name, func(p replica.Partition) bool { return p.Offsets[w.topic(name)+"-0"] == offset })
}

func (w *world) command(args ...string) (string, error) {
	output, err := w.Command(append(args, "--server", w.URL)...).CombinedOutput()
	return string(output), err
}

// event is a structured CloudEvent.
type event struct {
	ID, Type, Source, Timer, Tenant                             string
	CorrelationID, CausationID, ReplyTo, InReplyTo, TraceParent string
	Time                                                        time.Time
	Data                                                        json.RawMessage
}

func eventOf(t *testing.T, r *kgo.Record) (e event) {
	require.NoError(t, json.Unmarshal(r.Value, &e))
	return e
}

// call is a request that a function got.
type call struct {
	event
	header http.Header
	body   []byte
	at     time.Time
}

// function notes its calls, and serves them at one address however often it is started.
type function struct {
	t       *testing.T
	address string
	answer  func(http.ResponseWriter, call)
	server  *httptest.Server

	mu    sync.Mutex
	calls []call
}

func newFunction(t *testing.T, answer func(http.ResponseWriter, call)) *function {
	return &function{t: t, address: stack.FreeAddr(), answer: answer}
}

func (f *function) start() *function {
	listener, err := net.Listen("tcp", f.address)
	require.NoError(f.t, err)
	f.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: f}}
	f.server.Start()
	f.t.Cleanup(f.server.Close)
	return f
}

func (f *function) url() string { return fmt.Sprintf("url: %q", "http://"+f.address+"/call") }

func (f *function) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	c := call{header: r.Header, at: time.Now()}
	c.body, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(c.body, &c.event) // A batch or a binary event is left to the test.
	f.mu.Lock()
	f.calls = append(f.calls, c)
	f.mu.Unlock()
	if f.answer != nil {
		f.answer(w, c)
	}
}

// got gives the calls so far with one of the ids, or all.
func (f *function) got(ids ...string) []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c call) bool { return len(ids) > 0 && !slices.Contains(ids, c.ID) })
}

func (f *function) ids() (ids []string) {
	for _, c := range f.got() {
		ids = append(ids, c.ID)
	}
	return ids
}

func (f *function) await(t *testing.T, count int) []call {
	t.Helper()
	harness.Eventually(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, len(f.got()), count) })
	return f.got()
}
