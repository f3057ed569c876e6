package dapr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"
	daprclient "github.com/dapr/go-sdk/client"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// maxBulkEntries keeps a request of tiny records, with their ids and metadata, under daprd's 4 MiB.
const maxBulkEntries = 4000

var rawPayload = map[string]string{"rawPayload": "true"}

// stockStore works with any pubsub and any state store that has ETags. It publishes and then
// saves the position, so a record may repeat but is never lost.
type stockStore struct {
	sidecar   *Sidecar
	component string
}

func (s *stockStore) Position(ctx context.Context, scope string) (record.Position, error) {
	value, _, err := s.sidecar.getState(ctx, s.component, positionKey(scope), nil)
	return value, commit.ParseError(err)
}

func (s *stockStore) State(string) pipeline.State { return nil }

// Claim cannot shut out the last owner. Whichever saves second finds the ETag changed.
func (s *stockStore) Claim(ctx context.Context, scope string) (pipeline.Committer, record.Position, error) {
	c := &stockClaim{stockStore: s, key: positionKey(scope), previous: make(chan error, 1)}
	c.previous <- nil
	value, etag, err := s.sidecar.getState(ctx, s.component, c.key, nil)
	c.etag = etag
	return c, value, commit.ParseError(err)
}

type stockClaim struct {
	*stockStore
	key      string
	etag     string
	previous chan error // gets the result of the last commit
}

func (c *stockClaim) Commit(ctx context.Context, effects *pipeline.Effects, more bool) <-chan error {
	previous, next, result := c.previous, make(chan error, 1), make(chan error, 1)
	c.previous = next
	go func() {
		err := <-previous
		if err == nil {
			err = c.publish(ctx, effects)
		}
		if err == nil && !more {
			err = commit.ParseError(c.save(ctx, effects.Position))
		}
		next <- err
		result <- err
	}()
	return result
}

func (c *stockClaim) publish(ctx context.Context, effects *pipeline.Effects) error {
	entries, err := bulkEntries(effects.Records)
	if err != nil {
		return err
	}
	for _, topic := range effects.Topics {
		for chunk := range slices.Chunk(entries[topic.Index], maxBulkEntries) {
			// go-sdk's PublishEvents would draw a UUID for each entry and hide the cause of a failure.
			answer, err := c.sidecar.client.GrpcClient().BulkPublishEventAlpha1(ctx, &runtimev1.BulkPublishRequest{
				PubsubName: topic.Component, Topic: topic.Name, Entries: chunk, Metadata: rawPayload,
			})
			if failed := answer.GetFailedEntries(); len(failed) > 0 {
				err = fmt.Errorf("publishing to %q: %s", topic.Name, failed[0].GetError())
			}
			if err != nil {
				return c.explainBulk(ctx, topic, chunk, err)
			}
		}
	}
	return nil
}

// explainBulk finds the cause, which pubsub.kafka leaves out of a bulk error, by publishing the
// largest entry alone. Should that succeed, it is one more repeat.
func (c *stockClaim) explainBulk(ctx context.Context, topic commit.Topic, chunk []*runtimev1.BulkPublishRequestEntry, bulkErr error) error {
	if !strings.Contains(bulkErr.Error(), "Failed to deliver") {
		return c.sidecar.explainPublish(ctx, topic, bulkErr)
	}
	largest := slices.MaxFunc(chunk, func(a, b *runtimev1.BulkPublishRequestEntry) int { return entrySize(a) - entrySize(b) })
	err := c.sidecar.client.PublishEvent(ctx, topic.Component, topic.Name, largest.GetEvent(),
		daprclient.PublishEventWithMetadata(largest.GetMetadata()), daprclient.PublishEventWithRawPayload())
	switch {
	case err == nil:
		return bulkErr
	case strings.Contains(err.Error(), "Message was too large"):
		// The broker does not say what its limit is.
		return &commit.TooLargeError{Topic: topic.Index, Limit: entrySize(largest) - 1}
	}
	return c.sidecar.explainPublish(ctx, topic, err)
}

func (c *stockClaim) save(ctx context.Context, position record.Position) error {
	err := c.sidecar.swapState(ctx, c.component, c.key, c.etag, position)
	if err != nil && !errors.Is(err, errChanged) {
		return err
	}
	if err == nil {
		// No write returns its ETag.
		var stored []byte
		if stored, c.etag, err = c.sidecar.getState(ctx, c.component, c.key, nil); err != nil || sameJSON(stored, position) {
			return err
		}
	}
	return fmt.Errorf("%w key %q was written by someone else", commit.ErrFenced, c.key)
}

// sameJSON allows for document stores, which give a value back in their own layout.
func sameJSON(a, b []byte) bool {
	var first, second any
	return len(a)+len(b) == 0 || json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
