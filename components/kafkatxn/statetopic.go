package kafkatxn

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/components/kafkaconf"
)

// stateTopic is one incarnation of the state topic, checked and ready to read.
//
// Damage must not look like a first start. So the oldest record of each partition holds the
// partition count, and a second topic, the guard, gets a record once those are written.
type stateTopic struct {
	client     *kgo.Client
	name       string
	id         [16]byte
	partitions []*partition
	// tombstoneLife is how long the cleaner keeps deletions and transaction markers.
	tombstoneLife time.Duration
}

func guardTopic(stateTopic string) string { return stateTopic + ".guard" }

// Small segments and short-lived markers keep the topic quick to read at a start.
var stateTopicConfig = map[string]*string{
	"cleanup.policy":      new("compact"),
	"segment.bytes":       new("52428800"),
	"delete.retention.ms": new("900000"),
}

func openStateTopic(ctx context.Context, client *kgo.Client, settings *kafkaconf.State) (*stateTopic, error) {
	// The guard is read first, so that another process's set-up is never taken for damage.
	guard := guardTopic(settings.Topic)
	setUp, err := hasRecords(ctx, client, guard)
	if err != nil {
		return nil, explain(err, topicResource(guard))
	}
	described, err := describeTopic(ctx, client, settings.Topic)
	if err == nil && described == nil {
		if setUp {
			return nil, damageError("it was deleted")
		}
		described, err = createTopic(ctx, client, settings.Topic, settings.Partitions, settings.ReplicationFactor, stateTopicConfig)
	}
	if err != nil {
		return nil, err
	}
	topic := &stateTopic{client: client, name: settings.Topic, id: described.TopicID}
	for index := range described.Partitions {
		topic.partitions = append(topic.partitions, newPartition(topic, int32(index)))
	}
	if err := topic.checkConfig(ctx); err != nil {
		return nil, err
	}
	if setUp {
		return topic, nil
	}
	if err := topic.writeLayout(ctx); err != nil {
		return nil, err
	}
	return topic, explain(writeGuard(ctx, client, guard, settings.ReplicationFactor), topicResource(guard))
}

func hasRecords(ctx context.Context, client *kgo.Client, name string) (bool, error) {
	if topic, err := describeTopic(ctx, client, name); topic == nil {
		return false, err
	}
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, name)
	end, _ := ends.Lookup(name, 0)
	return end.Offset > 0, cmp.Or(err, ends.Error())
}

func (t *stateTopic) checkConfig(ctx context.Context) error {
	config, err := describeConfig(ctx, t.client, t.name)
	if err != nil {
		return err
	}
	if policy := config["cleanup.policy"]; strings.TrimSpace(policy) != "compact" {
		return refusef("state topic %q has cleanup.policy %q, which deletes state as it ages; set it to compact alone", t.name, policy)
	}
	const day = 24 * 60 * 60 * 1000
	t.tombstoneLife = time.Duration(min(config.number("delete.retention.ms", day), day)) * time.Millisecond
	return nil
}

func (t *stateTopic) layout() string { return strconv.Itoa(len(t.partitions)) }

func (t *stateTopic) writeLayout(ctx context.Context) error {
	unmarked := make([]bool, len(t.partitions))
	// Nothing is written until all of the topic has proved to be ours.
	if err := t.eachPartition(func(p *partition) error {
		table, err := p.read(ctx, "", (*partition).endOffset)
		if err != nil {
			return err
		}
		if unmarked[p.index] = table.etag(layoutKey) == absent && !table.holdsState(); unmarked[p.index] {
			return nil
		}
		return t.checkLayout(table)
	}); err != nil {
		return err
	}
	return t.eachPartition(func(p *partition) (err error) {
		if unmarked[p.index] {
			_, err = writeOwnKey(ctx, t.client, t.name, p.index, layoutKey, t.layout())
		}
		return err
	})
}

// eachPartition overlaps the round trips, of which a first start has three for each partition.
func (t *stateTopic) eachPartition(do func(*partition) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, p := range t.partitions {
		group.Go(func() error { return do(p) })
	}
	return group.Wait()
}

func (t *stateTopic) checkLayout(table *table) error {
	switch layout, found := table.get(layoutKey); {
	case !found:
		return damageError(fmt.Sprintf("partition %d lacks its first record, so the topic was recreated, grown or cut", table.partition))
	case string(layout.value) != t.layout():
		return damageError(fmt.Sprintf("it was made with %s partitions and now has %s", layout.value, t.layout()))
	}
	return nil
}

func writeGuard(ctx context.Context, client *kgo.Client, name string, replicas int16) error {
	topic, err := describeTopic(ctx, client, name)
	if err == nil && topic == nil {
		_, err = createTopic(ctx, client, name, 1, replicas, stateTopicConfig)
	}
	if err != nil {
		return err
	}
	_, err = writeOwnKey(ctx, client, name, 0, ownKeyPrefix+"guard", "The state topic of this name is in use.")
	client.PurgeTopicsFromProducing(name)
	return err
}

// writeOwnKey writes outside any transaction and gives the record's offset.
func writeOwnKey(ctx context.Context, client *kgo.Client, topic string, partition int32, key, value string) (int64, error) {
	c := change{key: key, entry: entry{value: []byte(value), etag: ownETag}}
	own := c.record()
	r := &kgo.Record{Topic: topic, Partition: partition, Key: own.Key, Value: own.Value}
	for _, header := range own.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(header.Key), Value: header.Value})
	}
	done := make(chan error, 1)
	client.Produce(ctx, r, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err := <-done:
		return r.Offset, err
	case <-ctx.Done(): // A produce in flight ignores its context.
		return 0, context.Cause(ctx)
	}
}
