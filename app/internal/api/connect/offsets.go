package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// beginning is a time before every record.
var beginning = pipeline.Target{Time: time.UnixMilli(0)}

// storedOffsets reads the next offset of each partition from the state store.
func storedOffsets(ctx context.Context, stage *pipeline.Pipeline) (record.Offsets, error) {
	lanes, err := stage.Source.Lanes(ctx)
	if err != nil {
		return nil, err
	}
	all := record.Offsets{}
	for _, lane := range lanes {
		position, err := stage.Store.Position(ctx, stage.Scope(lane))
		var offsets record.Offsets
		if err == nil && len(position) > 0 {
			offsets, err = lane.Offsets(position)
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(all, offsets)
	}
	return all, nil
}

func (c item) stage() (*pipeline.Pipeline, error) {
	if c.Pipeline == nil {
		return nil, rest.Failf(http.StatusBadRequest, "Connector %s cannot run; mend its config first: %v", c.name, c.Failure)
	}
	return c.Pipeline.Stages[0], nil
}

func (c item) stoppedStage() (*pipeline.Pipeline, error) {
	if !c.Entry.Stopped {
		return nil, rest.Failf(http.StatusBadRequest, "Connectors must be in the STOPPED state before their offsets can be modified. "+
			"This can be done for the specified connector by issuing a 'PUT' request to the '/connectors/%s/stop' endpoint", c.name)
	}
	return c.stage()
}

func offsetsOf(r *http.Request, c item) (any, error) {
	stage, err := c.stage()
	if err != nil {
		return nil, err
	}
	stored, err := storedOffsets(r.Context(), stage)
	return connect.OffsetsOf(c.kind(), stored), err
}

func alterOffsets(r *http.Request, c item) (any, error) {
	var request connect.Offsets
	if err := readBody(r, &request); err != nil {
		return nil, err
	}
	if len(request.Offsets) == 0 {
		return nil, rest.Failf(http.StatusBadRequest, "Partitions / offsets need to be provided for an alter offsets request")
	}
	stage, err := c.stoppedStage()
	if err != nil {
		return nil, err
	}
	wanted, err := request.Next(c.kind())
	if err != nil {
		return nil, rest.Failf(http.StatusBadRequest, "%v", err)
	}
	// Each is tried first, so that a refused request changes none.
	for _, dry := range []bool{true, false} {
		for _, partition := range slices.Sorted(maps.Keys(wanted)) {
			if err := move(r.Context(), c, stage, partition, wanted[partition], dry); err != nil {
				return nil, fmt.Errorf("%s: %w", partition, err)
			}
		}
	}
	return map[string]string{"message": "The offsets for this connector have been altered successfully"}, nil
}

// move takes a partition to an offset or, for nil, to where it would begin.
func move(ctx context.Context, c item, stage *pipeline.Pipeline, partition string, offset *int64, dry bool) error {
	lane, err := pipeline.LaneOf(ctx, stage.Source, partition)
	switch {
	case err != nil || dry && offset == nil:
		return err
	case dry:
		_, err = lane.Seek(ctx, nil, partition, pipeline.Target{Offset: *offset})
		return err
	case offset != nil:
		return stage.Seek(ctx, partition, pipeline.Target{Offset: *offset})
	case c.Pipeline.Settings.Source.Kafka != nil:
		// The lane's other partitions stay where they are.
		return stage.Seek(ctx, partition, startOf(c.Pipeline.Settings.Source.Kafka))
	}
	return stage.Reset(ctx, lane)
}

func startOf(source *config.Kafka) pipeline.Target {
	if source.Start.Kind == "next" {
		return pipeline.Target{Time: time.Now()}
	}
	return beginning
}

func resetOffsets(r *http.Request, c item) (any, error) {
	stage, err := c.stoppedStage()
	if err != nil {
		return nil, err
	}
	lanes, err := stage.Source.Lanes(r.Context())
	for _, lane := range lanes {
		err = errors.Join(err, stage.Reset(r.Context(), lane))
	}
	return map[string]string{"message": "The offsets for this connector have been reset successfully"}, err
}
