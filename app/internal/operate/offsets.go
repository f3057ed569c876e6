package operate

import (
	"context"
	"fmt"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// Offsets are the stored positions of a pipeline.
type Offsets struct {
	Pipeline   string   `json:"pipeline"`
	Partitions []Offset `json:"partitions"`
}

// Offset is the next one that a partition will read. A nil number is not known.
type Offset struct {
	Name     string `json:"name"`
	Position *int64 `json:"position,omitempty"`
	// Previous is the position before a move.
	Previous *int64 `json:"previous,omitempty"`
	End      *int64 `json:"end,omitempty"`
}

// Move asks for a partition's position to be set.
type Move struct {
	Selection
	To string `json:"to"`
}

// Offsets reads the state store, and works while the source is down.
func (o *Operator) Offsets(ctx context.Context, what Selection) (Offsets, error) {
	p, err := o.findLog(what.Pipeline)
	if err != nil {
		return Offsets{}, err
	}
	status := o.settledStatus(ctx, p)
	rows, err := selectRows(status, what)
	if err != nil {
		return Offsets{}, err
	}
	if len(rows) == 0 && len(status.Unknown) > 0 {
		return Offsets{}, fmt.Errorf("could not learn %s", status.Unknown[0])
	}
	s := o.surveyOf(p)
	lanes, byLane := s.findings(new(round)).lanes, map[string]record.Offsets{}
	all := Offsets{what.Pipeline, []Offset{}}
	for _, row := range rows {
		// A running owner's own offsets may be behind a move that was made elsewhere.
		if f, listed := lanes[row.Lane]; listed && byLane[row.Lane] == nil {
			if _, byLane[row.Lane], err = stored(ctx, f.stage, f.lane); err != nil {
				return Offsets{}, err
			}
		}
		all.Partitions = append(all.Partitions, Offset{Name: row.Name, Position: offsetIn(byLane[row.Lane], row.Name), End: row.End})
	}
	return all, nil
}

func offsetIn(offsets record.Offsets, partition string) *int64 {
	if offset, ok := offsets[partition]; ok {
		return &offset
	}
	return nil
}

// SetOffset moves one partition, which may be left out if there is only one.
func (o *Operator) SetOffset(ctx context.Context, move Move) (Offsets, error) {
	p, err := o.findLog(move.Pipeline)
	if err != nil {
		return Offsets{}, err
	}
	to, err := parsePlace("to", move.To)
	if err != nil {
		return Offsets{}, err
	}
	stage, partitions, err := listInStages(ctx, logStages(p), move.Partition)
	if err != nil {
		return Offsets{}, err
	}
	if len(partitions) != 1 {
		return Offsets{}, refuse(ErrInvalid, `pipeline %s has %d partitions; name one with --partition, from "sluice offsets get"`, move.Pipeline, len(partitions))
	}
	moved := partitions[0]
	// A place that is refused must not cost the owner its claim.
	_, offset, err := moved.locate(ctx, to)
	if err != nil {
		return Offsets{}, err
	}
	_, before, err := stored(ctx, stage, moved.lane)
	// A position that cannot be read is one reason to set a new one.
	if err != nil && !pipeline.IsStop(err) {
		return Offsets{}, err
	}
	defer o.surveyOf(p).outdate()
	if err := p.Seek(ctx, moved.name, pipeline.Target{Offset: offset}); err != nil {
		return Offsets{}, err
	}
	p.Env.Log.Warn("an operator set an offset", "partition", moved.name, "offset", offset)
	return Offsets{move.Pipeline, []Offset{{moved.name, &offset, offsetIn(before, moved.name), offsetIn(moved.ends, moved.name)}}}, nil
}
