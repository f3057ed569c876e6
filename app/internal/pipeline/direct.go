package pipeline

import (
	"context"
	"errors"
	"time"

	"sluice/app/internal/record"
)

const maxBacklogGap = 50 * time.Millisecond

// direct is the intake of a Sink: one batch at a time, in order.
type direct struct {
	*session
	sink   Sink
	batch  record.Batch
	taken  int   // how many of its records are in effects
	newest int64 // the Time of the last of them
}

func (d *direct) wake() <-chan struct{} { return nil }
func (d *direct) wantsBatch() bool      { return d.batch == nil }
func (d *direct) accept(next read)      { d.batch, d.taken = next.batch, 0 }
func (d *direct) seal(*Effects)         {}
func (d *direct) settled(error) bool    { return true }
func (d *direct) waitsOn() Wait         { return OnSource }

// pace spares the broker while a backlog is read too slowly to fill commits, as one of tiny chunks is.
// It adds a hundredth to the age of records that are late already, unless their senders wait.
func (d *direct) pace() time.Duration {
	if d.refuser != nil || d.newest <= 0 {
		return 0
	}
	return min(time.Since(time.UnixMilli(d.newest))/100, maxBacklogGap)
}

func (d *direct) fill(ctx context.Context, effects *Effects) (full bool, err error) {
	if d.batch == nil {
		return false, nil
	}
	d.progress.waitOn(OnSink)
	records := d.batch.Records()
	before := d.taken
	for d.taken < len(records) && err == nil {
		var n int
		n, err = d.write(ctx, records[d.taken:], effects)
		d.taken += n
	}
	if d.taken > before || err == nil {
		effects.Position = d.batch.PositionAfter(d.taken)
	}
	if d.taken > 0 {
		d.newest = records[d.taken-1].Time
	}
	if errors.Is(err, ErrFull) {
		return true, nil
	}
	d.close()
	return false, err
}

// write takes the good records at the start of records, or else one bad one.
func (d *direct) write(ctx context.Context, records []record.Record, effects *Effects) (int, error) {
	good := 0
	for good < len(records) && records[good].Fault == nil {
		good++
	}
	if good == 0 {
		if err := d.putAside(ctx, &records[0], effects); err != nil {
			return 0, err
		}
		return 1, nil
	}
	n, err := d.sink.Write(ctx, records[:good], effects)
	d.took(records[:n], effects)
	if bad, ok := errors.AsType[*BadRecordError](err); ok {
		records[n].Fault, err = bad.Cause, nil
	}
	return n, err
}

func (d *direct) close() {
	if d.batch != nil {
		d.batch.Release()
		d.batch = nil
	}
}
