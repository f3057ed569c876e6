//go:build long

package kafkatxn

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/components/commit"
	"sluice/test/stack"
)

// outage is one transaction that ends while a broker, and so some of its partitions, is down.
type outage struct {
	name string
	// earlier has the epoch commit a record first. stateDown puts the state topic on that broker too.
	earlier, stateDown, commits bool
	// byReader has a Get come first afterwards, in place of a writer.
	byReader bool

	store  *Store
	writer *writer
}

const danglingKey = "{lane}position"

func (o *outage) add(ctx context.Context, w *writer, value string) {
	to := &target{name: o.name, limits: topicLimits{bytes: defaultMessageBytes, retention: 1 << 60, before: 1 << 60, after: 1 << 60}}
	w.add(&write{
		ctx: ctx, done: make(chan error, 1), topics: func(int) *target { return to },
		changes: []change{{key: danglingKey, entry: entry{value: []byte(value), etag: value}}},
		records: commit.AppendRecord(nil, &commit.Record{Time: time.Now().UnixMilli(), Value: []byte(value)}),
	})
}

func TestTransactionsThatKafkaLeftOpenEndAsTheyWereMeantTo(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	kafka, err := stack.StartKafka(ctx, stack.KafkaOptions{Nodes: 3})
	require.NoError(t, err)
	defer kafka.Stop()
	seeds, victim := kgo.SeedBrokers(strings.Split(kafka.Brokers(), ",")...), kafka.Nodes[2]
	client, err := kgo.NewClient(seeds, kgo.MetadataMinAge(100*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()
	createOnVictim := func(name, policy string) {
		req := kmsg.NewPtrCreateTopicsRequest()
		req.Topics = []kmsg.CreateTopicsRequestTopic{{
			Topic: name, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{victim.ID}}},
			Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: &policy}, {Name: "min.insync.replicas", Value: new("1")}},
		}}
		resp, err := req.RequestWith(ctx, client)
		require.NoError(t, err)
		require.Zero(t, resp.Topics[0].ErrorCode)
	}
	awaitLeader := func(topic string, leader int32) {
		require.Eventually(t, func() bool {
			topics, _ := kadm.NewClient(client).ListTopics(ctx, topic)
			partition, known := topics[topic].Partitions[0]
			return known && partition.Leader == leader
		}, 2*time.Minute, 100*time.Millisecond)
	}
	// persist writes as a lane would, until it succeeds.
	persist := func(o *outage, value string) (w *writer) {
		require.Eventually(t, func() bool {
			if w, err = takeScope(ctx, o.store.scopes, scopeOf(danglingKey)); err == nil {
				o.add(ctx, w, value)
				err = w.commit()
			}
			if err != nil {
				t.Log(o.name, err)
			}
			return err == nil
		}, 2*time.Minute, 100*time.Millisecond)
		return w
	}

	outages := []*outage{
		{name: "first-aborted"}, {name: "aborted", earlier: true}, {name: "committed", earlier: true, commits: true},
		{name: "state-aborted", earlier: true, stateDown: true}, {name: "state-committed", earlier: true, stateDown: true, commits: true},
		{name: "state-read", earlier: true, stateDown: true, commits: true, byReader: true},
	}
	for _, o := range outages {
		if createOnVictim(o.name, "delete"); o.stateDown {
			createOnVictim(o.name+".state", "compact")
		}
		awaitLeader(o.name, victim.ID)
		o.store = NewStore(NewHost(slog.Default()))
		require.NoError(t, o.store.Init(ctx, state.Metadata{Base: metadata.Base{Properties: map[string]string{
			"brokers": kafka.Brokers(), "authType": "none", "topic": o.name + ".state", "partitions": "1", "transactionTimeout": "2m",
		}}}))
		defer o.store.Close()
		if o.earlier {
			o.writer = persist(o, "earlier")
		} else {
			o.writer, err = takeScope(ctx, o.store.scopes, scopeOf(danglingKey))
			require.NoError(t, err)
		}
	}
	for _, o := range outages {
		o.add(ctx, o.writer, "dangling")
		require.NoError(t, o.writer.flush())
	}
	victim.Kill()
	awaitLeader(outages[0].name, noLeader)
	for _, o := range outages {
		require.Eventually(t, func() bool { return o.writer.producer.end(ctx, o.commits) == nil }, time.Minute, 100*time.Millisecond)
		o.writer.close()
	}
	time.Sleep(3 * time.Second) // for the coordinator to pass over the partitions
	require.NoError(t, victim.Restart(ctx))
	awaitLeader(outages[0].name, victim.ID)

	for _, o := range outages {
		var want []string
		if o.earlier {
			want = append(want, "earlier")
		}
		if o.commits {
			want = append(want, "dangling")
		}
		if o.byReader {
			o.store.log.settings.TransactionTimeout = time.Second // after which a reader acts
		} else {
			// A claim that writes nothing, and fails, must not change the outcome.
			require.Eventually(t, func() bool {
				_, err := takeScope(ctx, o.store.scopes, scopeOf(danglingKey))
				return err == nil
			}, 2*time.Minute, 100*time.Millisecond)
		}
		var position *state.GetResponse
		require.Eventually(t, func() bool {
			patience, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			position, err = o.store.Get(patience, &state.GetRequest{Key: danglingKey})
			return err == nil
		}, 2*time.Minute, 100*time.Millisecond, o.name)
		if len(want) > 0 {
			require.Equal(t, want[len(want)-1], string(position.Data), o.name)
		}
		o.store.log.settings.TransactionTimeout = time.Minute
		persist(o, "later").close()

		consumer, err := kgo.NewClient(seeds, kgo.ConsumeTopics(o.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
		require.NoError(t, err)
		defer consumer.Close()
		var got []string
		for len(got) == 0 || got[len(got)-1] != "later" {
			require.NoError(t, ctx.Err(), o.name)
			for r := range consumer.PollFetches(ctx).RecordsAll() {
				got = append(got, string(r.Value))
			}
		}
		require.Equal(t, append(want, "later"), got, o.name)
	}
}
