package operate

import (
	"context"
	"errors"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// This file has what a redrive into a function needs beyond one into any other sink.

// timersName is what $source stands for in the letter of a timer.
const timersName = "timers"

// letterLane's readers are Refusers, so that the loop keeps no ledger of finished records. That
// needs ascending offsets, and letters bear those of their sources, in the order in which they failed.
type letterLane struct{ *span }

type letterReader struct{ pipeline.Reader }

func (l letterLane) Open(ctx context.Context, from record.Position) (pipeline.Reader, error) {
	reader, err := l.span.Open(ctx, from)
	return letterReader{reader}, err
}

// Refuse is never called, as a bad record goes to the dead letter topic.
func (letterReader) Refuse(int64, error) {}

// withoutRedelivery has a letter that fails again put aside at once.
func withoutRedelivery(settings config.Pipeline) *config.Pipeline {
	if settings.Sink.Function != nil {
		function := *settings.Sink.Function
		function.Redeliver, settings.Sink.Function = nil, &function
	}
	return &settings
}

// isPastTransforms tells the letters of timers and of a saga's own topic from those of the source.
func isPastTransforms(settings *config.Pipeline, origin *record.Origin) bool {
	switch function, kafka := settings.Sink.Function, settings.Source.Kafka; {
	case function == nil:
		return false
	case strings.HasPrefix(origin.URI, "/kafka/"):
		return function.Saga != nil && (kafka == nil || !kafka.Matcher()(origin.Name))
	}
	return origin.Name == timersName && strings.HasPrefix(origin.URI, "/sluice/")
}

// errPastTransforms carries a record through the transforms, which leave one with a Fault alone.
var errPastTransforms = errors.New("it is past the transforms")

// bypass is a Transform that takes errPastTransforms away again.
type bypass struct{ transform pipeline.Transform }

func addBypass(stage *pipeline.Pipeline) {
	newTransform := stage.NewTransform
	stage.NewTransform = func() pipeline.Transform {
		if newTransform == nil {
			return bypass{}
		}
		return bypass{newTransform()}
	}
}

func (b bypass) Apply(ctx context.Context, batch record.Batch) (_ record.Batch, err error) {
	if b.transform != nil {
		if batch, err = b.transform.Apply(ctx, batch); err != nil {
			return nil, err
		}
	}
	records := batch.Records()
	for i := range records {
		if errors.Is(records[i].Fault, errPastTransforms) {
			records[i].Fault = nil
		}
	}
	return batch, nil
}
