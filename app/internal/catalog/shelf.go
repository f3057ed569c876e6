package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"sluice/app/internal/pipeline"
)

const formatVersion = 1

// shelf stores each entry under a random revision, and an index from names to revisions. Only the
// index is polled and compared, so a change is atomic however many entries there are.
type shelf[T any] struct {
	kind      string
	documents pipeline.Documents
}

type versioned[V any] struct {
	Version int `json:"version"`
	Value   V   `json:"value"`
}

func decode[V any](key string, stored []byte) (*V, error) {
	if stored == nil {
		return nil, nil
	}
	var v versioned[V]
	if json.Unmarshal(stored, &v) != nil || v.Version != formatVersion {
		return nil, fmt.Errorf("the state key %s is not of version %d; run the sluice that wrote it", key, formatVersion)
	}
	return &v.Value, nil
}

func encode[V any](value V) ([]byte, error) { return json.Marshal(versioned[V]{formatVersion, value}) }

func (s shelf[T]) indexKey() string                { return "{sluice}" + s.kind }
func (s shelf[T]) entryKey(revision string) string { return s.indexKey() + "/" + revision }

func (s shelf[T]) decodeIndex(stored []byte) (map[string]string, error) {
	index, err := decode[map[string]string](s.indexKey(), stored)
	if index == nil || *index == nil {
		return map[string]string{}, err
	}
	return *index, nil
}

func (s shelf[T]) revisions(ctx context.Context) (map[string]string, error) {
	stored, err := s.documents.Load(ctx, s.indexKey())
	if err != nil {
		return nil, err
	}
	return s.decodeIndex(stored)
}

func (s shelf[T]) load(ctx context.Context, revision string) (*T, error) {
	if revision == "" {
		return nil, nil
	}
	stored, err := s.documents.Load(ctx, s.entryKey(revision))
	if err != nil {
		return nil, err
	}
	return decode[T](s.entryKey(revision), stored)
}

func (s shelf[T]) put(ctx context.Context, revision string, value []byte) error {
	return s.documents.Update(ctx, s.entryKey(revision), func([]byte) ([]byte, error) { return value, nil })
}

func (s shelf[T]) change(ctx context.Context, name string, change func(old *T) (*T, error)) error {
	// No index names the revision until the end, so each attempt may overwrite it.
	revision, replaced := rand.Text(), ""
	err := s.documents.Update(ctx, s.indexKey(), func(stored []byte) ([]byte, error) {
		index, err := s.decodeIndex(stored)
		if err != nil {
			return nil, err
		}
		replaced = index[name]
		old, err := s.load(ctx, replaced)
		if err != nil {
			return nil, err
		}
		entry, err := change(old)
		if err != nil {
			return nil, err
		}
		if delete(index, name); entry != nil {
			value, err := encode(entry)
			if err == nil {
				index[name], err = revision, s.put(ctx, revision, value)
			}
			if err != nil {
				return nil, err
			}
		}
		return encode(index)
	})
	if err != nil || replaced == "" {
		return err
	}
	// It may hold secrets.
	return s.put(ctx, replaced, nil)
}
