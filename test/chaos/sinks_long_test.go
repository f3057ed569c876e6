//go:build long

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/test/harness"
	"sluice/test/proxy"
	"sluice/test/replica"
	"sluice/test/stack"
)

var sinkRounds = flag.Int("sink-rounds", 3, "times that each fault meets the MongoDB and stream sinks")

const (
	sinkPartitions = 4
	// sinkProgress documents are inserted between two faults, which is about four seconds of the feed.
	sinkProgress = 800
	// sinkTakeover outlasts a frozen replica's place in its group, and then its leases.
	sinkTakeover = 12 * time.Second

	sinkPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[1]s}
spec:
  source: {kafka: {component: kafka, topics: [%[2]s], group: %[3]s-%[1]s, lanes: 4}}
  sink: {%[4]s}
  state: {component: offsets}
`
)

var sinkCollections = map[string]string{"merged": "keys: [id]", "replaced": "keys: [id], write: replace", "inserted": "onTombstone: skip"}

// sinkTrial has two replicas carry one topic to three collections and a stream.
type sinkTrial struct {
	*harness.World
	server   *stack.MongoDB
	topic    string
	random   *rand.Rand
	replicas [2]*replica.Replica
	// proxies stand between each replica and its sinks.
	proxies [2]*proxy.Proxy
}

func (tr *sinkTrial) resources(run, mongoAddress string, database *mongo.Database) string {
	text := replica.Components(replica.Embedded, tr.Kafka.Brokers(), run+".state", "")
	for name, settings := range sinkCollections {
		text += fmt.Sprintf(sinkPipeline, name, tr.topic, run, fmt.Sprintf(
			`mongodb: {uri: "mongodb://%s/?directConnection=true", database: %s, collection: %s, writeTimeout: 2s, %s}`, mongoAddress, database.Name(), name, settings))
	}
	return text
}

func (tr *sinkTrial) faults() map[string]func(victim int) {
	freeze := func(p *stack.Process, d time.Duration) { p.Freeze(); time.Sleep(d); p.Thaw() }
	return map[string]func(int){
		"kill sluice":         func(i int) { tr.replicas[i].App.Kill() },
		"freeze for a moment": func(i int) { freeze(tr.replicas[i].App, time.Second) },
		"freeze an owner":     func(i int) { freeze(tr.replicas[i].App, sinkTakeover) },
		"cut the sinks off":   func(i int) { tr.proxies[i].Cut() },
		"freeze MongoDB":      func(int) { freeze(tr.server.Nodes[0], 3*time.Second) },
		"kill MongoDB":        func(int) { require.NoError(tr.T, tr.server.Nodes[0].Restart()) },
		"wake stale writes": func(i int) {
			tr.proxies[i].Silence(true)
			time.Sleep(500 * time.Millisecond)
			freeze(tr.replicas[i].App, sinkTakeover)
			tr.proxies[i].Silence(false)
		},
	}
}

// feed changes and deletes each key for a short while and then never again, so that a stale write stays to be seen.
func (tr *sinkTrial) feed(ctx context.Context, producer *kgo.Client) (sent int, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	for ; ctx.Err() == nil && err == nil; time.Sleep(40 * time.Millisecond) {
		var burst []*kgo.Record
		for range 10 {
			id := sent/8 + random.IntN(20)
			r := &kgo.Record{Topic: tr.topic, Partition: int32(id % sinkPartitions), Key: fmt.Append(nil, id), Headers: []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, sent)}}}
			if random.IntN(6) > 0 {
				r.Value = fmt.Appendf(nil, `{"id":%d,"v%d":%d}`, id, random.IntN(3), sent)
			}
			burst, sent = append(burst, r), sent+1
		}
		err = producer.ProduceSync(tr.T.Context(), burst...).FirstErr()
	}
	return sent, err
}

func (tr *sinkTrial) runToEnd(resources string) {
	tr.Write(resources)
	tr.RunToEnd(replica.Embedded, 0)
}

func (tr *sinkTrial) documents(collection *mongo.Collection) (all []bson.M) {
	cursor, err := collection.Find(tr.T.Context(), bson.M{}, options.Find().SetSort(bson.M{"_id": 1}))
	require.NoError(tr.T, err)
	require.NoError(tr.T, cursor.All(tr.T.Context(), &all))
	require.NotEmpty(tr.T, all)
	return all
}

// requireStream requires each record once, and those of a partition in order.
func (tr *sinkTrial) requireStream(sent int) {
	tr.Rabbit().Publish(tr.topic, amqp091.Publishing{MessageId: "end"})
	channel := tr.Rabbit().Channel
	require.NoError(tr.T, channel.Qos(1000, 0, false))
	deliveries, err := channel.Consume(tr.topic, "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"})
	require.NoError(tr.T, err)
	var next [sinkPartitions]int
	count := 0
	for d := <-deliveries; d.MessageId != "end"; d, count = <-deliveries, count+1 {
		id, err := strconv.Atoi(d.MessageId)
		require.NoError(tr.T, err)
		n, err := strconv.Atoi(d.Headers["n"].(string))
		require.NoError(tr.T, err)
		require.GreaterOrEqual(tr.T, n, next[id%sinkPartitions], "doubled or reordered")
		next[id%sinkPartitions] = n + 1
		require.NoError(tr.T, d.Ack(false))
	}
	require.Equal(tr.T, sent, count)
}

func TestSinksEndAsACleanRunLeavesThem(t *testing.T) {
	occupy(t)
	for name, members := range map[string]int{"standalone": 0, "replica set": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, err := stack.StartMongoDB(t.Context(), stack.MongoDBOptions{Members: members})
			require.NoError(t, err)
			t.Cleanup(server.Stop)
			w := harness.New(t)
			tr := &sinkTrial{World: w, server: server, topic: w.Name, random: rand.New(rand.NewPCG(3, uint64(members)))}
			tr.try()
		})
	}
}

func (tr *sinkTrial) try() {
	t, faulty, clean := tr.T, tr.server.Database(tr.T), tr.server.Database(tr.T)
	producer := tr.Kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	tr.Kafka.Create(tr.topic, sinkPartitions)
	var resources string
	for i := range tr.replicas {
		tr.proxies[i] = newProxy(t)
		resources = tr.resources(tr.topic, tr.proxies[i].Balance(tr.server.Addr()), faulty) + fmt.Sprintf(sinkPipeline, "stream", tr.topic, tr.topic,
			fmt.Sprintf("rabbitmq: {addresses: [%q], stream: $source}", tr.proxies[i].Balance(tr.Rabbit().StreamAddr())))
		tr.Write(resources)
		tr.replicas[i] = tr.Run(replica.Embedded)
		require.NoError(t, tr.replicas[i].WaitReady(t.Context()))
		tr.replicas[i].Supervise(300 * time.Millisecond)
	}

	feeding, stopFeeding := context.WithCancel(t.Context())
	defer stopFeeding()
	sent, fed := 0, make(chan error, 1)
	go func() {
		var err error
		sent, err = tr.feed(feeding, producer)
		fed <- err
	}()
	for range *sinkRounds {
		for name, inflict := range tr.faults() {
			tr.awaitProgress(faulty.Collection("inserted"))
			t.Log(name)
			inflict(tr.random.IntN(len(tr.replicas)))
		}
	}
	tr.awaitProgress(faulty.Collection("inserted"))
	stopFeeding()
	require.NoError(t, <-fed)
	for _, r := range tr.replicas {
		r.Unsupervise()
		_, err := r.App.Terminate(t.Context())
		require.NoError(t, err)
	}
	tr.runToEnd(resources)

	tr.runToEnd(tr.resources(tr.topic+"-clean", tr.server.Addr(), clean))
	for name := range sinkCollections {
		want, got := tr.documents(clean.Collection(name)), tr.documents(faulty.Collection(name))
		require.Len(t, got, len(want), name)
		for i := range want {
			require.Equal(t, want[i], got[i], name)
		}
		t.Logf("%s: %d documents from %d records, as in a clean run", name, len(got), sent)
	}
	tr.requireStream(sent)
}

// awaitProgress waits until both replicas are at work again, each on its share of every pipeline.
func (tr *sinkTrial) awaitProgress(inserted *mongo.Collection) {
	require.EventuallyWithT(tr.T, func(t *assert.CollectT) {
		for _, r := range tr.replicas {
			readiness, err := r.Readiness(tr.T.Context())
			require.NoError(t, err)
			require.True(t, readiness.Ready, "%+v", readiness)
			for _, pipeline := range readiness.Pipelines {
				running := slices.DeleteFunc(pipeline.Partitions, func(p replica.Partition) bool { return p.State != "running" })
				require.Len(t, running, sinkPartitions/len(tr.replicas), pipeline.Name)
			}
		}
	}, patience, 200*time.Millisecond)
	before, _ := inserted.EstimatedDocumentCount(tr.T.Context())
	require.Eventually(tr.T, func() bool {
		now, _ := inserted.EstimatedDocumentCount(tr.T.Context())
		return now >= before+sinkProgress
	}, patience, 200*time.Millisecond)
}
