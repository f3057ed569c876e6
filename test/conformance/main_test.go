package conformance

import (
	"bytes"
	"context"
	"flag"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/kafkatxn"
	"sluice/test/kafkatest"
	"sluice/test/stack"
)

// patience is for what should happen soon, on a machine that may be busy.
const patience = 45 * time.Second

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores. The command line still overrides this.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	stack.Main(m)
}

type settings = map[string]string

func merged(parts ...settings) settings {
	all := settings{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func sharedKafka(t *testing.T) settings {
	return settings{"brokers": stack.SharedKafka(t).Brokers(), "authType": "none"}
}

// quickGroup is a new consumer group that rebalances and retries fast.
func quickGroup(t *testing.T) settings {
	return settings{"consumerGroup": stack.Name(t), "initialOffset": "oldest", "heartbeatInterval": "100ms", "backOffDuration": "20ms"}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(b.String(), text) }, patience, 10*time.Millisecond, "the log lacks %q", text)
}

func newHost(t *testing.T) (*kafkatxn.Host, *logBuffer) {
	log := &logBuffer{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(log)
		}
	})
	return kafkatxn.NewHost(slog.New(slog.NewTextHandler(log, nil))), log
}

type testPubSub struct {
	*kafkatxn.PubSub
	t   *testing.T
	log *logBuffer
}

func newPubSub(t *testing.T, parts ...settings) testPubSub {
	host, log := newHost(t)
	p := kafkatxn.NewPubSub(host)
	require.NoError(t, p.Init(t.Context(), pubsub.Metadata{Base: metadata.Base{Properties: merged(parts...)}}))
	t.Cleanup(func() { p.Close() })
	return testPubSub{p, t, log}
}

func (p testPubSub) publish(topic, data string, metadata settings) error {
	return p.Publish(p.t.Context(), &pubsub.PublishRequest{Topic: topic, Data: []byte(data), Metadata: metadata})
}

// subscribe passes on each message that handle, which may be nil, accepts.
func (p testPubSub) subscribe(ctx context.Context, topic string, handle func(*pubsub.NewMessage) error) <-chan *pubsub.NewMessage {
	handled := make(chan *pubsub.NewMessage, 100_000)
	require.NoError(p.t, p.Subscribe(ctx, pubsub.SubscribeRequest{Topic: topic}, func(_ context.Context, m *pubsub.NewMessage) error {
		if handle != nil {
			if err := handle(m); err != nil {
				return err
			}
		}
		handled <- m
		return nil
	}))
	return handled
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing arrived")
	}
	return value
}

func newTopic(t *testing.T, partitions int32, configs map[string]*string) string {
	name := stack.Name(t)
	_, err := kafkatest.Shared(t).Admin.CreateTopic(t.Context(), partitions, 1, configs, name)
	require.NoError(t, err)
	return name
}

func asHeaders(headers settings) (list []kgo.RecordHeader) {
	for key, value := range headers {
		list = append(list, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return list
}
