package rabbitmq

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const (
	firstStampKey     = "stream-sink"
	firstStampVersion = 1
)

// naming gives producers their names. A publishing id is the record's offset, and the broker drops
// one that is not above the last of that name. So a name must stay the same for a replay, and
// change whenever an offset could stand for a record that has not been sent under it.
type naming struct {
	options *Options
	eras    pipeline.Eras
	// first tells logs apart whose records differ in their stamps. The source notices by itself that
	// such a log was recreated, but only once a record of it is committed.
	first firstStamp
	saved bool
}

type firstStamp struct {
	Version int    `json:"version"`
	Era     string `json:"era"`
	Stamp   string `json:"stamp"`
}

func loadNaming(ctx context.Context, options *Options, session *pipeline.Session) (_ *naming, err error) {
	n := &naming{options: options, saved: options.OneStampPerLog}
	if n.eras, err = pipeline.LoadEras(ctx, session.State, session.Commit); err != nil || n.saved {
		return n, err
	}
	stored, err := session.State.Get(ctx, firstStampKey)
	if err != nil || stored == nil {
		return n, err
	}
	if json.Unmarshal(stored, &n.first) != nil || n.first.Version != firstStampVersion {
		return nil, pipeline.Stop(fmt.Errorf("the stored state of the stream sink is not of version %d; run the sluice that wrote it", firstStampVersion))
	}
	n.saved = n.first.Era == digest(n.eras.Of(session.Lane))
	return n, nil
}

// begin takes the first record of a Write. It gives ErrFull unless finish is sure of room.
func (n *naming) begin(r *record.Record, effects *pipeline.Effects) error {
	switch {
	case n.saved:
	case len(effects.Records) > 0:
		return pipeline.ErrFull
	default:
		n.first = firstStamp{firstStampVersion, digest(n.eras.Of(r.Origin.Partition)), string(r.Stamp)}
	}
	return nil
}

// finish is called once a Write has published something.
func (n *naming) finish(effects *pipeline.Effects) {
	if !n.saved {
		stored, _ := json.Marshal(n.first) // strings always encode
		n.saved = effects.Set([]byte(firstStampKey), stored) == nil
	}
}

// log is the same for all records of one log.
func (n *naming) log(r *record.Record) string {
	if n.options.OneStampPerLog {
		return string(r.Stamp)
	}
	return n.first.Stamp
}

// name takes the streams among which the record's own was picked.
func (n *naming) name(r *record.Record, streams []string) string {
	partition := r.Origin.Partition
	return fmt.Sprintf("%.50s/%s", n.options.Pipeline, digest(n.options.Pipeline, partition, n.eras.Of(partition), n.log(r), n.options.Routing, streams))
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}
