package effect

import (
	"container/heap"
	"context"
	"hash/maphash"

	"sluice/app/internal/pipeline"
)

// generationBytes is half of what a lane keeps of its entries' values.
const generationBytes = 2 << 20

// store is a lane's entries as its effects have left them, committed or not. It remembers which exist
// and when each is due, but only recent values: the state store holds them all anyway.
type store struct {
	state pipeline.State
	seed  maphash.Seed
	index map[string]indexed
	queue dueQueue

	young, old map[string][]byte
	youngBytes int
	// oldIsStored says that all of old has been committed, and so may be dropped.
	oldIsStored bool
}

type indexed struct {
	sum uint64
	// queued is the time under which the key is in the queue, or zero. The queue's other items for it are void.
	queued int64
}

func loadStore(ctx context.Context, state pipeline.State) (*store, error) {
	s := &store{state: state, seed: maphash.MakeSeed(), index: map[string]indexed{}, young: map[string][]byte{}, oldIsStored: true}
	for _, prefix := range []string{SagaPrefix, timerPrefix, laterPrefix} {
		if err := state.Scan(ctx, prefix, func(key string, value []byte) error {
			due, err := dueOf(key, value)
			s.note(key, value, due)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// get gives nil for an absent key.
func (s *store) get(ctx context.Context, key string) (*Entry, error) {
	known, exists := s.index[key]
	if !exists {
		return nil, nil
	}
	value := s.young[key]
	if value == nil {
		value = s.old[key]
	}
	if value == nil {
		var err error
		if value, err = s.fetch(ctx, key, known.sum); err != nil || value == nil {
			return nil, err
		}
		s.remember(key, value)
	}
	return DecodeEntry(key, value)
}

// fetch spares the brokers a question if what the state store has at hand is what was last written.
func (s *store) fetch(ctx context.Context, key string, sum uint64) ([]byte, error) {
	if quick, ok := s.state.(pipeline.Glancer); ok {
		if value, err := quick.Glance(ctx, key); err != nil || maphash.Bytes(s.seed, value) == sum {
			return value, err
		}
	}
	return s.state.Get(ctx, key)
}

// put deletes the key if value is nil.
func (s *store) put(key string, value []byte, due int64) {
	if value == nil {
		delete(s.index, key)
		delete(s.young, key)
	} else {
		s.note(key, value, due)
		s.remember(key, value)
	}
	// Cancelled timers would otherwise stay until they were due.
	if len(s.queue) > 2*len(s.index)+1024 {
		s.queue = s.queue[:0]
		for key, known := range s.index {
			if known.queued != 0 {
				s.queue = append(s.queue, dueKey{known.queued, key})
			}
		}
		heap.Init(&s.queue)
	}
}

func (s *store) note(key string, value []byte, due int64) {
	s.set(key, indexed{maphash.Bytes(s.seed, value), due})
}

func (s *store) set(key string, to indexed) {
	if to.queued != 0 && to.queued != s.index[key].queued {
		heap.Push(&s.queue, dueKey{to.queued, key})
	}
	s.index[key] = to
}

func (s *store) remember(key string, value []byte) {
	const overhead = 64
	s.young[key], s.youngBytes = value, s.youngBytes+len(key)+len(value)+overhead
}

// age must be given effects that are no older than any that a put went with.
func (s *store) age(effects *pipeline.Effects) {
	if s.youngBytes > generationBytes && s.oldIsStored {
		s.old, s.young, s.youngBytes, s.oldIsStored = s.young, map[string][]byte{}, 0, false
		effects.AfterCommit(func() { s.oldIsStored = true })
	}
}

// first gives the key that is due soonest.
func (s *store) first() (_ dueKey, ok bool) {
	for len(s.queue) > 0 {
		if first := s.queue[0]; s.index[first.key].queued == first.due {
			return first, true
		}
		heap.Pop(&s.queue)
	}
	return dueKey{}, false
}

func (s *store) requeue(key string, due int64) { s.set(key, indexed{s.index[key].sum, due}) }

// dequeue keeps a key from being due again before it is put.
func (s *store) dequeue(key string) { s.requeue(key, 0) }

type dueKey struct {
	due int64
	key string
}

type dueQueue []dueKey

func (q dueQueue) Len() int           { return len(q) }
func (q dueQueue) Less(i, j int) bool { return q[i].due < q[j].due }
func (q dueQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *dueQueue) Push(item any)     { *q = append(*q, item.(dueKey)) }

func (q *dueQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
