package kafkatxn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

// Publish writes one message, or carries out the packed call that its metadata announces.
// If the deadline passes first, the message may still be written, once.
func (p *PubSub) Publish(ctx context.Context, req *pubsub.PublishRequest) error {
	if req.Metadata[commit.MetadataKey] != "" {
		return p.publishCall(ctx, req)
	}
	entry := pubsub.BulkMessageEntry{Event: req.Data}
	if req.ContentType != nil {
		entry.ContentType = *req.ContentType
	}
	return p.publishEntries(ctx, req.Topic, []pubsub.BulkMessageEntry{entry}, req.Metadata)[0]
}

// BulkPublish writes the entries in order, and lists those that failed. An entry's metadata overrides the request's.
func (p *PubSub) BulkPublish(ctx context.Context, req *pubsub.BulkPublishRequest) (pubsub.BulkPublishResponse, error) {
	var response pubsub.BulkPublishResponse
	for i, err := range p.publishEntries(ctx, req.Topic, req.Entries, req.Metadata) {
		if err != nil {
			response.FailedEntries = append(response.FailedEntries, pubsub.BulkPublishResponseFailedEntry{EntryId: req.Entries[i].EntryId, Error: err})
		}
	}
	if failed := response.FailedEntries; failed != nil {
		return response, fmt.Errorf("%d of %d entries failed, first entry %q: %w", len(failed), len(req.Entries), failed[0].EntryId, failed[0].Error)
	}
	return response, nil
}

// publishEntries gives the outcome of each entry.
func (p *PubSub) publishEntries(ctx context.Context, topic string, entries []pubsub.BulkMessageEntry, shared map[string]string) []error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	type outcome struct {
		entry int
		err   error
	}
	outcomes := make(chan outcome, len(entries))
	topicErr := p.prepareTopic(ctx, topic)
	anyPartition := ^(p.publishes.Add(1) & math.MaxInt32)
	metadata := map[string]string{}
	for i, entry := range entries {
		clear(metadata)
		maps.Copy(metadata, shared)
		maps.Copy(metadata, entry.Metadata)
		// With the caller's context, one caller giving up would fail the records of all others in the partition.
		record := &kgo.Record{Topic: topic, Partition: anyPartition, Context: context.Background()}
		if err := cmp.Or(topicErr, ctx.Err(), p.fillRecord(record, entry, metadata)); err != nil {
			outcomes <- outcome{i, err}
			continue
		}
		p.client.Produce(ctx, record, func(_ *kgo.Record, err error) { outcomes <- outcome{i, err} })
	}

	errs, settled := make([]error, len(entries)), make([]bool, len(entries))
	for waiting := len(entries); waiting > 0 && (len(outcomes) > 0 || ctx.Err() == nil); {
		select {
		case o := <-outcomes:
			errs[o.entry], settled[o.entry] = o.err, true
			waiting--
		case <-ctx.Done():
		}
	}
	for i, err := range errs {
		switch {
		case !settled[i]:
			err = fmt.Errorf("no answer from Kafka, so the message may yet be written: %w", ctx.Err())
		case err == nil:
			continue
		case errors.Is(err, kerr.MessageTooLarge):
			err = fmt.Errorf("%w (%d bytes against a limit of %d; raise the topic's max.message.bytes and maxMessageBytes, then restart)",
				err, len(entries[i].Event), p.batchLimit(topic))
		case errors.Is(err, kerr.UnknownTopicID), errors.Is(err, kerr.UnknownTopicOrPartition):
			p.missTopic(topic)
		}
		errs[i] = fmt.Errorf("publish to topic %q: %w", topic, kafkaconf.Explain(err, topicResource(topic)))
	}
	return errs
}

// publishPartitioner follows a record's Partition unless that is negative, then its key as Java does.
// Failing both it goes by the negative number, which the records of one call share, so they stay in order.
type publishPartitioner struct{ byKey kgo.TopicPartitioner }

func (p publishPartitioner) ForTopic(string) kgo.TopicPartitioner { return p }

func (publishPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition >= 0 || r.Key != nil
}

func (p publishPartitioner) Partition(r *kgo.Record, partitions int) int {
	switch {
	case r.Partition >= 0:
		return int(r.Partition)
	case r.Key != nil:
		return p.byKey.Partition(r, partitions)
	}
	return int(^r.Partition) % partitions
}
