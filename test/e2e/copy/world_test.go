package copy

import (
	"context"
	"fmt"
	"os/exec"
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
	tick     = 100 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is a resources folder, and a name for all that a test makes on the shared cluster.
type world struct {
	t            *testing.T
	ctx          context.Context
	name, binary string
	resources    string
	shared       cluster
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, name: stack.Name(t)}
	var err error
	w.binary, err = replica.Build(t.Context())
	require.NoError(t, err)
	var cancel func()
	w.ctx, cancel = context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	w.shared = w.cluster(stack.SharedKafka(t))
	return w
}

func (w *world) write(resources string) {
	var err error
	w.resources, err = replica.WriteResources(w.t.TempDir(), resources)
	require.NoError(w.t, err)
}

func (w *world) components(mode replica.Mode) string {
	return replica.Components(mode, w.shared.brokers, w.name+".state", w.t.TempDir())
}

// pipeline takes the text inside the braces of source.kafka and sink.pubsub.
func (w *world) pipeline(suffix, source, sink string, more ...string) string {
	return strings.Replace(replica.Pipeline(w.name+suffix, source, sink, more...), "{rabbitmq:", "{kafka:", 1)
}

func (w *world) start(mode replica.Mode, args ...string) *replica.Replica {
	r, err := replica.Start(w.ctx, replica.Options{Mode: mode, Resources: w.resources, Args: args})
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

// runToEnd gives sluice's log.
func (w *world) runToEnd(mode replica.Mode, wantExitCode int) string {
	w.t.Helper()
	r := w.start(mode, "--until-end")
	code, err := r.App.Wait(w.ctx)
	require.NoError(w.t, err)
	require.Equal(w.t, wantExitCode, code)
	return r.App.Log()
}

func (w *world) sluice(args ...string) (string, error) {
	output, err := exec.CommandContext(w.ctx, w.binary, args...).CombinedOutput()
	return string(output), err
}

func (w *world) must(args ...string) string {
	w.t.Helper()
	output, err := w.sluice(args...)
	require.NoError(w.t, err, output)
	return output
}

func (w *world) eventually(check func(t *assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, patience, tick)
}

type cluster struct {
	w       *world
	brokers string
	admin   *kadm.Client
}

func (w *world) cluster(kafka *stack.Kafka) cluster {
	c := cluster{w: w, brokers: kafka.Brokers()}
	client := c.client()
	w.t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	return c
}

func (c cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(c.brokers, ",")...), kgo.MetadataMinAge(tick),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics())...)
	require.NoError(c.w.t, err)
	return client
}

func (c cluster) create(topic string, partitions int32) {
	_, err := c.admin.CreateTopic(c.w.ctx, partitions, 1, nil, topic)
	require.NoError(c.w.t, err)
}

func (c cluster) produce(topic string, records ...*kgo.Record) {
	client := c.client(kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1))
	defer client.Close()
	require.NoError(c.w.t, client.ProduceSync(c.w.ctx, records...).FirstErr())
}

// read gives what is committed in a topic, by partition.
func (c cluster) read(t require.TestingT, topic string) map[int32][]*kgo.Record {
	ends, err := c.admin.ListCommittedOffsets(c.w.ctx, topic)
	require.NoError(t, err)
	require.NoError(t, ends.Error())
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	client := c.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(tick))
	defer client.Close()
	records := map[int32][]*kgo.Record{}
	for len(left) > 0 {
		fetches := client.PollFetches(c.w.ctx)
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records[r.Partition] = append(records[r.Partition], r)
			}
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
		}
	}
	return records
}

// content shows all that a copy keeps, with null apart from empty.
func (c cluster) content(t require.TestingT, topic string) map[int32][]string {
	shown := map[int32][]string{}
	for partition, records := range c.read(t, topic) {
		for _, r := range records {
			shown[partition] = append(shown[partition], fmt.Sprintf("%d %#v %#v %#v", r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
		}
	}
	return shown
}

func valued(partition int32, key, value string) *kgo.Record {
	return &kgo.Record{Partition: partition, Key: []byte(key), Value: []byte(value)}
}
