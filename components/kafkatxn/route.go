package kafkatxn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
)

// routeLife is how soon a topic's added partitions are used.
const routeLife = time.Minute

// target is a topic, and how records are written to it.
type target struct {
	name       string
	limits     topicLimits
	compressor kgo.Compressor // nil for none
	// minPartitions keeps two partitions of a source from being folded into one.
	minPartitions int
	// warnOfAge is called for a record that is older than the topic keeps any.
	warnOfAge func()
}

// route is a target as one producer sees it.
type route struct {
	*target
	outlets  []*outlet
	loadedAt time.Time

	murmur2 kgo.TopicPartitioner
	keyed   kgo.Record // what murmur2 takes a key in
}

// outlet is one partition as one producer sees it.
type outlet struct {
	route          *route
	index, leader  int32
	sequence       int32
	inTransaction  bool
	vetted         bool // for what an earlier epoch left open
	unsent         []*batch
	lastBatchBytes int // zero between transactions; the next batch starts with as much room
}

func newRoute(to *target) *route {
	return &route{target: to, murmur2: kgo.StickyKeyPartitioner(nil).ForTopic(to.name)}
}

// refresh loads the route if it is old, or lacks partitions that a target of its name needs.
func (r *route) refresh(ctx context.Context, client *kgo.Client, to *target) error {
	r.target = to
	if time.Since(r.loadedAt) < routeLife && len(r.outlets) >= to.minPartitions {
		return nil
	}
	return explain(r.load(ctx, client), topicResource(to.name))
}

// load keeps the sequence numbers of the partitions that it knows.
func (r *route) load(ctx context.Context, client *kgo.Client) error {
	described, err := describeTopic(ctx, client, r.name)
	if err != nil {
		return err
	}
	if described == nil || len(described.Partitions) < max(len(r.outlets), r.minPartitions, 1) {
		return kerr.UnknownTopicOrPartition
	}
	for index := len(r.outlets); index < len(described.Partitions); index++ {
		r.outlets = append(r.outlets, &outlet{route: r, index: int32(index)})
	}
	for _, partition := range described.Partitions {
		r.outlets[partition.Partition].leader = partition.Leader
	}
	r.loadedAt = time.Now()
	return nil
}

func (r *route) outletFor(record *commit.Record) *outlet {
	if record.Partition != commit.ByKey {
		return r.outlets[int(record.Partition)%len(r.outlets)]
	}
	r.keyed.Key = record.Key
	return r.outlets[r.murmur2.Partition(&r.keyed, len(r.outlets))]
}

// add takes a record whose Size is size.
func (o *outlet) add(record *commit.Record, size int) {
	if last := len(o.unsent) - 1; last < 0 || len(o.unsent[last].bytes)+size > o.route.limits.bytes {
		o.unsent = append(o.unsent, newBatch(record.Time, max(size, o.lastBatchBytes)))
	}
	o.unsent[len(o.unsent)-1].add(record)
}
