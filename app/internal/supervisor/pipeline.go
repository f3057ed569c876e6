package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"sluice/app/internal/assemble"
	"sluice/app/internal/pipeline"
)

// Pipeline is one pipeline under supervision. A changed definition makes a new one.
type Pipeline struct {
	*assemble.Assembly
	Origin string

	definition Definition
	desk       *desk
	stop       func()
	cleanUps   []func()
	closing    sync.Once
	done       chan struct{}
	result     error
}

// Status is one pipeline at one moment, in this replica.
type Status struct {
	Name      string `json:"name"`
	Guarantee string `json:"guarantee"`
	pipeline.Status
}

func (p *Pipeline) start(s *Supervisor, previous *Pipeline) {
	var ctx context.Context
	ctx, p.stop = context.WithCancel(s.life)
	var leave func()
	p.desk, leave = s.desks.join(s.life, p.Documents)
	p.cleanUps = []func(){leave, p.Close}
	for _, stage := range p.Stages {
		stage.UntilEnd = s.untilEnd
		stage.Controls = func(ctx context.Context) (pipeline.Controls, context.Context, error) {
			return p.desk.controls(ctx, p.Settings.Name)
		}
	}
	for _, started := range s.watchers {
		p.cleanUps = append(p.cleanUps, started(p))
	}
	go func() {
		defer close(p.done)
		if previous != nil {
			<-previous.done
		}
		if !p.definition.Dormant {
			p.Env.Log.Info("starting", "guarantee", p.Guarantee)
			p.result = p.run(ctx, s.untilEnd)
		}
	}()
}

func (p *Pipeline) run(ctx context.Context, untilEnd bool) error {
	results := make([]error, len(p.Stages))
	var running sync.WaitGroup
	for i, stage := range p.Stages {
		running.Go(func() { results[i] = stage.Run(ctx) })
		// A later stage's end is known only when the earlier one has reached its own.
		if untilEnd {
			running.Wait()
		}
	}
	running.Wait()
	return errors.Join(results...)
}

func (p *Pipeline) close() {
	<-p.done
	p.closing.Do(func() {
		for _, do := range p.cleanUps {
			do()
		}
	})
}

// Dormant reports whether the pipeline was asked not to run.
func (p *Pipeline) Dormant() bool { return p.definition.Dormant }

// Status reads only this process's memory.
func (p *Pipeline) Status() Status {
	status := Status{Name: p.Settings.Name, Guarantee: p.Guarantee, Status: pipeline.Status{State: pipeline.Running, Lanes: []pipeline.LaneStatus{}}}
	if p.Dormant() || p.desk.isPaused(status.Name) {
		status.State = pipeline.Paused
	}
	if p.Dormant() {
		return status
	}
	for _, stage := range p.Stages {
		one := stage.Status()
		status.State, status.Lanes = status.State.Worse(one.State), append(status.Lanes, one.Lanes...)
		if status.Error == "" {
			status.Error = one.Error
		}
	}
	return status
}

// Controls gives what operators have asked, at most a second old.
func (p *Pipeline) Controls(ctx context.Context) (pipeline.Controls, error) {
	controls, _, err := p.desk.controls(ctx, p.Settings.Name)
	return controls, err
}

// Control stores a change that holds across restarts. Other replicas follow within a second or two.
func (p *Pipeline) Control(ctx context.Context, change func(*pipeline.Controls)) error {
	return p.desk.update(ctx, p.Settings.Name, change)
}

// Restart has every replica's lanes begin again from their stored positions, without waiting out a back-off.
func (p *Pipeline) Restart(ctx context.Context) error {
	return p.Control(ctx, func(c *pipeline.Controls) { c.Restarts++ })
}

// Seek moves one partition, through whichever replica it is called.
func (p *Pipeline) Seek(ctx context.Context, partition string, to pipeline.Target) (err error) {
	for _, stage := range p.Stages {
		if err = stage.Seek(ctx, partition, to); !errors.Is(err, pipeline.ErrNoPartition) {
			break
		}
	}
	if err != nil {
		return err
	}
	return p.Control(ctx, func(c *pipeline.Controls) {
		c.Restarts++
		c.Skips = slices.DeleteFunc(c.Skips, func(skip pipeline.BadRecord) bool { return skip.Partition == partition })
	})
}
