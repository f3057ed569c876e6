package operate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
	"sluice/components/wait"
)

const (
	// newsTime is how long a pause or a stop takes to reach every replica.
	newsTime = 1200 * time.Millisecond
	// drainTime adds a replica's last commit, and its report of that. One that is silent for longer is shut out.
	drainTime = 8 * time.Second
)

// Handover asks for a pipeline's positions to be taken from another program, or given to one.
type Handover struct {
	Pipeline string `json:"pipeline"`
	// Group is the other program's consumer group, for a Kafka source.
	Group string `json:"group,omitempty"`
	// Theirs are its next offsets, for any other source.
	Theirs record.Offsets `json:"theirs,omitempty"`
	// Rewind lets the side that takes over move back, and so deliver records again.
	Rewind bool `json:"rewind,omitempty"`
	DryRun bool `json:"dryRun,omitempty"`
}

// Handed lists each partition of the pipeline. Previous is where the side that takes over stood.
// One without a Position has none on the side that gives, and stays as it is.
type Handed struct {
	Offsets
	DryRun bool `json:"dryRun"`
}

// sides are the two programs at rest.
type sides struct {
	p          *supervisor.Pipeline
	partitions []partition
	ours       record.Offsets
	theirs     record.Offsets
	group      *consumerGroup // nil unless the source is Kafka
}

// ImportOffsets stores the other program's positions. It changes nothing unless the source holds them all.
func (o *Operator) ImportOffsets(ctx context.Context, h Handover) (Handed, error) {
	return o.handOver(ctx, h, func(s *sides) (Handed, error) {
		handed, err := s.plan(h, s.theirs, s.ours, "the other side")
		for i, row := range handed.Partitions {
			if err == nil && row.Position != nil {
				_, _, err = s.partitions[i].locate(ctx, place{Target: pipeline.Target{Offset: *row.Position}})
			}
		}
		if err != nil || h.DryRun {
			return handed, err
		}
		defer o.surveyOf(s.p).outdate()
		for _, row := range handed.Partitions {
			if row.Position == nil || row.Previous != nil && *row.Previous == *row.Position {
				continue
			}
			if err := s.p.Stages[0].Seek(ctx, row.Name, pipeline.Target{Offset: *row.Position}); err != nil {
				return handed, fmt.Errorf("%s: %w; some partitions may have moved, so import again before you resume", row.Name, err)
			}
			s.p.Env.Log.Warn("an operator imported an offset", "partition", row.Name, "offset", *row.Position)
		}
		return handed, s.p.Restart(ctx)
	})
}

// ExportOffsets gives the final positions, and commits them to the group if there is one.
func (o *Operator) ExportOffsets(ctx context.Context, h Handover) (Handed, error) {
	return o.handOver(ctx, h, func(s *sides) (Handed, error) {
		handed, err := s.plan(h, s.ours, s.theirs, "pipeline "+h.Pipeline)
		if err != nil || h.DryRun || s.group == nil {
			return handed, err
		}
		return handed, s.group.commit(ctx, handed.Partitions)
	})
}

func (o *Operator) handOver(ctx context.Context, h Handover, do func(*sides) (Handed, error)) (Handed, error) {
	p, err := o.findAtRest(ctx, h.Pipeline)
	switch {
	case err != nil:
		return Handed{}, err
	case p.Settings.Source.Kafka == nil && h.Group != "":
		return Handed{}, refuse(ErrInvalid, "pipeline %s reads no Kafka topic, so no consumer group has its positions; name a source connector with --connect", h.Pipeline)
	case p.Settings.Source.Kafka != nil && (h.Group == "" || h.Theirs != nil):
		return Handed{}, refuse(ErrInvalid, "pipeline %s reads Kafka; name a consumer group with --group, or a sink connector with --connect", h.Pipeline)
	}
	s := &sides{p: p, theirs: h.Theirs}
	if s.partitions, err = listPartitions(ctx, p.Stages[0].Source, ""); err != nil {
		return Handed{}, err
	}
	if s.ours, err = o.finalOffsets(ctx, s, h.DryRun); err != nil {
		return Handed{}, err
	}
	if h.Group != "" {
		if s.group, err = openGroup(ctx, p, h.Group); err != nil {
			return Handed{}, err
		}
		defer s.group.admin.Close()
		if s.theirs, err = s.group.offsets(ctx); err != nil {
			return Handed{}, err
		}
	}
	return do(s)
}

