package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// Pauses is what operators have paused of one pipeline.
type Pauses struct {
	Pipeline         string   `json:"pipeline"`
	Paused           bool     `json:"paused"`
	PausedPartitions []string `json:"pausedPartitions"`
}

// Pause holds a pipeline or one partition until Resume.
func (o *Operator) Pause(ctx context.Context, what Selection) (Pauses, error) {
	p, err := o.find(what.Pipeline)
	if err == nil && what.Partition != "" {
		_, err = selectRows(o.settledStatus(ctx, p), what)
	}
	if err != nil {
		return Pauses{}, err
	}
	return o.control(ctx, p, func(c *pipeline.Controls) {
		if what.Partition == "" {
			c.Paused = true
		} else if !slices.Contains(c.PausedPartitions, what.Partition) {
			c.PausedPartitions = append(c.PausedPartitions, what.Partition)
		}
	})
}

// Resume ends the pause of a partition, or all pauses of a pipeline. Stopped partitions are tried again at once.
func (o *Operator) Resume(ctx context.Context, what Selection) (Pauses, error) {
	p, err := o.find(what.Pipeline)
	if err != nil {
		return Pauses{}, err
	}
	controls, err := p.Controls(ctx)
	switch {
	case err != nil:
	case p.Dormant():
		err = refuse(ErrConflict, "pipeline %s was stopped where it is defined (%s); resume it there", what.Pipeline, p.Origin)
	case what.Partition != "" && !slices.Contains(controls.PausedPartitions, what.Partition):
		_, err = selectRows(o.settledStatus(ctx, p), what)
	}
	if err != nil {
		return Pauses{}, err
	}
	pauses, err := o.control(ctx, p, func(c *pipeline.Controls) {
		if c.Paused && what.Partition != "" {
			return
		}
		c.Paused, c.PausedPartitions = false, slices.DeleteFunc(c.PausedPartitions, what.takes)
		c.Restarts++
	})
	if err == nil && pauses.Paused {
		err = refuse(ErrConflict, "all of pipeline %s is paused; resume it without a partition", what.Pipeline)
	}
	return pauses, err
}

func (o *Operator) control(ctx context.Context, p *supervisor.Pipeline, change func(*pipeline.Controls)) (pauses Pauses, err error) {
	defer o.surveyOf(p).outdate()
	err = p.Control(ctx, func(c *pipeline.Controls) {
		change(c)
		pauses = Pauses{p.Settings.Name, c.Paused, append([]string{}, c.PausedPartitions...)}
	})
	return pauses, err
}

// Skip passes the bad record that stops a partition. The partition may be left out if only one is so stopped.
func (o *Operator) Skip(ctx context.Context, what Selection) (pipeline.BadRecord, error) {
	p, err := o.find(what.Pipeline)
	if err != nil {
		return pipeline.BadRecord{}, err
	}
	status := o.settledStatus(ctx, p)
	bad, err := pickBadRecord(status, what)
	if err != nil {
		return bad, err
	}
	_, err = o.control(ctx, p, func(c *pipeline.Controls) {
		c.Skips = append(slices.DeleteFunc(c.Skips, func(skip pipeline.BadRecord) bool { return skip == bad || status.hasPassed(skip) }), bad)
	})
	if err == nil {
		p.Env.Log.Warn("an operator skips a bad record", "partition", bad.Partition, "offset", bad.Offset)
	}
	return bad, err
}

func pickBadRecord(status Pipeline, what Selection) (bad pipeline.BadRecord, err error) {
	rows, err := selectRows(status, what)
	if err != nil {
		return bad, err
	}
	var stopped []string
	hint := ""
	for _, row := range rows {
		switch {
		case row.BadRecord != nil && !status.hasPassed(*row.BadRecord):
			bad, stopped = *row.BadRecord, append(stopped, row.Name)
		case row.BadRecord == nil && row.Error != "" && hint == "":
			hint = fmt.Sprintf("; %s is %s for another reason: %s", row.Name, row.State, row.Error)
		}
	}
	switch {
	case len(stopped) > 1:
		err = refuse(ErrConflict, "bad records stop %s; name one with --partition", strings.Join(stopped, ", "))
	case len(stopped) == 0:
		err = refuse(ErrConflict, `no bad record stops %s, so there is nothing to skip (to pass good records, use "sluice offsets set")%s`,
			strings.TrimPrefix(what.Partition+" of pipeline "+what.Pipeline, " of "), hint)
	}
	return bad, err
}

func (p Pipeline) hasPassed(bad pipeline.BadRecord) bool {
	return slices.ContainsFunc(p.Partitions, func(row Partition) bool {
		return row.Name == bad.Partition && row.Position != nil && *row.Position > bad.Offset
	})
}

// settledStatus waits for all answers, because something will be decided by them.
func (o *Operator) settledStatus(ctx context.Context, p *supervisor.Pipeline) Pipeline {
	s := o.surveyOf(p)
	s.outdate()
	select {
	case <-s.refresh(o.life).done:
	case <-ctx.Done():
	}
	return o.PipelineStatus(ctx, p)
}

func selectRows(status Pipeline, what Selection) ([]Partition, error) {
	var rows []Partition
	var names []string
	for _, row := range status.Partitions {
		if names = append(names, row.Name); what.takes(row.Name) {
			rows = append(rows, row)
		}
	}
	switch {
	case len(rows) > 0 || what.Partition == "":
		return rows, nil
	case len(status.Unknown) > 0:
		return nil, fmt.Errorf("no partition %q is known, and sluice could not learn %s", what.Partition, status.Unknown[0])
	}
	return nil, missing("partition", what.Partition, names)
}
