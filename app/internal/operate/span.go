package operate

import (
	"context"
	"maps"
	"slices"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const readBytes = 256 << 10

// span is a stretch of one partition, read apart from the partition's owner. It is a pipeline.Lane.
type span struct {
	partition
	from       record.Position
	start, end int64
	// revise may change each record, or leave it out. It may be nil.
	revise func(context.Context, *record.Record) (keep bool, err error)
	// turns bounds how many spans of a job are read at once.
	turns chan struct{}
}

func (s *span) Name() string { return s.name }

func (s *span) Acquire(ctx context.Context, _ func()) (context.Context, func(), error) {
	select {
	case s.turns <- struct{}{}:
		return ctx, func() { <-s.turns }, nil
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

func (s *span) Start(context.Context) (record.Position, error) { return s.from, nil }

func (s *span) Seek(ctx context.Context, from record.Position, partition string, to pipeline.Target) (record.Position, error) {
	return s.lane.Seek(ctx, from, partition, to)
}

func (s *span) Offsets(position record.Position) (record.Offsets, error) {
	offsets, err := s.lane.Offsets(position)
	return record.Offsets{s.name: offsets[s.name]}, err
}

func (s *span) End(context.Context) (record.Offsets, error) {
	return record.Offsets{s.name: s.end}, nil
}

func (s *span) Open(ctx context.Context, from record.Position) (pipeline.Reader, error) {
	return s.open(ctx, from)
}

func (s *span) open(ctx context.Context, from record.Position) (_ *spanReader, err error) {
	r := &spanReader{span: s}
	if err := r.moveTo(from); err != nil {
		return nil, err
	}
	if divisible, ok := s.lane.(pipeline.Divisible); ok {
		others := slices.DeleteFunc(slices.Collect(maps.Keys(s.ends)), func(name string) bool { return name == s.name })
		r.Reader, err = divisible.OpenWithout(ctx, from, others)
	} else {
		r.Reader, err = s.lane.Open(ctx, from)
	}
	return r, err
}

// each shows the span's records until visit returns false.
func (s *span) each(ctx context.Context, maxBytes int, visit func(*record.Record) bool) error {
	return s.eachBatch(ctx, maxBytes, func(batch record.Batch) (bool, error) {
		defer batch.Release()
		records := batch.Records()
		for i := range records {
			if !visit(&records[i]) {
				return false, nil
			}
		}
		return true, nil
	})
}

// eachBatch hands over the span's batches until take returns false.
func (s *span) eachBatch(ctx context.Context, maxBytes int, take func(record.Batch) (bool, error)) error {
	if s.start >= s.end {
		return nil
	}
	r, err := s.open(ctx, s.from)
	if err != nil {
		return err
	}
	defer r.Close()
	for more := true; more && !r.ended && err == nil; {
		var batch record.Batch
		if batch, err = r.Read(ctx, maxBytes); err == nil {
			more, err = take(batch)
		}
	}
	return err
}

// spanReader hides whether its Reader is an Acknowledger, so that no consumer group hears of it.
type spanReader struct {
	pipeline.Reader
	span  *span
	ended bool
}

func (r *spanReader) moveTo(position record.Position) error {
	offsets, err := r.span.Offsets(position)
	r.ended = offsets[r.span.name] >= r.span.end
	return err
}

func (r *spanReader) Read(ctx context.Context, maxBytes int) (record.Batch, error) {
	if r.ended {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	whole, err := r.Reader.Read(ctx, maxBytes)
	if err != nil {
		return nil, err
	}
	part, err := r.span.cut(ctx, whole)
	if err == nil {
		err = r.moveTo(part.end)
	}
	if err != nil {
		whole.Release()
		return nil, err
	}
	return part, nil
}

// excerpt is some of a batch's records.
type excerpt struct {
	record.Batch
	records []record.Record
	indexes []int
	end     record.Position
}

func (s *span) cut(ctx context.Context, whole record.Batch) (_ *excerpt, err error) {
	records := whole.Records()
	part := &excerpt{whole, make([]record.Record, 0, len(records)), make([]int, 0, len(records)), whole.PositionAfter(len(records))}
	for i := range records {
		// A partition that was added after the lane's were listed is read too.
		if records[i].Origin.Partition != s.name {
			continue
		}
		if records[i].Offset >= s.end {
			// The last record kept may lie well before the end, with markers or filtered ones between.
			part.end, err = s.lane.Seek(ctx, whole.PositionAfter(i), s.name, pipeline.Target{Offset: s.end})
			return part, err
		}
		last := len(part.records)
		part.records, part.indexes = append(part.records, records[i]), append(part.indexes, i)
		if s.revise == nil {
			continue
		}
		if keep, err := s.revise(ctx, &part.records[last]); err != nil {
			return nil, err
		} else if !keep {
			part.records, part.indexes = part.records[:last], part.indexes[:last]
		}
	}
	return part, nil
}

func (e *excerpt) Records() []record.Record { return e.records }

func (e *excerpt) PositionAfter(n int) record.Position {
	if n == len(e.records) {
		return e.end
	}
	return e.Batch.PositionAfter(e.indexes[n])
}
