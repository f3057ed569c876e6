package operate

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// partition is one log of a lane.
type partition struct {
	lane pipeline.Lane
	name string
	// ends are those of the whole lane.
	ends record.Offsets
}

// listPartitions gives those of a source by name, or the one that is wanted.
func listPartitions(ctx context.Context, source pipeline.Source, wanted string) ([]partition, error) {
	lanes, err := source.Lanes(ctx)
	if err != nil {
		return nil, err
	}
	var (
		mu    sync.Mutex
		all   []partition
		names []string
		group errgroup.Group
	)
	group.SetLimit(questionsAtOnce)
	for _, lane := range lanes {
		group.Go(func() (err error) {
			ends := record.Offsets{lane.Name(): 0}
			if _, divisible := lane.(pipeline.Divisible); divisible || wanted == "" || wanted == lane.Name() {
				ends, err = lane.End(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			for name := range ends {
				if names = append(names, name); wanted == "" || wanted == name {
					all = append(all, partition{lane, name, ends})
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if wanted != "" && len(all) == 0 {
		return nil, missing("partition", wanted, names)
	}
	slices.SortFunc(all, func(a, b partition) int { return compareNames(a.name, b.name) })
	return all, nil
}

// listInStages is listPartitions of the first stage, or of the later one that has the wanted partition.
func listInStages(ctx context.Context, stages []*pipeline.Pipeline, wanted string) (*pipeline.Pipeline, []partition, error) {
	partitions, err := listPartitions(ctx, stages[0].Source, wanted)
	if errors.Is(err, ErrNotFound) && len(stages) > 1 {
		return listInStages(ctx, stages[1:], wanted)
	}
	return stages[0], partitions, err
}

// stored gives nil offsets for a lane that has never run.
func stored(ctx context.Context, stage *pipeline.Pipeline, lane pipeline.Lane) (record.Position, record.Offsets, error) {
	position, err := stage.Store.Position(ctx, stage.Scope(lane))
	if err != nil || len(position) == 0 {
		return nil, nil, err
	}
	offsets, err := lane.Offsets(position)
	return position, offsets, err
}

// place is where in a partition a user points.
type place struct {
	// word is first or end, and otherwise the Target holds.
	word string
	pipeline.Target
}

var first, end = place{word: "first"}, place{word: "end"}

func parsePlace(setting, text string) (place, error) {
	text = strings.TrimSpace(text)
	if word := strings.ToLower(text); word == first.word || word == end.word {
		return place{word: word}, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return place{Target: pipeline.Target{Offset: int64(offset)}}, nil
	}
	// RFC 3339 allows lower case, and a space for the T.
	if at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil && at.Unix() >= 0 {
		return place{Target: pipeline.Target{Time: at}}, nil
	}
	return place{}, refuse(ErrInvalid, "%s is %.80q; give an offset, first, end, or a time since 1970 with its zone, as in 2026-05-01T13:00:00Z", setting, text)
}

func (p place) isOffset() bool { return p.word == "" && p.Time.IsZero() }

// String is the same for all spellings of a place.
func (p place) String() string {
	switch {
	case p.word != "":
		return p.word
	case p.isOffset():
		return strconv.FormatInt(p.Offset, 10)
	}
	return strconv.FormatInt(p.Time.UnixMilli(), 10) + "ms"
}

// suits refuses one offset for several partitions.
func (p place) suits(partitions []partition) error {
	if p.isOffset() && len(partitions) > 1 {
		return refuse(ErrInvalid, "an offset belongs to one partition, and there are %d; name one with --partition, such as %q, or give a time", len(partitions), partitions[0].name)
	}
	return nil
}

// locate gives a position at a place, and its offset.
func (p partition) locate(ctx context.Context, at place) (record.Position, int64, error) {
	if at == end {
		at.Offset = p.ends[p.name]
	}
	position, err := p.lane.Seek(ctx, nil, p.name, at.Target)
	if outside, ok := errors.AsType[*pipeline.RangeError](err); ok {
		if at != first {
			return nil, 0, refuse(ErrInvalid, "%v", outside)
		}
		position, err = p.lane.Seek(ctx, nil, p.name, pipeline.Target{Offset: outside.First})
	}
	if err != nil {
		return nil, 0, err
	}
	offsets, err := p.lane.Offsets(position)
	return position, offsets[p.name], err
}

// between gives the span from one place up to another.
func (p partition) between(ctx context.Context, from, to place) (_ *span, err error) {
	s := &span{partition: p, end: p.ends[p.name]}
	if s.from, s.start, err = p.locate(ctx, from); err != nil || to == end {
		return s, err
	}
	_, last, err := p.locate(ctx, to)
	s.end = min(s.end, last)
	return s, err
}
