package catalog

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// store lets another replica come between, once, before the next call that is not for the index.
type store struct {
	mu      sync.Mutex
	values  map[string][]byte
	between func()
}

func (s *store) Load(_ context.Context, key string) ([]byte, error) {
	if between := s.between; between != nil && key != "{sluice}test" {
		s.between = nil
		between()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key], nil
}

func (s *store) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	for {
		old, _ := s.Load(ctx, key)
		value, err := change(old)
		if err != nil || s.swap(key, old, value) {
			return err
		}
	}
}

func (s *store) swap(key string, old, value []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !bytes.Equal(s.values[key], old) {
		return false
	}
	if s.values[key] = value; value == nil {
		delete(s.values, key)
	}
	return true
}

func TestReplicasThatRace(t *testing.T) {
	documents := &store{values: map[string][]byte{}}
	s, names := shelf[string]{"test", documents}, []string{"a"}
	errTaken, errMissing := errors.New("taken"), errors.New("missing")
	create := func(text string) error {
		return s.change(t.Context(), names, func(_ string, old *string) (*string, error) {
			if old != nil {
				return nil, errTaken
			}
			return &text, nil
		})
	}
	extend := func(text string) error {
		return s.change(t.Context(), names, func(_ string, old *string) (*string, error) {
			if old == nil {
				return nil, errMissing
			}
			return new(*old + text), nil
		})
	}
	requireOnly := func(want string) {
		t.Helper()
		index, err := s.revisions(t.Context())
		require.NoError(t, err)
		entries, err := s.loadAll(t.Context(), index, names)
		require.NoError(t, err)
		require.Equal(t, []*string{&want}, entries)
		require.Len(t, documents.values, 2, "the index and one entry")
	}

	documents.between = func() { require.NoError(t, create("first")) }
	require.ErrorIs(t, create("second"), errTaken)
	requireOnly("first")

	documents.between = func() { require.NoError(t, extend("+1")) }
	require.NoError(t, extend("+2"), "an entry that has just been replaced is not missing")
	requireOnly("first+1+2")
}
