package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/app/internal/pipeline"
	"sluice/components/wait"
)

const (
	controlsKey     = "{sluice}controls"
	controlsVersion = 1
	controlsPoll    = time.Second
)

// desks has one desk for each state store in use, so that many pipelines cost one poll.
type desks struct {
	mu      sync.Mutex
	byStore map[pipeline.Documents]*desk
}

// desk follows the controls of all pipelines in one state store.
type desk struct {
	documents pipeline.Documents
	users     int // guarded by desks.mu
	stop      func()
	// reading keeps an older read from overwriting a newer one.
	reading *semaphore.Weighted

	mu      sync.Mutex
	stored  map[string]pipeline.Controls // nil until first read
	current map[string]lease
}

// lease ends when a pipeline's controls change.
type lease struct {
	context.Context
	end func()
}

type storedControls struct {
	Version   int                          `json:"version"`
	Pipelines map[string]pipeline.Controls `json:"pipelines"`
}

func (all *desks) join(ctx context.Context, documents pipeline.Documents) (_ *desk, leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	d := all.byStore[documents]
	if d == nil {
		d = &desk{documents: documents, reading: semaphore.NewWeighted(1), current: map[string]lease{}}
		ctx, d.stop = context.WithCancel(ctx)
		go d.follow(ctx)
		if all.byStore == nil {
			all.byStore = map[pipeline.Documents]*desk{}
		}
		all.byStore[documents] = d
	}
	d.users++
	return d, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if d.users--; d.users == 0 {
			d.stop()
			delete(all.byStore, documents)
		}
	}
}

func (d *desk) follow(ctx context.Context) {
	for wait.For(ctx, controlsPoll) == nil {
		// While the store is down the last controls hold, and the lanes report the outage.
		_ = d.read(ctx, true)
	}
}

func (d *desk) read(ctx context.Context, again bool) error {
	isDone := func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.stored != nil && !again
	}
	if isDone() {
		return nil
	}
	if err := d.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.reading.Release(1)
	if isDone() {
		return nil
	}
	value, err := d.documents.Load(ctx, controlsKey)
	if err != nil {
		return err
	}
	stored, err := decodeControls(value)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, current := range d.current {
		if !reflect.DeepEqual(d.stored[name], stored.Pipelines[name]) {
			current.end()
			delete(d.current, name)
		}
	}
	d.stored = stored.Pipelines
	return nil
}

func decodeControls(value []byte) (storedControls, error) {
	stored := storedControls{Version: controlsVersion, Pipelines: map[string]pipeline.Controls{}}
	if value != nil && (json.Unmarshal(value, &stored) != nil || stored.Version != controlsVersion || stored.Pipelines == nil) {
		return stored, pipeline.Stop(fmt.Errorf("the state key %s is not of version %d; run the sluice that wrote it, or delete the key", controlsKey, controlsVersion))
	}
	return stored, nil
}

func (d *desk) controls(ctx context.Context, name string) (pipeline.Controls, context.Context, error) {
	if err := d.read(ctx, false); err != nil {
		return pipeline.Controls{}, nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	current, ok := d.current[name]
	if !ok {
		current.Context, current.end = context.WithCancel(context.Background())
		d.current[name] = current
	}
	return d.stored[name], current, nil
}

func (d *desk) isPaused(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stored[name].Paused
}

func (d *desk) update(ctx context.Context, name string, change func(*pipeline.Controls)) error {
	if err := d.documents.Update(ctx, controlsKey, func(old []byte) ([]byte, error) {
		stored, err := decodeControls(old)
		if err != nil {
			return nil, err
		}
		controls := stored.Pipelines[name]
		change(&controls)
		if stored.Pipelines[name] = controls; reflect.ValueOf(controls).IsZero() {
			delete(stored.Pipelines, name)
		}
		return json.Marshal(stored)
	}); err != nil {
		return err
	}
	return d.read(ctx, true)
}

// Control is Pipeline.Control for one that cannot be built yet, and whose state store has these documents.
func (s *Supervisor) Control(ctx context.Context, documents pipeline.Documents, name string, change func(*pipeline.Controls)) error {
	d, leave := s.desks.join(s.life, documents)
	defer leave()
	return d.update(ctx, name, change)
}
