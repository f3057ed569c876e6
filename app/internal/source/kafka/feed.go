package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// processFetchBytes is shared by the feeds that have records coming. Each holds two answers at a time.
	processFetchBytes = 12 << 20
	minFetchBytes     = 64 << 10
	maxFetchBytes     = 2 << 20
	// maxResponseBytes leaves room for one batch of Kafka's largest request, which a broker sends whole.
	maxResponseBytes = 128 << 20
	// idleWait is how long a broker holds a fetch that finds nothing.
	idleWait = 5 * time.Second
)

// busyFeeds counts, in the whole process, those whose last fetch found records.
var busyFeeds atomic.Int64

// feed fetches a lane's partitions from one broker, one answer ahead of the reader.
type feed struct {
	broker *kgo.Broker
	// wants are asked for in order. One that was served goes last, so that none starves.
	wants []*want
	busy  bool
}

// want is a partition and how far it has been fetched.
type want struct {
	*log
	mark
	served bool
}

// arrival is one answer of a broker, or why there is none.
type arrival struct {
	pieces []piece
	err    error
}

// piece is what an answer says about one partition.
type piece struct {
	*log
	*kmsg.FetchResponseTopicPartition
}

func (p piece) diverged() bool { return p.DivergingEpoch.EndOffset >= 0 }

func (f *feed) run(ctx context.Context, arrivals chan<- arrival) {
	defer f.setBusy(false)
	for {
		pieces, err := f.fetch(ctx)
		f.setBusy(len(pieces) > 0)
		if len(pieces) == 0 && err == nil {
			continue
		}
		select {
		case arrivals <- arrival{pieces, err}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (f *feed) setBusy(busy bool) {
	switch {
	case busy && !f.busy:
		busyFeeds.Add(1)
	case f.busy && !busy:
		busyFeeds.Add(-1)
	}
	f.busy = busy
}

func (f *feed) request() *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxWaitMillis = readCommitted, 1, int32(idleWait.Milliseconds())
	req.MaxBytes = minFetchBytes
	if f.busy {
		req.MaxBytes = int32(min(max(processFetchBytes/busyFeeds.Load(), minFetchBytes), maxFetchBytes))
	}
	for i, w := range f.wants {
		if i == 0 || w.topic != f.wants[i-1].topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: w.topic, TopicID: w.id})
		}
		asked, t := kmsg.NewFetchRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		asked.Partition, asked.CurrentLeaderEpoch, asked.PartitionMaxBytes = w.index, w.leaderEpoch, req.MaxBytes
		asked.FetchOffset, asked.LastFetchedEpoch = w.offset, w.epoch
		t.Partitions = append(t.Partitions, asked)
	}
	return req
}

func (f *feed) fetch(ctx context.Context) (pieces []piece, err error) {
	answer, err := f.broker.Request(ctx, f.request())
	if err == nil {
		err = kerr.ErrorForCode(answer.(*kmsg.FetchResponse).ErrorCode)
	}
	if err != nil {
		return nil, explain(err, fmt.Sprintf("broker %d of the source", f.wants[0].leader))
	}
	for _, t := range answer.(*kmsg.FetchResponse).Topics {
		for i := range t.Partitions {
			p := piece{FetchResponseTopicPartition: &t.Partitions[i]}
			if p.ErrorCode == 0 && !p.diverged() && wholeBatch(p.RecordBatches) == nil {
				continue
			}
			// An answer has a topic's name or, from version 13, its id.
			at := slices.IndexFunc(f.wants, func(w *want) bool {
				return w.index == p.Partition && (w.topic == t.Topic || t.Topic == "" && w.id == t.TopicID)
			})
			if at < 0 {
				return nil, fmt.Errorf("broker %d of the source sent a partition that was not asked for", f.wants[0].leader)
			}
			w := f.wants[at]
			p.log, w.mark, w.served = w.log, markAfter(p.RecordBatches, w.mark), true
			pieces = append(pieces, p)
		}
	}
	f.rotate()
	return pieces, nil
}

func (f *feed) rotate() {
	var served []*want
	f.wants = slices.DeleteFunc(f.wants, func(w *want) bool {
		if w.served {
			served = append(served, w)
		}
		return w.served
	})
	for _, w := range served {
		w.served, f.wants = false, append(f.wants, w)
	}
}
