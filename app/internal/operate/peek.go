package operate

import (
	"context"
	"slices"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

// Look selects records of a source.
type Look struct {
	Selection
	// From is by default the stored position.
	From  string `json:"from,omitempty"`
	Count int    `json:"count,omitempty"`
}

// Records are what Peek found.
type Records struct {
	Records []Record `json:"records"`
}

// Peek reads records as the source gives them, and moves nothing.
func (o *Operator) Peek(ctx context.Context, look Look) (Records, error) {
	found := Records{[]Record{}}
	count, err := checkCount(look.Count)
	if err != nil {
		return found, err
	}
	p, err := o.findLog(look.Pipeline)
	if err != nil {
		return found, err
	}
	err = o.eachSpan(ctx, p, logStages(p), look, func(s *span) (bool, error) {
		err := s.each(ctx, readBytes, func(r *record.Record) bool {
			found.Records = append(found.Records, viewRecord(r, answerBytes/count))
			return len(found.Records) < count
		})
		return len(found.Records) < count, err
	})
	return found, err
}

// eachSpan visits what is looked at until visit returns false, beginning with partitions that a bad record stops.
func (o *Operator) eachSpan(ctx context.Context, p *supervisor.Pipeline, stages []*pipeline.Pipeline, look Look, visit func(*span) (bool, error)) error {
	stage, partitions, err := listInStages(ctx, stages, look.Partition)
	if err != nil {
		return err
	}
	spanOf := func(part partition) (*span, error) { return waiting(ctx, stage, part) }
	if look.From != "" {
		from, err := parsePlace("from", look.From)
		if err == nil {
			err = from.suits(partitions)
		}
		if err != nil {
			return err
		}
		spanOf = func(part partition) (*span, error) { return part.between(ctx, from, end) }
	} else if len(partitions) > 1 {
		rank := map[string]int{}
		for _, row := range o.PipelineStatus(ctx, p).Partitions {
			if row.BadRecord != nil {
				rank[row.Name] = -1
			}
		}
		slices.SortStableFunc(partitions, func(a, b partition) int { return rank[a.name] - rank[b.name] })
	}
	for _, part := range partitions {
		s, err := spanOf(part)
		if err != nil {
			return err
		}
		if more, err := visit(s); err != nil || !more {
			return err
		}
	}
	return nil
}

// waiting gives what the pipeline has yet to read of a partition.
func waiting(ctx context.Context, stage *pipeline.Pipeline, part partition) (*span, error) {
	from, _, err := stored(ctx, stage, part.lane)
	if err == nil && from == nil {
		from, err = part.lane.Start(ctx)
	}
	if err != nil {
		return nil, err
	}
	offsets, err := part.lane.Offsets(from)
	return &span{partition: part, from: from, start: offsets[part.name], end: part.ends[part.name]}, err
}