func (o *Operator) findAtRest(ctx context.Context, name string) (*supervisor.Pipeline, error) {
	p, err := o.find(name)
	if err != nil {
		return nil, err
	}
	if !p.Settings.Source.KeepsLog() {
		return nil, noLog(p)
	}
	controls, err := p.Controls(ctx)
	if err == nil && !controls.Paused && !p.Dormant() {
		err = refuse(ErrConflict, `pipeline %s is running, so its positions still move; run "sluice pause %[1]s" first`, name)
	}
	return p, err
}

// finalOffsets waits for every replica's last commit. Then, unless it only looks, it claims each
// lane, so that no commit that is still under way can land.
func (o *Operator) finalOffsets(ctx context.Context, s *sides, onlyLook bool) (record.Offsets, error) {
	began := time.Now()
	for pause := newsTime; ; pause = newsTime / 4 {
		if err := wait.For(ctx, pause); err != nil {
			return nil, err
		}
		if !o.runsAnywhere(ctx, s.p) || time.Since(began) > drainTime {
			break
		}
	}
	stage, all, seen := s.p.Stages[0], record.Offsets{}, map[string]bool{}
	for _, one := range s.partitions {
		if seen[one.lane.Name()] {
			continue
		}
		seen[one.lane.Name()] = true
		position, offsets, err := stored(ctx, stage, one.lane)
		if err == nil && !onlyLook {
			var final record.Position
			if _, final, err = stage.Store.Claim(ctx, stage.Scope(one.lane)); err == nil && position != nil && !slices.Equal(final, position) {
				err = refuse(ErrConflict, "a replica still commits %s; try again in a moment", one.name)
			}
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(all, offsets)
	}
	now, err := o.findAtRest(ctx, s.p.Settings.Name)
	if err == nil && now != s.p {
		err = refuse(ErrConflict, "pipeline %s was changed meanwhile; try again", s.p.Settings.Name)
	}
	return all, err
}

func (o *Operator) runsAnywhere(ctx context.Context, p *supervisor.Pipeline) bool {
	o.settledStatus(ctx, p)
	others := o.surveyOf(p).findings(new(round)).others
	return slices.ContainsFunc(p.Status().Lanes, func(lane pipeline.LaneStatus) bool { return lane.Rest.State == pipeline.Running }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(others)), func(lane laneReport) bool {
			return lane.Owner != p.Env.Replica && lane.State == pipeline.Running
		})
}

// plan moves the taker to where the giver stands.
func (s *sides) plan(h Handover, giver, taker record.Offsets, giverName string) (Handed, error) {
	handed, found := Handed{Offsets{Pipeline: h.Pipeline}, h.DryRun}, false
	for _, p := range s.partitions {
		row := Offset{p.name, offsetIn(giver, p.name), offsetIn(taker, p.name), offsetIn(p.ends, p.name)}
		if row.Position != nil && row.Previous != nil && *row.Previous > *row.Position && !h.Rewind {
			return Handed{}, refuse(ErrConflict, "%s would move back from %d to %d, and deliver those records again; if that is meant, add --rewind", p.name, *row.Previous, *row.Position)
		}
		handed.Partitions, found = append(handed.Partitions, row), found || row.Position != nil
	}
	if !found {
		return Handed{}, refuse(ErrConflict, "%s has no offset for any of these partitions, so there is nothing to hand over; check the names", giverName)
	}
	return handed, nil
}
