package operate

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// Redrive puts each dead letter through the pipeline's present transforms and sink, once. One that
// is still bad becomes a new letter, which waits for the next redrive.
func (o *Operator) Redrive(ctx context.Context, name string, report func(Progress) error) error {
	ctx, done := o.begin(ctx)
	defer done()
	p, err := o.find(name)
	if err != nil {
		return err
	}
	spans, closeTopics, err := openLetterTopics(ctx, p)
	if err != nil {
		return err
	}
	defer closeTopics()
	a, err := o.rebuild(ctx, p, withoutRedelivery(*p.Settings))
	if err != nil {
		return err
	}
	defer a.Close()
	stage := a.Stages[0]
	siblings, err := countSiblings(ctx, a)
	if err != nil {
		return err
	}
	for _, s := range spans {
		r := &restorer{settings: p.Settings, source: stage.Source, siblings: siblings, origins: map[record.Origin]*record.Origin{}}
		s.revise = r.restore
	}
	// Letters that retention has removed cannot be waited for.
	stage.ContinueAtGap = true
	addBypass(stage)
	j := newJob(stage, redrivePurpose, spans)
	j.lane = func(s *span) pipeline.Lane { return letterLane{s} }
	return j.run(ctx, report)
}

// countSiblings gives the partition count of each topic of a Kafka source, which a copy of it needs.
func countSiblings(ctx context.Context, a *assemble.Assembly) (map[string]int32, error) {
	if a.Settings.Source.Kafka == nil {
		return nil, nil
	}
	partitions, err := listPartitions(ctx, a.Stages[0].Source, "")
	counts := map[string]int32{}
	for _, p := range partitions {
		topic, _, _ := config.SplitPartition(p.name)
		counts[topic]++
	}
	return counts, err
}

// restorer turns the letters of one partition back into records.
type restorer struct {
	settings *config.Pipeline
	source   pipeline.Source
	siblings map[string]int32
	origins  map[record.Origin]*record.Origin
}

func (r *restorer) restore(ctx context.Context, rec *record.Record) (bool, error) {
	l, ok := openLetter(rec, r.settings)
	if !ok {
		return false, nil
	}
	origin := *l.original.Origin
	origin.Name = cmp.Or(origin.Name, origin.Partition)
	if r.settings.Source.Kafka != nil {
		origin.Siblings = max(r.siblings[origin.Name], origin.Index+1)
	}
	if r.origins[origin] == nil {
		r.origins[origin] = &origin
	}
	*rec = l.original
	rec.Origin = r.origins[origin]
	if l.isWhole() {
		if isPastTransforms(r.settings, rec.Origin) {
			rec.Fault = errPastTransforms
		}
		return true, nil
	}
	found, err := r.refetch(ctx, rec)
	if err == nil && !found {
		rec.Fault = incomplete{l.marks(), strings.TrimPrefix(l.about[errorHeader], notWhole)}
	}
	return true, err
}

// refetch replaces rec with the source's own, if the source still holds it.
func (r *restorer) refetch(ctx context.Context, rec *record.Record) (found bool, err error) {
	if !r.settings.Source.KeepsLog() || rec.Origin.Partition == "" {
		return false, nil
	}
	at := place{Target: pipeline.Target{Offset: rec.Offset}}
	spans, err := spansBetween(ctx, r.source, rec.Origin.Partition, at, end)
	if errors.Is(err, ErrInvalid) || errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	spans[0].end = min(spans[0].end, rec.Offset+1)
	err = spans[0].each(ctx, 1, func(held *record.Record) bool {
		// A recreated log has other records at the same offsets.
		same := string(held.Stamp) == string(rec.Stamp) || len(rec.Stamp) == 0 && held.Time == rec.Time
		if found = same && held.Offset == rec.Offset; found {
			*rec = cloneRecord(held)
		}
		return false
	})
	return found, err
}

const notWhole = "the letter is not the whole record, and the source does not hold it; it was put aside because: "

// incomplete is a record.Annotated, so that the new letter is marked like the old one.
type incomplete struct {
	marks []record.Header
	cause string
}

func (e incomplete) Headers() []record.Header { return e.marks }

func (e incomplete) Error() string {
	return notWhole + e.cause
}
