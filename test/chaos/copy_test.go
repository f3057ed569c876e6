//go:build long

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/proxy"
	"sluice/test/replica"
	"sluice/test/stack"
)

var copyRounds = flag.Int("copy-rounds", 4, "how often each fault comes while a topic is copied")

const (
	copyTopic      = "ledger"
	copyPartitions = 64 // at most
)

// copyTrial copies a topic from a cluster of three to another. Each partition's committed values count from 0.
type copyTrial struct {
	*world   // its Kafka is the target
	source   *stack.Kafka
	random   *rand.Rand
	replicas []*replica.Replica

	partitions, backlog atomic.Int32
	sent, arrived       [copyPartitions]atomic.Int64
}

func TestCopyingWhileReplicasComeAndGo(t *testing.T) {
	c := &copyTrial{world: &world{t: t, kafkaProxy: proxy.New()}, random: rand.New(rand.NewPCG(*seed, 0))}
	t.Cleanup(c.kafkaProxy.Close)
	c.Brokers = &stack.Brokers{Kafka: c.startCluster(stack.KafkaOptions{Front: c.kafkaProxy.Kafka})}
	c.source = c.startCluster(stack.KafkaOptions{Nodes: 3})
	c.admin = kadm.NewClient(c.client(c.source))
	_, err := c.admin.CreateTopic(t.Context(), 20, -1, nil, copyTopic)
	require.NoError(t, err)
	c.partitions.Store(20)

	following, stopFollowing := context.WithCancel(t.Context())
	writing, stopWriting := context.WithCancel(t.Context())
	var follower, writers sync.WaitGroup
	defer func() { stopWriting(); stopFollowing(); writers.Wait(); follower.Wait() }()
	follower.Go(func() { c.check(following) })
	writers.Go(func() { c.write(writing) })
	writers.Go(func() { c.writeAborted(writing) })
	c.join("")
	c.join("")

	deck := c.deck()
	for range *copyRounds {
		for _, i := range c.random.Perm(len(deck)) {
			c.awaitCopy(1)
			c.backlog.Store(10)
			time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
			began := time.Now()
			deck[i].inflict()
			over := time.Now()
			c.awaitCopy(1)
			t.Logf("%s: lasted %s, caught up %s later", deck[i].name, over.Sub(began).Round(100*time.Millisecond), time.Since(over).Round(100*time.Millisecond))
		}
	}
	stopWriting()
	writers.Wait()
	c.awaitCopy(0)
	for len(c.replicas) > 0 {
		c.leave()
	}
	// A repeat of the last records would come before these.
	c.writeRound(c.client(c.source), 1)
	c.join("")
	c.awaitCopy(0)
	var total int64
	for i := range c.sent {
		require.Equal(t, c.sent[i].Load(), c.arrived[i].Load())
		total += c.sent[i].Load()
	}
	t.Logf("seed %d: %d records in %d partitions through %d faults", *seed, total, c.partitions.Load(), *copyRounds*len(deck))
}

type copyFault struct {
	name    string
	inflict func()
}

func (c *copyTrial) deck() []copyFault {
	return []copyFault{
		{"one joins, one leaves", func() { c.join(""); c.awaitCopy(1); c.leave() }},
		{"one is killed, one joins", func() { c.takeOut().App.Kill(); c.awaitCopy(1); c.join("") }},
		{"one freezes until its lanes have moved", func() {
			frozen := c.replicas[c.random.IntN(len(c.replicas))].App
			frozen.Freeze()
			defer frozen.Thaw()
			c.awaitCopy(1)
		}},
		{"a rival in another group claims every lane", func() {
			c.join(", group: rival")
			time.Sleep(4 * time.Second)
			c.replicas[len(c.replicas)-1].App.Kill()
			c.replicas = c.replicas[:len(c.replicas)-1]
		}},
		{"the source grows", func() {
			count := min(c.partitions.Load()+3, copyPartitions)
			_, err := c.admin.UpdatePartitions(c.t.Context(), int(count), copyTopic)
			require.NoError(c.t, err)
			c.partitions.Store(count)
		}},
		{"a broker of the source is killed", func() {
			require.EventuallyWithT(c.t, func(t *assert.CollectT) {
				described, err := c.admin.ListTopicsWithInternal(c.t.Context())
				require.NoError(t, err)
				described.EachPartition(func(p kadm.PartitionDetail) { require.Len(t, p.ISR, len(c.source.Nodes)) })
			}, patience, 200*time.Millisecond)
			node := c.source.Nodes[c.random.IntN(len(c.source.Nodes))]
			node.Kill()
			c.awaitCopy(1)
			require.NoError(c.t, node.Restart(c.t.Context()))
		}},
		{"the target is cut off", c.kafkaProxy.Cut},
		{"a commit's reply is dropped", func() { (&trial{world: c.world}).awaitCommit(c.kafkaProxy.DropEndTxnReply()) }},
	}
}

