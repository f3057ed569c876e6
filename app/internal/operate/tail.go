package operate

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

// What a tail may cost a lane's loop: copies of so many records a second, each cut to a size.
const (
	tailRate  = 500
	tailBytes = 8 << 10
	tailTick  = time.Second
)

// TailEvent holds one of its fields.
type TailEvent struct {
	Record *Record `json:"record,omitempty"`
	// Dropped is how many records were left out since the last such event.
	Dropped int64 `json:"dropped,omitempty"`
	// Notice says which partitions this replica owns.
	Notice string `json:"notice,omitempty"`
}

// tap is the pipeline.Observer of a tail.
type tap struct {
	what    Selection
	records chan Record
	allowed *rate.Limiter
	dropped atomic.Int64
}

func newTap(what Selection) *tap {
	return &tap{what: what, records: make(chan Record, tailRate), allowed: rate.NewLimiter(tailRate, tailRate)}
}

func (*tap) Committed(string, *pipeline.Commit) {}

func (t *tap) Took(_ string, records []record.Record) {
	var dropped int64
	for i := range records {
		r := &records[i]
		if !t.what.takes(r.Origin.Partition) {
			continue
		}
		if dropped > 0 || len(t.records) == cap(t.records) || !t.allowed.Allow() {
			dropped++
			continue
		}
		select {
		case t.records <- viewRecord(r, tailBytes):
		default:
			dropped++
		}
	}
	t.dropped.Add(dropped)
}

// Tail sends the records that the sink takes in this replica, until ctx ends or send fails.
func (o *Operator) Tail(ctx context.Context, what Selection, send func(TailEvent) error) error {
	ctx, done := o.begin(ctx)
	defer done()
	t := newTap(what)
	for ctx.Err() == nil {
		// An edit replaces the pipeline.
		p, err := o.find(what.Pipeline)
		if err == nil {
			err = o.follow(ctx, p, t, send)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (o *Operator) follow(ctx context.Context, p *supervisor.Pipeline, t *tap, send func(TailEvent) error) error {
	defer p.Stages[0].Observe(t)()
	rows, err := selectRows(o.PipelineStatus(ctx, p), t.what)
	if err != nil {
		return err
	}
	notice := ownership(rows, p.Env.Replica)
	err = send(TailEvent{Notice: notice})
	ticks := time.NewTicker(tailTick)
	defer ticks.Stop()
	for err == nil && o.pipelines.Pipeline(t.what.Pipeline) == p {
		select {
		case <-ctx.Done():
			return nil
		case r := <-t.records:
			err = send(TailEvent{Record: &r})
		case <-ticks.C:
			rows, _ = selectRows(o.knownStatus(p), t.what)
			if now := ownership(rows, p.Env.Replica); now != notice {
				notice, err = now, send(TailEvent{Notice: now})
			} else if dropped := t.dropped.Swap(0); dropped > 0 {
				err = send(TailEvent{Dropped: dropped})
			}
		}
	}
	return err
}

// knownStatus does not wait for the brokers.
func (o *Operator) knownStatus(p *supervisor.Pipeline) Pipeline {
	ctx, cancel := context.WithCancel(o.life)
	cancel()
	return o.PipelineStatus(ctx, p)
}

func ownership(rows []Partition, replica string) string {
	const mostNamed = 8
	owned := 0
	var others []string
	for _, row := range rows {
		if row.Owner == replica {
			owned++
		} else if row.Owner != "" && len(others) < mostNamed {
			others = append(others, row.Name+" is at "+row.Owner)
		}
	}
	notice := fmt.Sprintf("this replica owns %d of %d partitions", owned, len(rows))
	if owned == 0 {
		notice = "this replica owns no partition, so it has no records to show"
	}
	if len(others) > 0 {
		notice += "; tail the others with --server: " + strings.Join(others, ", ")
	}
	return notice
}
