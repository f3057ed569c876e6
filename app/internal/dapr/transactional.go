package dapr

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// caller carries commit.Calls to the kafka-txn components.
type caller interface {
	stateReader
	saveCall(ctx context.Context, store, key string, packed []byte) error
	publishCall(ctx context.Context, to commit.Topic, packed []byte) error
}

// transactionalStore commits records and position in one Kafka transaction.
type transactionalStore struct {
	caller    caller
	component string
}

func (s *transactionalStore) Position(ctx context.Context, scope string) (record.Position, error) {
	value, _, err := s.caller.getState(ctx, s.component, positionKey(scope), nil)
	return value, commit.ParseError(err)
}

func (s *transactionalStore) State(scope string) pipeline.State { return laneState{s, scope} }

func (s *transactionalStore) Claim(ctx context.Context, scope string) (pipeline.Committer, record.Position, error) {
	c := &claim{store: s, key: positionKey(scope), id: rand.Text(), topics: map[int]func() error{}}
	c.etag = c.id
	if err := c.send(ctx, &commit.Call{Kind: commit.KindClaim}, nil); err != nil {
		return nil, nil, err
	}
	value, etag, err := s.caller.getState(ctx, s.component, c.key, nil)
	if err == nil && etag != c.id {
		err = fmt.Errorf("%w another replica claimed the partition too", commit.ErrFenced)
	}
	return c, value, commit.ParseError(err)
}

// claim chains its commits by ETag, so that one counts only if all before it do.
type claim struct {
	store   *transactionalStore
	key, id string
	etag    string
	commits int
	topics  map[int]func() error // each opens a topic, once
}

func (c *claim) Commit(ctx context.Context, effects *pipeline.Effects, more bool) <-chan error {
	call := &commit.Call{
		Kind: commit.KindCommit, Number: c.commits, Expect: c.etag, ETag: rand.Text(),
		Value: effects.Position, Records: effects.Records, More: more,
	}
	c.etag = call.ETag
	c.commits++
	var via *commit.Topic
	var opens []func() error
	for _, topic := range effects.Topics {
		if c.topics[topic.Index] == nil {
			c.topics[topic.Index] = sync.OnceValue(func() error {
				return c.send(ctx, &commit.Call{Kind: commit.KindOpen, Topic: &topic}, &topic)
			})
		}
		via, opens = &topic, append(opens, c.topics[topic.Index])
	}
	result := make(chan error, 1)
	go func() {
		var err error
		for _, open := range opens {
			err = errors.Join(err, open())
		}
		if err == nil {
			err = c.send(ctx, call, via)
		}
		result <- err
	}()
	return result
}

// send goes through the pubsub of a topic or, without one, through the state store.
func (c *claim) send(ctx context.Context, call *commit.Call, via *commit.Topic) error {
	call.Claim = c.id
	packed, err := call.Pack()
	if err != nil {
		return err
	}
	if via == nil {
		return commit.ParseError(c.store.caller.saveCall(ctx, c.store.component, c.key, packed))
	}
	return commit.ParseError(c.store.caller.publishCall(ctx, *via, packed))
}
