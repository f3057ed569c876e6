package kafkatxn

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"sluice/components/buffers"
	"sluice/components/commit"
)

// add puts a record in its partition's unsent batches.
func (p *producer) add(to *route, record *commit.Record, size int) {
	o := to.outletFor(record)
	if len(o.unsent) == 0 {
		p.loaded = append(p.loaded, o)
	}
	o.add(record, size)
}

// acknowledged is told where a broker put a batch. An error fails the request.
type acknowledged func(topic string, offset int64) error

// send starts the requests for all unsent batches, without waiting for earlier ones to be answered.
// Their partitions must have joined the transaction.
func (p *producer) send(ctx context.Context, check acknowledged) (wait func() error) {
	var requests errgroup.Group
	// A request takes one batch of each partition.
	for len(p.loaded) > 0 {
		byLeader := map[int32]*produceRequest{}
		for _, o := range p.loaded {
			if byLeader[o.leader] == nil {
				byLeader[o.leader] = p.newRequest()
			}
			byLeader[o.leader].take(o)
		}
		p.loaded = slices.DeleteFunc(p.loaded, func(o *outlet) bool { return len(o.unsent) == 0 })
		for leader, req := range byLeader {
			previous := p.written[leader]
			p.written[leader] = req.written
			requests.Go(func() error {
				req.seal(p.id) // here, so that requests are compressed side by side
				if previous != nil {
					<-previous
				}
				return p.produce(ctx, leader, req, check)
			})
		}
	}
	return requests.Wait
}

// produceRequest tells when franz-go writes it. Only then may the next be handed over, or the two could swap.
type produceRequest struct {
	*kmsg.ProduceRequest
	batches     []*batch
	written     chan struct{}
	markWritten func()
}

func (p *producer) newRequest() *produceRequest {
	const allReplicas = -1
	req := &produceRequest{ProduceRequest: kmsg.NewPtrProduceRequest(), written: make(chan struct{})}
	req.TransactionID, req.Acks, req.TimeoutMillis = &p.txnID, allReplicas, int32(p.timeout.Milliseconds())
	req.markWritten = sync.OnceFunc(func() { close(req.written) })
	return req
}

func (r *produceRequest) AppendTo(wire []byte) []byte {
	defer r.markWritten()
	// Growing batch by batch would leave four times the request as garbage.
	const aroundBatch = 300
	size := 0
	for _, b := range r.batches {
		size += len(b.bytes) + aroundBatch
	}
	return r.ProduceRequest.AppendTo(slices.Grow(wire, size))
}

func (r *produceRequest) take(o *outlet) {
	b := o.unsent[0]
	o.lastBatchBytes = len(b.bytes)
	o.unsent, r.batches = slices.Delete(o.unsent, 0, 1), append(r.batches, b)
	b.to, b.partition, b.sequence = o.route.target, o.index, o.sequence
	o.sequence = (o.sequence + b.count) & math.MaxInt32 // as Kafka wraps it
}

func (r *produceRequest) seal(by producerID) {
	for _, b := range r.batches {
		at := slices.IndexFunc(r.Topics, func(topic kmsg.ProduceRequestTopic) bool { return topic.Topic == b.to.name })
		if at < 0 {
			at, r.Topics = len(r.Topics), append(r.Topics, kmsg.ProduceRequestTopic{Topic: b.to.name})
		}
		r.Topics[at].Partitions = append(r.Topics[at].Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.partition, Records: b.seal(by)})
	}
}

func (p *producer) produce(ctx context.Context, leader int32, req *produceRequest, check acknowledged) error {
	defer req.markWritten()
	if leader == noLeader {
		return p.explainFor(req.Topics[0].Topic, kerr.LeaderNotAvailable)
	}
	resp, err := p.client.Broker(int(leader)).Request(ctx, req)
	if err != nil {
		return explain(err, fmt.Sprint("broker ", leader))
	}
	answers := 0
	for _, topic := range resp.(*kmsg.ProduceResponse).Topics {
		for _, partition := range topic.Partitions {
			if err = kerr.ErrorForCode(partition.ErrorCode); err == nil {
				err = check(topic.Topic, partition.BaseOffset)
			}
			if err != nil {
				return p.explainFor(topic.Topic, err)
			}
			answers++
		}
	}
	if answers != len(req.batches) {
		return errEmptyAnswer
	}
	for _, b := range req.batches {
		buffers.Put(b.bytes)
	}
	return nil
}
