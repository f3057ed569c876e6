// Package kafkatest lets a test write and read Kafka with a client that is not under test. An error fails the test.
package kafkatest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/stack"
)

// Cluster is one test's access to a Kafka.
type Cluster struct {
	*stack.Kafka
	Admin *kadm.Client

	t testing.TB
}

// Connect gives access until the test ends.
func Connect(t testing.TB, kafka *stack.Kafka) *Cluster {
	c := &Cluster{Kafka: kafka, t: t}
	c.Admin = kadm.NewClient(c.Client())
	return c
}

// Shared connects to the Kafka that tests share.
func Shared(t testing.TB) *Cluster { return Connect(t, stack.SharedKafka(t)) }

// Start connects to a new Kafka, which ends with the test.
func Start(t testing.TB, options stack.KafkaOptions) *Cluster {
	kafka, err := stack.StartKafka(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(kafka.Stop)
	return Connect(t, kafka)
}

// For gives the same access to a subtest, which its errors then fail.
func (c *Cluster) For(t testing.TB) *Cluster { return &Cluster{Kafka: c.Kafka, Admin: c.Admin, t: t} }

// Client reads committed records, and is closed when the test ends.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(c.Brokers(), ",")...), kgo.DisableClientMetrics(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(2 * stack.Tick),
		// A busy broker takes a while to host a topic that was just created.
		kgo.MetadataMinAge(stack.Tick), kgo.UnknownTopicRetries(int(stack.Patience / stack.Tick)),
	}, options...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// Create makes a topic. Each setting is name=value.
func (c *Cluster) Create(topic string, partitions int32, settings ...string) {
	c.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := c.Admin.CreateTopic(c.t.Context(), partitions, -1, configs, topic)
	require.NoError(c.t, err)
}

// Set changes one setting of a topic.
func (c *Cluster) Set(topic, name, value string) {
	c.t.Helper()
	_, err := c.Admin.AlterTopicConfigs(c.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	require.NoError(c.t, err)
}

// DeleteAtEnd deletes, when the test ends, each topic whose name holds the text.
func (c *Cluster) DeleteAtEnd(text string) {
	c.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		topics, _ := c.Admin.ListTopics(ctx) // What is left over costs only room.
		_, _ = c.Admin.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.Contains(name, text) })...)
	})
}
