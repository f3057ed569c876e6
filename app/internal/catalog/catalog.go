// Package catalog keeps what was defined over REST in the state store, and runs it in every replica.
package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
	"sluice/components/wait"
)

const (
	poll = time.Second
	// retryPeriod is how soon an entry that could not be run, say for want of a secret, is tried again.
	retryPeriod = 15 * time.Second
)

// Catalog is a set of named entries, each of which stands for one pipeline.
type Catalog[T any] struct {
	shelf     shelf[T]
	pipelines *supervisor.Supervisor
	define    Define[T]
	// syncing keeps an older index from being applied after a newer one.
	syncing *semaphore.Weighted

	mu    sync.Mutex
	items map[string]Item[T]
}

// Define translates an entry.
type Define[T any] func(ctx context.Context, name string, entry T) (supervisor.Definition, error)

// Item is an entry as this replica runs it. Either Pipeline or Failure is set.
type Item[T any] struct {
	Entry    T
	Pipeline *supervisor.Pipeline
	Failure  error

	revision string
	triedAt  time.Time
}

// New makes the catalog of a kind, such as connect. It runs nothing before Follow or Sync.
func New[T any](kind string, documents pipeline.Documents, pipelines *supervisor.Supervisor, define Define[T]) *Catalog[T] {
	return &Catalog[T]{shelf: shelf[T]{kind, documents}, pipelines: pipelines, define: define, syncing: semaphore.NewWeighted(1), items: map[string]Item[T]{}}
}

// Origin is what the supervisor knows an entry's pipeline by.
func (c *Catalog[T]) Origin(name string) string { return c.shelf.kind + "/" + name }

// Follow syncs until ctx ends.
func (c *Catalog[T]) Follow(ctx context.Context) {
	for {
		_, err := c.Sync(ctx)
		if ctx.Err() != nil {
			return
		}
		c.pipelines.Report(c.shelf.kind, err)
		if wait.For(ctx, poll) != nil {
			return
		}
	}
}

// Sync gives all entries as they are stored now, once this replica runs them.
func (c *Catalog[T]) Sync(ctx context.Context) (map[string]Item[T], error) {
	if err := c.syncing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.syncing.Release(1)
	for {
		if items, err := c.sync(ctx); !errors.Is(err, errOutdated) {
			return items, err
		}
	}
}

func (c *Catalog[T]) sync(ctx context.Context) (map[string]Item[T], error) {
	revisions, err := c.shelf.revisions(ctx)
	if err != nil {
		return nil, err
	}
	items := c.Items()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.items = maps.Clone(items)
	}()
	for name := range items {
		if revisions[name] == "" {
			delete(items, name)
			err = errors.Join(err, c.pipelines.Apply(ctx, c.Origin(name), nil))
		}
	}
	due := slices.DeleteFunc(slices.Sorted(maps.Keys(revisions)), func(name string) bool {
		item := items[name]
		return item.revision == revisions[name] && (item.Failure == nil || time.Since(item.triedAt) < retryPeriod)
	})
	entries, loadErr := c.shelf.loadAll(ctx, revisions, due)
	for i, name := range due {
		if entries[i] != nil { // or else it could not be read, or has just been replaced
			items[name] = c.run(context.WithoutCancel(ctx), name, Item[T]{Entry: *entries[i], revision: revisions[name], triedAt: time.Now()})
		}
	}
	return items, errors.Join(err, loadErr)
}

// Items gives the entries of the last Sync.
func (c *Catalog[T]) Items() map[string]Item[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.items)
}

func (c *Catalog[T]) run(ctx context.Context, name string, item Item[T]) Item[T] {
	origin := c.Origin(name)
	definition, err := c.define(ctx, name, item.Entry)
	if err == nil {
		err = c.pipelines.Apply(ctx, origin, []supervisor.Definition{definition})
	}
	if err == nil {
		item.Pipeline = c.pipelines.Pipeline(definition.Settings.Name)
		return item
	}
	// What the entry was before must not run on under its name.
	item.Failure = errors.Join(err, c.pipelines.Apply(ctx, origin, nil))
	c.pipelines.Report(origin, item.Failure)
	c.pipelines.Env().Log.Error("cannot run", "origin", origin, "error", item.Failure)
	return item
}

// Store is Change for several entries, all or none, but runs nothing before the next Sync.
func (c *Catalog[T]) Store(ctx context.Context, names []string, change func(name string, old *T) (*T, error)) error {
	return c.shelf.change(ctx, names, change)
}

// Change stores what change makes of an entry, and gives the item once this replica runs it. Nil
// stands for no entry. change is called again if another replica came between.
func (c *Catalog[T]) Change(ctx context.Context, name string, change func(old *T) (*T, error)) (Item[T], error) {
	if err := c.Store(ctx, []string{name}, func(_ string, old *T) (*T, error) { return change(old) }); err != nil {
		return Item[T]{}, err
	}
	items, err := c.Sync(ctx)
	return items[name], err
}
