package inbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// Lanes implements pipeline.Source.
func (in *Inbox) Lanes(context.Context) ([]pipeline.Lane, error) { return []pipeline.Lane{in}, nil }

// Close implements pipeline.Source. The reader has answered every sender by then.
func (*Inbox) Close() {}

// Name implements pipeline.Lane.
func (in *Inbox) Name() string { return in.origin.Partition }

type ownerKey struct{}

// Acquire does not wait, because no other replica has this lane.
func (in *Inbox) Acquire(ctx context.Context, _ func()) (context.Context, func(), error) {
	return context.WithValue(ctx, ownerKey{}, in), func() {}, nil
}

// Start implements pipeline.Lane.
func (*Inbox) Start(context.Context) (record.Position, error) { return positionAt(0), nil }

// Seek gives an error that is errors.ErrUnsupported.
func (*Inbox) Seek(context.Context, record.Position, string, pipeline.Target) (record.Position, error) {
	return nil, errNoLog
}

// Open needs the context of Acquire, since anyone else who read would take records from the
// pipeline. They get an error that is errors.ErrUnsupported.
func (in *Inbox) Open(ctx context.Context, from record.Position) (pipeline.Reader, error) {
	if ctx.Value(ownerKey{}) != in {
		return nil, errNoLog
	}
	next, err := offsetOf(from)
	if err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	// The offsets of a failed commit go to other records, which the new stamp tells apart.
	in.next, in.reader = next, &reader{inbox: in, stamp: []byte(rand.Text()), arrived: make(chan struct{}, 1), committed: next}
	return in.reader, nil
}

// Offsets implements pipeline.Lane.
func (in *Inbox) Offsets(position record.Position) (record.Offsets, error) {
	next, err := offsetOf(position)
	return record.Offsets{in.Name(): next}, err
}

// End implements pipeline.Lane.
func (in *Inbox) End(context.Context) (record.Offsets, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return record.Offsets{in.Name(): in.next}, nil
}

func positionAt(next int64) record.Position {
	return append(strconv.AppendInt(append(make([]byte, 0, 48), `{"version":1,"received":`...), next, 10), '}')
}

func offsetOf(position record.Position) (int64, error) {
	var stored struct {
		Version  int
		Received *int64
	}
	if json.Unmarshal(position, &stored) != nil || stored.Version != 1 || stored.Received == nil {
		return 0, pipeline.Stop(fmt.Errorf("the stored position %.200q is another source's or a newer sluice's; rename the pipeline", position))
	}
	return *stored.Received, nil
}
