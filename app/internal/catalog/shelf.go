package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"

	"sluice/app/internal/pipeline"
)

const (
	formatVersion = 1
	// callsAtOnce lets the store serve many entries with one read or one transaction.
	callsAtOnce = 64
)

// ErrUnchanged is what a change gives to leave an entry as it is.
var ErrUnchanged = errors.New("unchanged")

// errOutdated says that an index was replaced while its entries were read.
var errOutdated = errors.New("the definitions were changed meanwhile")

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

func (s shelf[T]) loadAll(ctx context.Context, index map[string]string, names []string) ([]*T, error) {
	entries := make([]*T, len(names))
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			entries[i], err = s.load(ctx, index[name])
			return err
		})
	}
	err := group.Wait()
	for i, name := range names {
		if err == nil && entries[i] == nil && index[name] != "" {
			var now map[string]string
			if now, err = s.revisions(ctx); err == nil && now[name] != index[name] {
				err = errOutdated
			}
		}
	}
	return entries, err
}

func (s shelf[T]) putAll(ctx context.Context, byRevision map[string][]byte) error {
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for revision, value := range byRevision {
		group.Go(func() error {
			return s.documents.Update(ctx, s.entryKey(revision), func([]byte) ([]byte, error) { return value, nil })
		})
	}
	return group.Wait()
}

// change is atomic for all names. One for which change gives ErrUnchanged keeps its revision.
func (s shelf[T]) change(ctx context.Context, names []string, change func(name string, old *T) (*T, error)) error {
	// index is as the last attempt read or left it. touched has the revisions that any attempt wrote or replaced.
	var index map[string]string
	var refusal error
	touched := map[string][]byte{}
	attempt := func(stored []byte) (_ []byte, err error) {
		if index, err = s.decodeIndex(stored); err != nil {
			return nil, err
		}
		next := maps.Clone(index)
		if refusal = s.prepare(ctx, next, names, change, touched); refusal != nil {
			return nil, refusal
		}
		index = next
		return encode(next)
	}
	err := errOutdated
	for errors.Is(err, errOutdated) {
		err = s.documents.Update(ctx, s.indexKey(), attempt)
	}
	if err != nil && !errors.Is(err, refusal) {
		return err // The index may have been stored or not.
	}
	// What the index does not name may hold secrets.
	for _, revision := range index {
		delete(touched, revision)
	}
	return cmp.Or(err, s.putAll(ctx, touched))
}

// prepare stores the changed entries under new revisions, and enters those in index.
func (s shelf[T]) prepare(ctx context.Context, index map[string]string, names []string, change func(string, *T) (*T, error), touched map[string][]byte) error {
	olds, err := s.loadAll(ctx, index, names)
	if err != nil {
		return err
	}
	added := map[string][]byte{}
	for i, name := range names {
		entry, err := change(name, olds[i])
		if errors.Is(err, ErrUnchanged) {
			continue
		}
		if index[name] != "" {
			touched[index[name]] = nil
		}
		if delete(index, name); err == nil && entry != nil {
			revision := rand.Text()
			index[name], touched[revision] = revision, nil
			added[revision], err = encode(entry)
		}
		if err != nil {
			return err
		}
	}
	return s.putAll(ctx, added)
}
