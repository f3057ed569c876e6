package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/app/internal/pipeline"
	"sluice/components/kafkaconf"
	"sluice/components/wait"
)

const (
	// These stand in for a time in ListOffsets.
	stableEnd = -1
	logStart  = -2

	readCommitted = 1
	// A leader that is new, as in a new topic, is waited for this long before it counts as an outage.
	leaderTries = 20
	leaderPause = 100 * time.Millisecond
)

// listOffsets gives -1 for a partition that has no record at or after the time.
func (s *Source) listOffsets(ctx context.Context, partitions []partition, millis int64) (map[place]int64, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = readCommitted
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		asked, t := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		asked.Partition, asked.Timestamp = p.index, millis
		t.Partitions = append(t.Partitions, asked)
	}
	for try := 1; ; try++ {
		offsets, err := s.askOffsets(ctx, req)
		if err == nil && len(offsets) != len(partitions) {
			err = errors.New("the broker left a partition out of its offsets")
		}
		if !kerr.IsRetriable(err) || try == leaderTries || wait.For(ctx, leaderPause) != nil {
			return offsets, err
		}
	}
}

func (s *Source) askOffsets(ctx context.Context, req *kmsg.ListOffsetsRequest) (map[place]int64, error) {
	resp, err := req.RequestWith(ctx, s.client)
	if err != nil {
		return nil, explain(err, topicResource(req.Topics[0].Topic))
	}
	offsets := map[place]int64{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, explain(err, topicResource(t.Topic))
			}
			offsets[place{t.Topic, p.Partition}] = p.Offset
		}
	}
	return offsets, nil
}

// offsetsAt gives the end of a partition that has no record so late.
func (s *Source) offsetsAt(ctx context.Context, partitions []partition, at time.Time) (map[place]int64, error) {
	// The end is asked for first, or a record that came in between would be passed over.
	offsets, err := s.listOffsets(ctx, partitions, stableEnd)
	if err != nil {
		return nil, err
	}
	timed, err := s.listOffsets(ctx, partitions, max(at.UnixMilli(), 0))
	maps.DeleteFunc(timed, func(_ place, offset int64) bool { return offset < 0 })
	maps.Copy(offsets, timed)
	return offsets, err
}

func (s *Source) bounds(ctx context.Context, p partition) (first, end int64, err error) {
	firsts, err := s.listOffsets(ctx, []partition{p}, logStart)
	if err != nil {
		return 0, 0, err
	}
	ends, err := s.listOffsets(ctx, []partition{p}, stableEnd)
	return firsts[p.place], ends[p.place], err
}

func (s *Source) checkOffset(ctx context.Context, p partition, offset int64) error {
	first, end, err := s.bounds(ctx, p)
	if err == nil && (offset < first || offset > end) {
		return &pipeline.RangeError{Partition: p.String(), Offset: offset, First: first, End: end}
	}
	return err
}

// beginnings places partitions that have no stored position: at the group's offset, else at the
// configured start if the pipeline began with them, else at their first record.
func (s *Source) beginnings(ctx context.Context, c *charter, partitions []partition) (position, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	offsets, err := s.listOffsets(ctx, partitions, logStart)
	if err != nil {
		return nil, err
	}
	inherited, err := s.groupOffsets(ctx, c)
	if err != nil {
		return nil, err
	}
	configured, err := s.configuredStart(ctx, slices.DeleteFunc(slices.Clone(partitions), func(p partition) bool {
		_, taken := inherited[p.place]
		return taken || !c.had(p)
	}))
	maps.Copy(offsets, inherited)
	maps.Copy(offsets, configured)
	var begun position
	for _, p := range partitions {
		begun = append(begun, entry{p.place, p.id, mark{offsets[p.place], noEpoch}})
	}
	return begun, err
}

// groupOffsets leaves out this pipeline's own mirror, which would undo a reset of its positions.
func (s *Source) groupOffsets(ctx context.Context, c *charter) (map[place]int64, error) {
	if s.options.Group == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	admin := kadm.NewClient(s.client)
	kafkaconf.AwaitCoordinator(ctx, admin, s.options.Group)
	committed, err := admin.FetchOffsets(kadm.RequireStable(ctx), s.options.Group)
	if err == nil {
		err = committed.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, s.group.explain(err)
	}
	offsets := map[place]int64{}
	committed.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 && o.Metadata != c.signature() {
			offsets[place{o.Topic, o.Partition}] = o.At
		}
	})
	return offsets, nil
}

func (s *Source) configuredStart(ctx context.Context, partitions []partition) (map[place]int64, error) {
	start := s.settings.Start
	switch start.Kind {
	case "next":
		return s.listOffsets(ctx, partitions, stableEnd)
	case "time":
		return s.offsetsAt(ctx, partitions, start.Time)
	}
	offsets := map[place]int64{}
	for _, p := range partitions {
		offset, given := start.Offsets[p.String()]
		if !given {
			continue
		}
		if err := s.checkOffset(ctx, p, offset); errors.As(err, new(*pipeline.RangeError)) {
			return nil, pipeline.Stop(fmt.Errorf("source.kafka.start: %w", err))
		} else if err != nil {
			return nil, err
		}
		offsets[p.place] = offset
	}
	return offsets, nil
}
