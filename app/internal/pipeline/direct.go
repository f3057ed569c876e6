package pipeline

import (
	"context"
	"errors"
	"time"

	"sluice/app/internal/record"
)

// direct is the intake of a Sink: one batch at a time, in order.
type direct struct {
	*session
	sink  Sink
	batch record.Batch
	taken int // how many of its records are in effects
}

func (d *direct) wake() <-chan struct{} { return nil }
func (d *direct) wantsBatch() bool      { return d.batch == nil }
func (d *direct) accept(next read)      { d.batch, d.taken = next.batch, 0 }
func (d *direct) seal(*Effects)         {}
func (d *direct) settled(error) bool    { return true }
func (d *direct) pace() time.Duration   { return 0 }
func (d *direct) waitsOn() Wait         { return OnSource }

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
