package sinks

import (
	"context"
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
	"sluice/test/stack"
)

const (
	patience = 2 * time.Minute
	tick     = 50 * time.Millisecond
	examples = "../../../examples/"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is a topic of one partition on the shared Kafka. Its streams and pipelines have that name too.
type world struct {
	t             *testing.T
	ctx           context.Context
	name, brokers string
	kafka         *kgo.Client
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, name: stack.Name(t), brokers: stack.SharedKafka(t).Brokers()}
	_, err := replica.Build(t.Context())
	require.NoError(t, err)
	var cancel func()
	w.ctx, cancel = context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	w.kafka, err = kgo.NewClient(kgo.SeedBrokers(w.brokers), kgo.DefaultProduceTopic(w.name), kgo.MetadataMinAge(tick),
		kgo.UnknownTopicRetries(-1), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.NoError(t, err)
	t.Cleanup(w.kafka.Close)
	_, err = kadm.NewClient(w.kafka).CreateTopic(w.ctx, 1, 1, nil, w.name)
	require.NoError(t, err)
	return w
}

// example gives an example's resources, with this world's addresses and more pairs of old and new text.
func (w *world) example(name string, pairs ...string) string {
	files, err := filepath.Glob(examples + name + "/*.yaml")
	require.NoError(w.t, err)
	var documents []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(w.t, err)
		documents = append(documents, string(text))
	}
	pairs = append(pairs, "localhost:9092", w.brokers, "localhost:5552", stack.SharedRabbitMQ(w.t).StreamAddr(), "sluice-state", w.name+"-state")
	return strings.NewReplacer(pairs...).Replace(strings.Join(documents, "---\n"))
}

func (w *world) start(mode replica.Mode, resources string, args ...string) *replica.Replica {
	folder, err := replica.WriteResources(w.t.TempDir(), resources)
	require.NoError(w.t, err)
	r, err := replica.Start(w.ctx, replica.Options{Mode: mode, Resources: folder, Args: args})
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		assert.NotContains(w.t, r.App.Log(), "DATA RACE")
		if w.t.Failed() {
			w.t.Log(r.Logs())
		}
		r.Stop()
	})
	return r
}

// command runs one of sluice's.
func (w *world) command(input string, args ...string) {
	binary, err := replica.Build(w.ctx)
	require.NoError(w.t, err)
	command := exec.CommandContext(w.ctx, binary, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	require.NoError(w.t, err, string(output))
}

func (w *world) produce(records ...*kgo.Record) {
	require.NoError(w.t, w.kafka.ProduceSync(w.ctx, records...).FirstErr())
}

func (w *world) consume(topic string, count int) (records []*kgo.Record) {
	w.kafka.AddConsumeTopics(topic)
	for len(records) < count {
		fetches := w.kafka.PollFetches(w.ctx)
		require.NoError(w.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}
