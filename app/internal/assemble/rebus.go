package assemble

import (
	"context"

	"sluice/app/internal/format/rebus"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// wireRebus has a source's Rebus messages read before any transform sees them.
func (a *Assembly) wireRebus(p *pipeline.Pipeline) {
	if !a.Settings.ReadsRebus() {
		return
	}
	newChain := p.NewTransform
	p.NewTransform = func() pipeline.Transform {
		if newChain == nil {
			return rebus.NewReader(a.Env.Log)
		}
		return readThenTransform{rebus.NewReader(a.Env.Log), newChain()}
	}
}

type readThenTransform struct{ reader, chain pipeline.Transform }

func (t readThenTransform) Apply(ctx context.Context, batch record.Batch) (_ record.Batch, err error) {
	if batch, err = t.reader.Apply(ctx, batch); err != nil {
		return nil, err
	}
	return t.chain.Apply(ctx, batch)
}
