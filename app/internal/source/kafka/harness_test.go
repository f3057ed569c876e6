package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/test/stack"
)

const (
	patience = 90 * time.Second
	tick     = 50 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

type documents struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (d *documents) Load(_ context.Context, key string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.values[key], nil
}

func (d *documents) Update(_ context.Context, key string, change func([]byte) ([]byte, error)) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.values[key], err = change(d.values[key])
	return err
}

// bench is a topic and a group of one name, on a real broker.
type bench struct {
	t         *testing.T
	ctx       context.Context
	name      string
	seeds     kgo.Opt
	producer  *kgo.Client
	admin     *kadm.Client
	documents *documents
}

func newBench(t *testing.T, partitions int32) *bench {
	t.Parallel()
	b := &bench{t: t, name: stack.Name(t), documents: &documents{values: map[string][]byte{}}}
	b.seeds = kgo.SeedBrokers(strings.Split(stack.SharedKafka(t).Brokers(), ",")...)
	var cancel func()
	b.ctx, cancel = context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	b.producer = b.client()
	b.admin = kadm.NewClient(b.producer)
	b.create(b.name, partitions, nil)
	return b
}

func (b *bench) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, b.seeds, kgo.MetadataMinAge(tick), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *bench) eventually(check func(t *assert.CollectT)) {
	b.t.Helper()
	require.EventuallyWithT(b.t, check, patience, tick)
}

func (b *bench) create(topic string, partitions int32, settings map[string]*string) {
	created, err := b.admin.CreateTopic(b.ctx, partitions, 1, settings, topic)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _, _ = b.admin.DeleteTopic(context.Background(), topic) })
	b.eventually(func(t *assert.CollectT) {
		listed, err := b.admin.ListTopics(b.ctx, topic)
		require.NoError(t, err)
		require.Equal(t, created.ID, listed[topic].ID)
	})
}

func (b *bench) records(partition int32, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: b.name, Partition: partition, Value: []byte(value)})
	}
	return records
}

func (b *bench) produce(partition int32, values ...string) {
	require.NoError(b.t, b.producer.ProduceSync(b.ctx, b.records(partition, values...)...).FirstErr())
}

// source reads the bench's topic in one lane, unless the settings say otherwise.
func (b *bench) source(settings config.Kafka, change ...func(*Options)) *Source {
	if settings.Pattern == "" && settings.Topics == nil {
		settings.Topics = []string{b.name}
	}
	settings.Lanes = max(settings.Lanes, 1)
	options := Options{
		Connection: []kgo.Opt{b.seeds, kgo.MetadataMinAge(tick), kgo.DisableClientMetrics()},
		Group:      b.name, Documents: b.documents, CharterKey: "charter", Log: slog.New(slog.DiscardHandler),
	}
	for _, apply := range change {
		apply(&options)
	}
	s, err := New(&settings, options)
	require.NoError(b.t, err)
	b.t.Cleanup(s.Close)
	return s
}

func (b *bench) lanes(s *Source) []pipeline.Lane {
	lanes, err := s.Lanes(b.ctx)
	require.NoError(b.t, err)
	return lanes
}

func (b *bench) lane(settings config.Kafka) pipeline.Lane { return b.lanes(b.source(settings))[0] }

func (b *bench) start(l pipeline.Lane) record.Position {
	start, err := l.Start(b.ctx)
	require.NoError(b.t, err)
	return start
}

func (b *bench) open(l pipeline.Lane, from record.Position, without ...string) pipeline.Reader {
	r, err := l.(pipeline.Divisible).OpenWithout(b.ctx, from, without)
	require.NoError(b.t, err)
	b.t.Cleanup(r.Close)
	return r
}

func (b *bench) offsets(l pipeline.Lane, at record.Position) record.Offsets {
	offsets, err := l.Offsets(at)
	require.NoError(b.t, err)
	return offsets
}

// at names the offsets of the topic's partitions.
func (b *bench) at(offsets ...int64) record.Offsets {
	named := record.Offsets{}
	for i, offset := range offsets {
		named[fmt.Sprint(b.name, "-", i)] = offset
	}
	return named
}

// readTo reads until the position stands exactly at these offsets.
func (b *bench) readTo(l pipeline.Lane, r pipeline.Reader, end record.Offsets) (records []record.Record, at record.Position) {
	b.t.Helper()
	for at == nil || !assert.ObjectsAreEqual(end, b.offsets(l, at)) {
		batch, err := r.Read(b.ctx, 1<<20)
		require.NoError(b.t, err, "at %s, on the way to %v", at, end)
		records, at = append(records, batch.Records()...), batch.PositionAfter(len(batch.Records()))
	}
	return records, at
}

func (b *bench) readAll(l pipeline.Lane, from record.Position) ([]record.Record, record.Position) {
	b.t.Helper()
	end, err := l.End(b.ctx)
	require.NoError(b.t, err)
	return b.readTo(l, b.open(l, from), end)
}

func (b *bench) gap(l pipeline.Lane, from record.Position) *pipeline.GapError {
	b.t.Helper()
	r, err := l.Open(b.ctx, from)
	if err == nil {
		defer r.Close()
	}
	for err == nil {
		var batch record.Batch
		if batch, err = r.Read(b.ctx, 1<<20); err == nil {
			require.Empty(b.t, batch.Records())
		}
	}
	var gap *pipeline.GapError
	require.ErrorAs(b.t, err, &gap)
	return gap
}

func values(records []record.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}
