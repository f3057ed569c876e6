package pipeline

import (
	"slices"
	"time"

	"sluice/app/internal/record"
)

// Observer watches a pipeline. Each lane's loop calls it, so it must not wait or keep its arguments.
type Observer interface {
	// Took shows records that the sink has taken. After a failure they may come again.
	Took(lane string, records []record.Record)
	Committed(lane string, commit *Commit)
}

// Commit describes a transaction that has landed.
type Commit struct {
	Tally
	Topics []string
	// Took is the time that its last call took.
	Took time.Duration
	// Behind is how many records the sink has taken since the last of these.
	Behind int64
}

// Tally counts what has been committed. Bytes are those of the records' values as the sink got them.
type Tally struct {
	Records    int64 `json:"records"`
	Bytes      int64 `json:"bytes"`
	BadRecords int64 `json:"badRecords"`
}

func (t *Tally) add(other Tally) {
	t.Records += other.Records
	t.Bytes += other.Bytes
	t.BadRecords += other.BadRecords
}

// Observe adds an observer, which must be comparable, until stop is called.
func (p *Pipeline) Observe(o Observer) (stop func()) {
	change := func(edit func([]Observer) []Observer) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.observers.Store(new(edit(slices.Clone(p.observing()))))
	}
	change(func(all []Observer) []Observer { return append(all, o) })
	return func() {
		change(func(all []Observer) []Observer {
			return slices.DeleteFunc(all, func(other Observer) bool { return other == o })
		})
	}
}

func (p *Pipeline) observing() []Observer {
	if all := p.observers.Load(); all != nil {
		return *all
	}
	return nil
}

// took counts and shows records that the sink has taken.
func (l *lane) took(records []record.Record, effects *Effects) {
	effects.tally.Records += int64(len(records))
	for i := range records {
		effects.tally.Bytes += int64(len(records[i].Value))
	}
	for _, o := range l.pipeline.observing() {
		o.Took(l.source.Name(), records)
	}
}
