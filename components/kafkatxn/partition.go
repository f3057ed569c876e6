package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"sluice/components/wait"
)

const (
	fetchBytes = 1 << 20
	// leaderTimeout makes a read leave a frozen broker for the leader that replaces it.
	leaderTimeout = 5 * time.Second
	// leaderLife bounds how long a deposed leader, which answers without an error, is asked.
	leaderLife = 2 * time.Second
	noLeader   = -1
)

var (
	errLogReplaced  = errors.New("the topic was recreated or truncated")
	errEmptyAnswer  = errors.New("the broker's answer left the partition out")
	stateDecompress = kgo.DefaultDecompressor()
)

// partition keeps the table of one partition of the state topic up to date.
type partition struct {
	topic    *stateTopic
	index    int32
	leader   atomic.Pointer[knownLeader]
	table    atomic.Pointer[table]
	fetching *semaphore.Weighted
	ends     sharedLookup
}

type knownLeader struct {
	id    int32
	since time.Time
}

// endFinder gives an offset that every commit so far lies below.
type endFinder func(*partition, context.Context) (int64, error)

func newPartition(topic *stateTopic, index int32) *partition {
	p := &partition{topic: topic, index: index, fetching: semaphore.NewWeighted(1)}
	p.table.Store(newTable(topic, index))
	return p
}

func (p *partition) read(ctx context.Context, scope string, findEnd endFinder) (*table, error) {
	t := p.table.Load()
	known, readAt := t.progress()
	if time.Since(readAt) > p.topic.tombstoneLife/2 {
		// The cleaner may have dropped a deletion or a marker that this table never saw.
		p.table.CompareAndSwap(t, newTable(p.topic, p.index))
		t = p.table.Load()
		known, _ = t.progress()
	}
	end, err := findEnd(p, ctx)
	if err != nil {
		return nil, err
	}
	if end < known {
		return nil, errLogReplaced
	}
	for idle := 0; !t.settled(scope, end); {
		moved, err := p.fetch(ctx, t, scope, end)
		if err != nil {
			return nil, err
		}
		if !moved && !t.settled(scope, end) {
			if err := wait.For(ctx, backoff(min(idle, 5))/4); err != nil {
				return nil, fmt.Errorf("waiting for an open transaction of scope %q: %w", scope, err)
			}
			idle++
		}
	}
	return t, nil
}

// endOffset asks once for all reads that wait together.
func (p *partition) endOffset(ctx context.Context) (int64, error) { return p.ends.get(ctx, p.listEnd) }

// listEnd uses ListOffsets because a new leader holds back that answer until it is sure of it,
// but not the high watermark in a fetch (KIP-207).
func (p *partition) listEnd(ctx context.Context) (int64, error) {
	const latest = -1
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = p.index, latest
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	var end int64
	err := p.askLeader(ctx, func(ctx context.Context, leader *kgo.Broker) error {
		resp, err := req.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return errEmptyAnswer
		}
		end = resp.Topics[0].Partitions[0].Offset
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	return end, err
}

func (p *partition) writeBarrier(ctx context.Context) (int64, error) {
	offset, err := writeOwnKey(ctx, p.topic.client, p.topic.name, p.index, barrierKey, "")
	return offset + 1, err
}

// fetch asks nothing if the fetch that it waited for has settled scope up to end.
func (p *partition) fetch(ctx context.Context, t *table, scope string, end int64) (moved bool, err error) {
	if err := p.fetching.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer p.fetching.Release(1)
	if t.settled(scope, end) {
		return true, nil
	}
	from, _ := t.progress()
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index, from, fetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic.name, TopicID: p.topic.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	err = p.askLeader(ctx, func(ctx context.Context, leader *kgo.Broker) error {
		resp, err := req.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return errors.Join(errEmptyAnswer, kerr.ErrorForCode(resp.ErrorCode))
		}
		options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, Topic: p.topic.name, Partition: p.index}
		fetched, next := kgo.ProcessFetchPartition(options, &resp.Topics[0].Partitions[0], stateDecompress, nil)
		if errors.Is(fetched.Err, kerr.OffsetOutOfRange) && from == 0 {
			return damageError(fmt.Sprintf("the oldest records of partition %d were deleted", p.index))
		}
		if fetched.Err != nil {
			return fetched.Err
		}
		moved = next > from
		return t.apply(fetched.Records, next)
	})
	return moved, err
}

// askLeader looks the leader up again after any error.
func (p *partition) askLeader(ctx context.Context, ask func(context.Context, *kgo.Broker) error) error {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	leader := p.leader.Load()
	if leader == nil || time.Since(leader.since) > leaderLife {
		id, err := p.findLeader(ctx)
		if err != nil {
			return err
		}
		leader = &knownLeader{id, time.Now()}
		p.leader.Store(leader)
	}
	err := ask(ctx, p.topic.client.Broker(int(leader.id)))
	if err != nil {
		p.leader.Store(nil)
	}
	return err
}

func (p *partition) findLeader(ctx context.Context) (int32, error) {
	described, err := describeTopic(ctx, p.topic.client, p.topic.name)
	if err != nil {
		return noLeader, err
	}
	if described == nil || described.TopicID != p.topic.id {
		return noLeader, errLogReplaced
	}
	for _, candidate := range described.Partitions {
		if candidate.Partition == p.index && candidate.Leader != noLeader {
			return candidate.Leader, nil
		}
	}
	return noLeader, kerr.LeaderNotAvailable
}
