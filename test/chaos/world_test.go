package chaos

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
	"sluice/test/proxy"
	"sluice/test/replica"
	"sluice/test/stack"
)

// patience is how long sluice may take to recover before it counts as needing an operator.
const patience = 3 * time.Minute

func TestMain(m *testing.M) { stack.Main(m) }

// world is private brokers, each behind a proxy.
type world struct {
	*stack.Brokers
	t                       *testing.T
	kafkaProxy, rabbitProxy *proxy.Proxy
	streamAddresses         []string
	balancer                string
	admin                   *kadm.Client
}

func newWorld(t *testing.T, kafka stack.KafkaOptions) *world {
	w := &world{t: t, kafkaProxy: proxy.New(), rabbitProxy: proxy.New()}
	t.Cleanup(w.kafkaProxy.Close)
	t.Cleanup(w.rabbitProxy.Close)
	kafka.Front = w.kafkaProxy.Kafka
	var err error
	w.Brokers, err = stack.StartBrokers(t.Context(), kafka, stack.RabbitMQOptions{Nodes: kafka.Nodes})
	require.NoError(t, err)
	t.Cleanup(w.Stop)
	for _, node := range w.RabbitMQ.Nodes {
		w.streamAddresses = append(w.streamAddresses, node.StreamAddr())
	}
	w.balancer = w.rabbitProxy.Balance(w.streamAddresses...)
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(w.Kafka.Brokers(), ",")...), kgo.MetadataMinAge(100*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	w.admin = kadm.NewClient(client)
	return w
}

// createStreams binds the streams into a super stream unless that is "".
func (w *world) createStreams(superStream string, streams ...string) {
	conn, err := amqp091.Dial(w.RabbitMQ.AMQPURL())
	require.NoError(w.t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(w.t, err)
	for i, name := range streams {
		_, err := channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream", "x-queue-leader-locator": "balanced"})
		require.NoError(w.t, err)
		if superStream != "" {
			require.NoError(w.t, channel.ExchangeDeclare(superStream, "direct", true, false, false, false, nil))
			require.NoError(w.t, channel.QueueBind(name, name, superStream, false, amqp091.Table{"x-stream-partition-order": i}))
		}
	}
}

func (w *world) publisher(stream string, padding int) *ledger.Publisher {
	publisher := &ledger.Publisher{Addresses: w.streamAddresses, Stream: stream, Padding: padding}
	w.t.Cleanup(publisher.Close)
	return publisher
}

func (w *world) follow(topic string) *ledger.Checker {
	_, err := w.admin.CreateTopic(w.t.Context(), 6, -1, nil, topic)
	require.NoError(w.t, err)
	checker, err := ledger.Follow(w.Kafka.Brokers(), topic)
	require.NoError(w.t, err)
	w.t.Cleanup(checker.Close)
	return checker
}

func (w *world) start(options replica.Options, resources string) *replica.Replica {
	var err error
	options.Resources, err = replica.WriteResources(w.t.TempDir(), resources)
	require.NoError(w.t, err)
	r, err := replica.Start(w.t.Context(), options)
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		for _, p := range r.Processes() {
			assert.NotRegexp(w.t, `DATA RACE|(?m)^(panic|fatal error):`, p.Log(), p.Name())
		}
		if w.t.Failed() {
			w.t.Log(r.Logs())
		}
		r.Stop()
	})
	return r
}

func (w *world) directSource() string {
	return fmt.Sprintf(`key: messageId, addresses: ["%s"]`, strings.Join(w.streamAddresses, `", "`))
}

func (w *world) await(checker *ledger.Checker, stream string, count int) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	require.NoError(w.t, checker.Await(ctx, stream, count))
}

func (w *world) finish(checker *ledger.Checker, publishers ...*ledger.Publisher) ledger.Report {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	report, err := checker.Finish(ctx, publishers...)
	require.NoError(w.t, err)
	return report
}