func (c *copyTrial) startCluster(options stack.KafkaOptions) *stack.Kafka {
	kafka, err := stack.StartKafka(c.t.Context(), options)
	require.NoError(c.t, err)
	c.t.Cleanup(kafka.Stop)
	return kafka
}

func (c *copyTrial) client(of *stack.Kafka, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(of.Brokers(), ",")...), kgo.DefaultProduceTopic(copyTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second))...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// join starts a replica in either mode that has transactions.
func (c *copyTrial) join(more string) {
	mode := []replica.Mode{replica.Embedded, replica.Sidecar}[c.random.IntN(2)]
	pipeline := replica.Pipeline("copy", fmt.Sprintf("component: source, topics: [%s]%s", copyTopic, more), "topic: $source")
	r := c.start(replica.Options{Mode: mode}, replica.Components(mode, c.Kafka.Fronts(), "sluice-state", "")+
		replica.KafkaComponent("source", "pubsub.kafka-txn", c.source.Brokers())+strings.Replace(pipeline, "{rabbitmq:", "{kafka:", 1))
	c.replicas = append(c.replicas, r)
	require.NoError(c.t, r.WaitReady(c.t.Context()))
}

func (c *copyTrial) takeOut() *replica.Replica {
	i := c.random.IntN(len(c.replicas))
	r := c.replicas[i]
	c.replicas = slices.Delete(c.replicas, i, i+1)
	return r
}

func (c *copyTrial) leave() {
	code, err := c.takeOut().App.Terminate(c.t.Context())
	require.NoError(c.t, err)
	require.Zero(c.t, code)
}

func (c *copyTrial) write(ctx context.Context) {
	producer := c.client(c.source)
	for ctx.Err() == nil {
		if c.backlog.Add(-1) > 0 {
			c.writeRound(producer, 500)
			continue
		}
		c.writeRound(producer, 5)
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *copyTrial) writeRound(producer *kgo.Client, each int64) {
	partitions := c.partitions.Load()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		// The producer refuses a partition that it has not heard of.
		last := &kgo.Record{Partition: partitions - 1, Value: strconv.AppendInt(nil, c.sent[partitions-1].Load(), 10)}
		require.NoError(t, producer.ProduceSync(c.t.Context(), last).FirstErr())
	}, patience, 100*time.Millisecond)
	c.sent[partitions-1].Add(1)
	var records []*kgo.Record
	for partition := range partitions {
		for n := range each {
			records = append(records, &kgo.Record{Partition: partition, Value: strconv.AppendInt(nil, c.sent[partition].Load()+n, 10)})
		}
	}
	assert.NoError(c.t, producer.ProduceSync(c.t.Context(), records...).FirstErr())
	for partition := range partitions {
		c.sent[partition].Add(each)
	}
}

// writeAborted scatters records that must never be copied. Whatever fails here, none is committed.
func (c *copyTrial) writeAborted(ctx context.Context) {
	for ctx.Err() == nil {
		producer := c.client(c.source, kgo.TransactionalID("aborted"), kgo.TransactionTimeout(5*time.Second))
		for partition := int32(0); ctx.Err() == nil && producer.BeginTransaction() == nil; partition = (partition + 1) % 20 {
			producer.ProduceSync(ctx, &kgo.Record{Partition: partition, Value: []byte("aborted")})
			if producer.EndTransaction(c.t.Context(), kgo.TryAbort) != nil {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
		producer.Close()
		time.Sleep(100 * time.Millisecond)
	}
}

// check notices a record that is lost, doubled, reordered, aborted or in another partition.
func (c *copyTrial) check(ctx context.Context) {
	consumer := c.client(c.Kafka, kgo.ConsumeTopics(copyTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))
	for ctx.Err() == nil {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if want := c.arrived[r.Partition].Add(1) - 1; string(r.Value) != strconv.FormatInt(want, 10) {
				c.t.Errorf("partition %d has %s at offset %d, where %d belongs", r.Partition, r.Value, r.Offset, want)
				return
			}
		}
	}
}

// awaitCopy waits until each partition has all that was sent, and some records more.
func (c *copyTrial) awaitCopy(more int64) {
	c.t.Helper()
	var marks []int64
	for partition := range c.partitions.Load() {
		marks = append(marks, c.sent[partition].Load()+more)
	}
	for partition, mark := range marks {
		require.Eventually(c.t, func() bool { return c.t.Failed() || c.arrived[partition].Load() >= mark }, patience, 10*time.Millisecond, "partition %d", partition)
	}
	require.False(c.t, c.t.Failed())
}
