package kafkatxn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka 4.4 ends a transaction without writing its marker to a partition that has no leader just
// then (KAFKA-20734). The records dangle there, and the id's next marker decides them: a commit
// would double those of an aborted transaction, and an abort would lose those of a committed one.
// So a new writer first ends what dangles, each as it was meant to end.

// sequences are stored with each transaction that has records. They tell what a producer epoch has
// committed: for each topic, the next sequence number of each partition, or 0 if it wrote none there.
type sequences struct {
	Epoch  int16              `json:"epoch"`
	Topics map[string][]int32 `json:"topics"`
}

func sequencesKey(scope string) string { return ownKeyPrefix + "sequences " + scope }

// sequencesAfterCommit gives nil unless the open transaction writes to another topic than except.
func (p *producer) sequencesAfterCommit(except *route) []byte {
	if !slices.ContainsFunc(slices.Concat(p.joined, p.loaded), func(o *outlet) bool { return o.route != except }) {
		return nil
	}
	all := sequences{p.id.epoch, make(map[string][]int32, len(p.routes))}
	for name, r := range p.routes {
		if r == except {
			continue
		}
		next := make([]int32, len(r.outlets))
		for i, o := range r.outlets {
			next[i] = o.sequence
			for _, b := range o.unsent {
				next[i] = (next[i] + b.count) & math.MaxInt32
			}
		}
		all.Topics[name] = next
	}
	value, _ := json.Marshal(all) // numbers always encode
	return value
}

// partitionSet lists partitions by topic.
type partitionSet map[string][]int32

// dangler is an earlier epoch's open transaction in one partition.
type dangler struct {
	topic           string
	partition       int32
	epoch, sequence int32 // of its last record
}

var warnOfBlindness = sync.OnceFunc(func() {
	slog.Warn("the state store's login may not Read a topic that it writes, so it cannot notice a transaction that Kafka has left open there; grant it Read")
})

func (p *producer) findDanglers(ctx context.Context, among partitionSet) (found []dangler, _ error) {
	if len(among) == 0 || p.id.epoch == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeProducersRequest()
	for topic, partitions := range among {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: partitions})
	}
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil && strings.Contains(err.Error(), "broker is too old") {
		return nil, nil // and so older than the fault
	} else if err != nil {
		return nil, err
	}
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			switch err := kerr.ErrorForCode(partition.ErrorCode); {
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				warnOfBlindness()
			case errors.Is(err, kerr.UnknownTopicOrPartition): // deleted, with whatever dangled
			case err != nil:
				return nil, explain(err, topicResource(topic.Topic))
			}
			for _, active := range partition.ActiveProducers {
				if active.ProducerID == p.id.id && active.ProducerEpoch < int32(p.id.epoch) && active.CurrentTxnStartOffset >= 0 {
					found = append(found, dangler{topic.Topic, partition.Partition, active.ProducerEpoch, active.LastSequence})
				}
			}
		}
	}
	return found, nil
}

// mark writes a marker to some partitions, by a transaction without records.
func (p *producer) mark(ctx context.Context, partitions partitionSet, commit bool) error {
	if len(partitions) == 0 {
		return nil
	}
	slog.Warn("ending a transaction that Kafka left open", "transactionalID", p.txnID, "partitions", partitions, "commit", commit)
	if err := p.addPartitions(ctx, partitions); err != nil {
		return err
	}
	return p.end(ctx, commit)
}

// endDanglers looks where the last epoch with records has committed some. What dangles anywhere
// else was aborted, and vet finds it.
func (p *producer) endDanglers(ctx context.Context, stored []byte) error {
	if stored == nil {
		return nil
	}
	var last sequences
	if err := json.Unmarshal(stored, &last); err != nil {
		return refusef("the state topic's record of sequence numbers is damaged: %w", err)
	}
	written := partitionSet{}
	for topic, next := range last.Topics {
		for partition := range next {
			if next[partition] != 0 {
				written[topic] = append(written[topic], int32(partition))
			}
		}
	}
	danglers, err := p.findDanglers(ctx, written)
	if err != nil {
		return err
	}
	byOutcome := map[bool]partitionSet{true: {}, false: {}}
	for _, d := range danglers {
		committed := d.epoch == int32(last.Epoch) && (d.sequence+1)&math.MaxInt32 == last.Topics[d.topic][d.partition]
		byOutcome[committed][d.topic] = append(byOutcome[committed][d.topic], d.partition)
	}
	if err := p.mark(ctx, byOutcome[true], true); err != nil {
		return err
	}
	return p.mark(ctx, byOutcome[false], false)
}

// vet checks partitions that have just joined their first transaction of this epoch. Its error
// has that transaction aborted, and what dangles with it.
func (p *producer) vet(ctx context.Context, joined partitionSet) error {
	danglers, err := p.findDanglers(ctx, joined)
	if len(danglers) > 0 {
		return fmt.Errorf("topic %q holds an aborted transaction that Kafka left open; aborting it again", danglers[0].topic)
	}
	return err
}

// lastCommitted reports whether the id's last transaction committed. Taking the id erases the answer.
func (p *producer) lastCommitted(ctx context.Context) (bool, error) {
	req := kmsg.NewPtrDescribeTransactionsRequest()
	req.TransactionalIDs = []string{p.txnID}
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil || len(resp.TransactionStates) != 1 {
		return false, errors.Join(errEmptyAnswer, err)
	}
	last := resp.TransactionStates[0]
	if err := kerr.ErrorForCode(last.ErrorCode); err != nil && !errors.Is(err, kerr.TransactionalIDNotFound) {
		return false, p.explain(err)
	}
	return last.State == "PrepareCommit" || last.State == "CompleteCommit", nil
}

// takeID takes the id, and ends a transaction that dangles in the scope's own partition.
func (p *producer) takeID(ctx context.Context, log *stateLog, scope string) error {
	_, open, err := log.hasOpenTransaction(ctx, scope)
	var committed bool
	if open {
		committed, err = p.lastCommitted(ctx)
	}
	if err == nil {
		err = p.init(ctx)
	}
	if err != nil || !open {
		return err
	}
	// The coordinator has now written every marker that it is going to.
	partition, open, err := log.hasOpenTransaction(ctx, scope)
	if !open {
		return err
	}
	return p.mark(ctx, partitionSet{log.settings.Topic: {partition}}, committed)
}
