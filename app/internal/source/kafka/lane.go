package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// lane is a fixed share of the partitions.
type lane struct {
	*Source
	number int
}

var _ pipeline.Divisible = (*lane)(nil)

func (l *lane) Name() string { return l.options.LanePrefix + "lane-" + strconv.Itoa(l.number) }

func (l *lane) Acquire(ctx context.Context, queued func()) (context.Context, func(), error) {
	return l.group.acquire(ctx, l.number, queued)
}

// Committed implements pipeline.Acknowledger.
func (l *lane) Committed(at record.Position) { l.group.mirrorLater(l.number, at) }

func (l *lane) Start(ctx context.Context) (record.Position, error) {
	_, start, err := l.resume(ctx, nil)
	if err != nil {
		return nil, err
	}
	return start.encode(), nil
}

// resume gives a position, which may be empty, with all the partitions that the lane holds now.
func (l *lane) resume(ctx context.Context, from record.Position) (_ *layout, at position, err error) {
	if len(from) > 0 {
		if at, err = decodePosition(from); err != nil {
			return nil, nil, err
		}
	}
	found, err := l.survey(ctx, recent)
	if err == nil {
		at, err = l.complete(ctx, found, at)
	}
	return found, at, err
}

// complete adds the partitions that a position lacks. It keeps those of topics that are gone, so
// that one which comes back is either resumed or found to be recreated.
func (l *lane) complete(ctx context.Context, found *layout, from position) (position, error) {
	added, err := l.beginnings(ctx, found.charter, slices.DeleteFunc(slices.Clone(found.shares[l.number]), func(p partition) bool {
		_, has := from.find(p.place)
		return has
	}))
	all := slices.DeleteFunc(slices.Concat(from, added), func(e entry) bool {
		t, exists := found.topics[e.topic]
		return exists && t.id.contradicts(e.id) && int(e.index) >= len(t.partitions)
	})
	all.sort()
	return all, err
}

func (l *lane) Seek(ctx context.Context, from record.Position, name string, to pipeline.Target) (record.Position, error) {
	found, at, err := l.resume(ctx, from)
	if err != nil {
		return nil, err
	}
	share := found.shares[l.number]
	i := slices.IndexFunc(share, func(p partition) bool { return p.String() == name })
	if i < 0 {
		return nil, fmt.Errorf("%s: %w", name, pipeline.ErrNoPartition)
	}
	moved := share[i]
	if to.Time.IsZero() {
		err = l.checkOffset(ctx, moved, to.Offset)
	} else {
		var offsets map[place]int64
		offsets, err = l.offsetsAt(ctx, []partition{moved}, to.Time)
		to.Offset = offsets[moved.place]
	}
	if err != nil {
		return nil, err
	}
	return at.with(moved, to.Offset).encode(), nil
}

func (l *lane) Open(ctx context.Context, from record.Position) (pipeline.Reader, error) {
	return l.OpenWithout(ctx, from, nil)
}

func (l *lane) OpenWithout(ctx context.Context, from record.Position, partitions []string) (pipeline.Reader, error) {
	found, at, err := l.resume(ctx, from)
	if err != nil {
		return nil, err
	}
	return openReader(l, found, at, partitions)
}

func (l *lane) Offsets(encoded record.Position) (record.Offsets, error) {
	at, err := decodePosition(encoded)
	found, offsets := l.layout.Load(), record.Offsets{}
	for _, e := range at {
		if _, read := found.topics[e.topic]; read {
			offsets[e.String()] = e.offset
		}
	}
	return offsets, err
}

func (l *lane) End(ctx context.Context) (record.Offsets, error) {
	found, err := l.survey(ctx, recent)
	if err != nil {
		return nil, err
	}
	ends, err := l.listOffsets(ctx, found.shares[l.number], stableEnd)
	if err != nil {
		return nil, err
	}
	offsets := record.Offsets{}
	for at, end := range ends {
		offsets[at.String()] = end
	}
	return offsets, nil
}
