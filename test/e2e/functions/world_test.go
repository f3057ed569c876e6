package functions

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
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
	patience = 90 * time.Second
	tick     = 20 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is one sluice with its pipelines. All its topics begin with its name.
type world struct {
	t             *testing.T
	name, brokers string
	client        *kgo.Client
	components    string
	pipelines     string
	options       replica.Options
	*replica.Replica
}

func newWorld(t *testing.T, mode replica.Mode) *world {
	w := &world{t: t, name: stack.Name(t), brokers: stack.SharedKafka(t).Brokers(), options: replica.Options{Mode: mode}}
	w.components = replica.Components(mode, w.brokers, w.topic("state"), "")
	var err error
	// A broker may deny a new topic for a while.
	w.client, err = kgo.NewClient(kgo.SeedBrokers(w.brokers), kgo.MetadataMinAge(tick), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(int(patience/tick)))
	require.NoError(t, err)
	t.Cleanup(func() {
		admin := kadm.NewClient(w.client)
		topics, _ := admin.ListTopics(context.Background())
		_, _ = admin.DeleteTopics(context.Background(), slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.Contains(name, w.name) })...)
		w.client.Close()
	})
	return w
}

func (w *world) topic(name string) string { return w.name + "." + name }

func (w *world) createTopic(name string, partitions int32) {
	_, err := kadm.NewClient(w.client).CreateTopic(w.t.Context(), partitions, 1, nil, w.topic(name))
	require.NoError(w.t, err)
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
	var err error
	w.options.Resources, err = replica.WriteResources(w.t.TempDir(), w.components+w.pipelines)
	require.NoError(w.t, err)
	w.Replica, err = replica.Start(w.t.Context(), w.options)
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Log(w.Logs())
		}
		w.Stop()
	})
}

// produce writes an event in binary mode, whose id is its data. Headers are pairs.
func (w *world) produce(t *testing.T, topic, key, eventType, data string, headers ...string) {
	require.NoError(t, w.client.ProduceSync(t.Context(), w.record(topic, key, eventType, data, headers...)).FirstErr())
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

// readUntil gives the committed records of a topic, until enough says so.
func (w *world) readUntil(t *testing.T, topic string, enough func([]*kgo.Record) bool) (records []*kgo.Record) {
	t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(w.brokers), kgo.ConsumeTopics(w.topic(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(500*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))
	require.NoError(t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for !enough(records) {
		require.NoError(t, ctx.Err(), "topic %s has %d records", topic, len(records))
		records = append(records, consumer.PollFetches(ctx).Records()...)
	}
	return records
}

func (w *world) read(t *testing.T, topic string, count int) []*kgo.Record {
	t.Helper()
	records := w.readUntil(t, topic, func(records []*kgo.Record) bool { return len(records) >= count })
	require.Len(t, records, count)
	return records
}

// await waits for a pipeline's first partition, and gives it.
func (w *world) await(t *testing.T, name string, wanted func(replica.Partition) bool) (found replica.Partition) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		readiness, err := w.Readiness(context.Background())
		require.NoError(t, err)
		for _, p := range readiness.Pipelines {
			if p.Name == w.topic(name) && len(p.Partitions) > 0 {
				found = p.Partitions[0]
			}
		}
		assert.True(t, wanted(found), "%+v", found)
	}, patience, 5*tick)
	return found
}

func (w *world) awaitOffset(t *testing.T, name string, offset int64) {
	t.Helper()
	w.await(t, name, func(p replica.Partition) bool { return p.Offsets[w.topic(name)+"-0"] == offset })
}

func (w *world) command(t *testing.T, args ...string) (string, error) {
	binary, err := replica.Build(t.Context())
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), binary, append(args, "--server", w.URL)...).CombinedOutput()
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

func headerOf(r *kgo.Record, name string) string {
	for _, header := range r.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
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
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, len(f.got()), count) }, patience, tick)
	return f.got()
}
