package pipeline

import (
	"context"
	"errors"

	"sluice/app/internal/record"
	"sluice/components/commit"
)

// Scope is where the state store keeps one lane.
func (p *Pipeline) Scope(lane Lane) string { return p.Name + "/" + lane.Name() }

// Seek moves one partition's stored position, whichever replica owns it. An idle owner notices
// only when its Controls change.
func (p *Pipeline) Seek(ctx context.Context, partition string, to Target) error {
	lane, err := LaneOf(ctx, p.Source, partition)
	if err != nil {
		return err
	}
	return p.rewrite(ctx, lane, partition, func(from record.Position) (record.Position, error) {
		return lane.Seek(ctx, from, partition, to)
	})
}

// Reset forgets a lane's position, so that it begins again at the source's start.
func (p *Pipeline) Reset(ctx context.Context, lane Lane) error {
	return p.rewrite(ctx, lane, everyPartition, func(record.Position) (record.Position, error) { return nil, nil })
}

func (p *Pipeline) rewrite(ctx context.Context, lane Lane, partition string, change func(record.Position) (record.Position, error)) error {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		committer, position, err := p.Store.Claim(ctx, p.Scope(lane))
		if err == nil {
			position, err = change(position)
		}
		if err == nil {
			err = jump(ctx, committer, p.Store.State(p.Scope(lane)), partition, position)
		}
		if !errors.Is(err, commit.ErrFenced) || attempt == attempts {
			return err
		}
	}
}

// jump stores a position that reading did not lead to, and forgets what was done ahead of the old one.
func jump(ctx context.Context, committer Committer, state State, partition string, to record.Position) error {
	effects := &Effects{Position: to}
	done, err := loadLedger(ctx, state)
	if err != nil {
		return err
	}
	done.forget(partition)
	done.save(effects)
	beginEra(effects, state, partition)
	return <-committer.Commit(ctx, effects, false)
}
