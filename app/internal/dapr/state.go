package dapr

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"time"

	"sluice/components/commit"
	"sluice/components/wait"
)

type stateReader interface {
	getState(ctx context.Context, store, key string, metadata map[string]string) (value []byte, etag string, err error)
}

type stateSwapper interface {
	stateReader
	// swapState gives errChanged unless the key has that ETag, which is empty for an absent key. A nil value deletes.
	swapState(ctx context.Context, store, key, etag string, value []byte) error
}

var errChanged = errors.New("the key was written by someone else")

// documents implements pipeline.Documents on any state store that has ETags.
type documents struct {
	stores    stateSwapper
	component string
}

func (d documents) Load(ctx context.Context, key string) ([]byte, error) {
	value, _, err := d.stores.getState(ctx, d.component, key, nil)
	return orNil(value), commit.ParseError(err)
}

func (d documents) Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		old, etag, err := d.stores.getState(ctx, d.component, key, nil)
		if err != nil {
			return commit.ParseError(err)
		}
		value, err := change(orNil(old))
		if err != nil || bytes.Equal(value, old) {
			return err
		}
		if err := d.stores.swapState(ctx, d.component, key, etag, value); !errors.Is(err, errChanged) {
			return commit.ParseError(err)
		}
		if err := wait.For(ctx, wait.Jitter(pause)); err != nil {
			return err
		}
	}
}

func orNil(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return value
}

// laneState implements pipeline.State.
type laneState struct {
	store *transactionalStore
	scope string
}

func (s laneState) read(ctx context.Context, key string, metadata map[string]string) ([]byte, error) {
	value, _, err := s.store.caller.getState(ctx, s.store.component, scopedKey(s.scope, key), metadata)
	return orNil(value), commit.ParseError(err)
}

func (s laneState) Get(ctx context.Context, key string) ([]byte, error) { return s.read(ctx, key, nil) }

// Glance implements pipeline.Glancer.
func (s laneState) Glance(ctx context.Context, key string) ([]byte, error) {
	return s.read(ctx, key, map[string]string{commit.GlanceKey: "true"})
}

func (s laneState) Scan(ctx context.Context, prefix string, visit func(key string, value []byte) error) error {
	for last := []byte(nil); ; {
		page, err := s.read(ctx, prefix, map[string]string{commit.ScanKey: commit.ScanAfter + hex.EncodeToString(last)})
		if err != nil || page == nil {
			return err
		}
		if err := commit.EachRecord(page, func(r *commit.Record) error {
			last = r.Key
			return visit(prefix+string(r.Key), r.Value)
		}); err != nil {
			return err
		}
	}
}
