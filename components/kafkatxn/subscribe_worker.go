package kafkatxn

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// handlerGrace lets a running handler finish when its partition is taken away, which saves a repeat.
	handlerGrace = 5 * time.Second
	// retriesExhausted starts daprd's error once its Resiliency policy has given a message up. Only the text crosses the socket.
	retriesExhausted = "pubsub retries exhausted"
)

// partitionWorker delivers one partition's records in order. It pauses the partition while it is behind,
// so that a slow partition neither fills memory nor holds up the others.
type partitionWorker struct {
	*subscription
	partition map[string][]int32 // in the form that pausing takes

	stopTaking, stopHandler context.CancelFunc
	arrived, stopped        chan struct{}

	queueMu     sync.Mutex
	queue       []*kgo.Record
	queuedBytes int
	paused      bool
}

func startPartitionWorker(ctx context.Context, s *subscription, partition int32) *partitionWorker {
	handling, stopHandler := context.WithCancel(ctx)
	taking, stopTaking := context.WithCancel(handling)
	w := &partitionWorker{
		subscription: s, partition: map[string][]int32{s.topic: {partition}},
		stopTaking: stopTaking, stopHandler: stopHandler,
		arrived: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go w.run(taking, handling)
	return w
}

func (w *partitionWorker) run(taking, handling context.Context) {
	defer close(w.stopped)
	for taking.Err() == nil {
		record := w.take()
		switch {
		case record == nil:
			select {
			case <-w.arrived:
			case <-taking.Done():
			}
		case record.Attrs.IsControl() || w.deliver(taking, handling, record):
			w.client.MarkCommitRecords(record)
		}
	}
}

// stop drops the queue: the next owner reads it again from the committed offset.
func (w *partitionWorker) stop() {
	w.stopTaking()
	defer w.stopHandler()
	defer time.AfterFunc(handlerGrace, w.stopHandler).Stop()
	<-w.stopped
	w.client.ResumeFetchPartitions(w.partition)
}

// add pauses only if earlier records still fill the queue, so that a handler that keeps up never waits for a fetch.
func (w *partitionWorker) add(records []*kgo.Record) {
	w.queueMu.Lock()
	defer w.queueMu.Unlock()
	if w.full() {
		w.paused = true
		w.client.PauseFetchPartitions(w.partition)
	}
	w.queue = append(w.queue, records...)
	for _, record := range records {
		w.queuedBytes += queuedSize(record)
	}
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

func (w *partitionWorker) take() *kgo.Record {
	w.queueMu.Lock()
	defer w.queueMu.Unlock()
	if len(w.queue) == 0 {
		return nil
	}
	record := w.queue[0]
	w.queue[0], w.queue = nil, w.queue[1:]
	w.queuedBytes -= queuedSize(record)
	if w.paused && !w.full() {
		w.paused = false
		w.client.ResumeFetchPartitions(w.partition)
	}
	return record
}

func (w *partitionWorker) full() bool {
	return len(w.queue) > w.settings.BufferedMessages || w.queuedBytes > int(w.settings.FetchBytes)
}

func queuedSize(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}

// deliver reports whether the record is done with: handled, or given up as the settings ask.
// It is false only once taking has ended.
func (w *partitionWorker) deliver(taking, handling context.Context, record *kgo.Record) bool {
	err := w.handler(handling, w.message(record))
	if err == nil {
		return true
	}
	log := w.log.With("partition", record.Partition, "offset", record.Offset)
	backOff := w.settings.BackOff.NewBackOff()
	backOff.Reset()
	for ; err != nil; err = w.handler(handling, w.message(record)) {
		if taking.Err() != nil {
			return false
		}
		wait := backOff.NextBackOff()
		if wait < 0 || !w.settings.RetryEnabled || strings.HasPrefix(err.Error(), retriesExhausted) {
			log.Error("skipping a message whose handler failed, as no retry is left", "error", err)
			return true
		}
		log.Warn("a message's handler failed; retrying", "wait", wait, "error", err)
		select {
		case <-taking.Done():
			return false
		case <-time.After(wait):
		}
	}
	return true
}
