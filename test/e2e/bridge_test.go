package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/ledger"
	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

// bridge is one pipeline with its stream and topic, all of one name.
type bridge struct {
	t         *testing.T
	ctx       context.Context
	name, dir string
	resources string
	brokers   string
	rabbit    *stack.RabbitMQ
	channel   *amqp091.Channel
	admin     *kadm.Client
}

func newBridge(t *testing.T) *bridge { return newBridgeOn(t, stack.SharedKafka(t)) }

func newBridgeOn(t *testing.T, kafka *stack.Kafka) *bridge {
	b := &bridge{t: t, name: stack.Name(t), dir: t.TempDir(), brokers: kafka.Brokers(), rabbit: stack.SharedRabbitMQ(t)}
	_, err := replica.Build(t.Context())
	require.NoError(t, err)
	var cancel func()
	b.ctx, cancel = context.WithTimeout(t.Context(), 5*patience)
	t.Cleanup(cancel)
	conn, err := amqp091.Dial(b.rabbit.AMQPURL())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	b.channel, err = conn.Channel()
	require.NoError(t, err)
	require.NoError(t, b.channel.Confirm(false))
	b.admin = kadm.NewClient(b.kafkaClient())
	t.Cleanup(func() { _, _ = b.admin.DeleteTopics(context.Background(), b.name) })
	b.createStream(b.name)
	return b
}

// inModes runs a test in each mode, beside the other tests.
func inModes(t *testing.T, test func(*bridge, replica.Mode), modes ...replica.Mode) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(newBridge(t), mode)
		})
	}
}

func (b *bridge) kafkaClient(options ...kgo.Opt) *kgo.Client {
	// A busy broker takes a while to host a topic that was just created.
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(b.brokers, ",")...), kgo.MetadataMinAge(tick), kgo.UnknownTopicRetries(-1))...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *bridge) createStream(name string) {
	_, err := b.channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _, _ = b.channel.QueueDelete(name, false, false, false) })
}

func (b *bridge) publish(stream string, messages ...amqp091.Publishing) {
	for _, message := range messages {
		confirm, err := b.channel.PublishWithDeferredConfirm("", stream, true, false, message)
		require.NoError(b.t, err)
		require.True(b.t, confirm.Wait())
	}
}

func texts(bodies ...string) (messages []amqp091.Publishing) {
	for _, body := range bodies {
		messages = append(messages, amqp091.Publishing{Body: []byte(body)})
	}
	return messages
}

// pipeline reads the bridge's stream, and any others, into its topic. source and sink add settings.
func (b *bridge) pipeline(source, sink string, more ...string) string {
	if !strings.Contains(source, "treams:") {
		source += fmt.Sprintf(" streams: [%s],", b.name)
	}
	return replica.Pipeline(b.name, fmt.Sprintf("%s addresses: [%q]", source, b.rabbit.StreamAddr()), sink+" topic: "+b.name, more...)
}

func (b *bridge) stateTopic() string { return b.name + ".state" }

func (b *bridge) configure(mode replica.Mode, source, sink string, more ...string) {
	b.write(replica.Components(mode, b.brokers, b.stateTopic(), b.dir) + b.pipeline(source, sink, more...))
}

func (b *bridge) write(resources string) {
	var err error
	b.resources, err = replica.WriteResources(b.dir, resources)
	require.NoError(b.t, err)
}

func (b *bridge) start(options replica.Options) *replica.Replica {
	options.Resources = b.resources
	r, err := replica.Start(b.ctx, options)
	require.NoError(b.t, err)
	b.t.Cleanup(func() {
		for _, p := range r.Processes() {
			assert.NotContains(b.t, p.Log(), "DATA RACE")
		}
		if b.t.Failed() {
			b.t.Log(r.Logs())
		}
		r.Stop()
	})
	return r
}

func (b *bridge) run(mode replica.Mode) *replica.Replica { return b.start(replica.Options{Mode: mode}) }

// runToEnd gives sluice's log.
func (b *bridge) runToEnd(mode replica.Mode, wantExitCode int, env ...string) string {
	b.t.Helper()
	r := b.start(replica.Options{Mode: mode, Args: []string{"--until-end"}, Env: env})
	code, err := r.App.Wait(b.ctx)
	require.NoError(b.t, err)
	require.Equal(b.t, wantExitCode, code)
	for _, p := range r.Processes() {
		p.Kill()
	}
	return r.App.Log()
}

// records reads all that is committed to a topic, once it has at least count.
func (b *bridge) records(topic string, count int) (records []*kgo.Record) {
	b.t.Helper()
	consumer := b.kafkaClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(tick))
	defer consumer.Close()
	next := map[int32]int64{}
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		ctx, cancel := context.WithTimeout(b.ctx, 10*tick)
		defer cancel()
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
		require.GreaterOrEqual(t, len(records), count)
		ends, err := b.admin.ListEndOffsets(b.ctx, topic)
		require.NoError(t, err)
		for partition, end := range ends[topic] {
			require.GreaterOrEqual(t, next[partition], end.Offset)
		}
	}, patience, time.Millisecond)
	return records
}

// requireValues is for the raw format.
func (b *bridge) requireValues(want ...string) {
	b.t.Helper()
	var values []string
	for _, r := range b.records(b.name, len(want)) {
		values = append(values, string(r.Value))
	}
	require.Equal(b.t, want, values)
}

func headersOf(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

// awaitPartition waits until a replica shows a stream in a state.
func (b *bridge) awaitPartition(r *replica.Replica, stream, state string) (found replica.Partition, ready bool) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		readiness, err := r.Readiness(b.ctx)
		require.NoError(t, err)
		for _, partition := range readiness.Partitions() {
			if partition.Name == stream {
				found, ready = partition, readiness.Ready
			}
		}
		require.Equal(t, state, found.State)
	}, patience, tick)
	return found, ready
}

// follow makes the topic with six partitions and checks what comes.
func (b *bridge) follow() *ledger.Checker {
	_, err := b.admin.CreateTopic(b.ctx, 6, -1, nil, b.name)
	require.NoError(b.t, err)
	checker, err := ledger.Follow(b.brokers, b.name)
	require.NoError(b.t, err)
	b.t.Cleanup(checker.Close)
	return checker
}

func (b *bridge) publisher(stream string) *ledger.Publisher {
	publisher := &ledger.Publisher{Addresses: []string{b.rabbit.StreamAddr()}, Stream: stream}
	b.t.Cleanup(publisher.Close)
	return publisher
}

func (b *bridge) finish(checker *ledger.Checker, publishers ...*ledger.Publisher) ledger.Report {
	b.t.Helper()
	report, err := checker.Finish(b.ctx, publishers...)
	require.NoError(b.t, err)
	b.t.Log(report)
	return report
}
