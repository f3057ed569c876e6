package brooklin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/brooklin"
	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
	"sluice/components/kafkaconf"
)

const (
	sourceTimeout = 10 * time.Second
	// ownMark begins the protocol that source.kafka speaks in a consumer group, and the metadata of its offsets.
	ownMark = "sluice"
)

// askSource connects to a datastream's source for the time of one question.
func (s *Server) askSource(ctx context.Context, d *brooklin.Datastream, resource string, ask func(context.Context, *kadm.Client) error) error {
	metadata, err := s.Settings.SourceConnection(d)
	if err != nil {
		return err
	}
	settings, err := kafkaconf.ParsePubSub(metadata)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(settings.Options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if err := ask(ctx, kadm.NewClient(client)); err != nil {
		return fmt.Errorf("%s at %s: %w", resource, metadata["brokers"], kafkaconf.Explain(err, resource))
	}
	return nil
}

// sourceTopic has the end of each partition, as a read_committed consumer sees it.
type sourceTopic struct {
	cluster string
	ends    map[string]int64
}

func (s *Server) describeSource(ctx context.Context, d *brooklin.Datastream) (sourceTopic, error) {
	found := sourceTopic{ends: map[string]int64{}}
	err := s.askSource(ctx, d, fmt.Sprintf("topic %q", d.Topic()), func(ctx context.Context, admin *kadm.Client) error {
		described, err := admin.Metadata(ctx, d.Topic())
		if err = cmp.Or(err, described.Topics.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return errors.New("it does not exist; create it first")
		} else if err != nil {
			return err
		}
		ends, err := admin.ListCommittedOffsets(ctx, d.Topic())
		found.cluster = described.Cluster
		ends.Each(func(end kadm.ListedOffset) { found.ends[d.PartitionName(int(end.Partition))] = end.Offset })
		return cmp.Or(err, ends.Error())
	})
	if err != nil {
		return found, brooklin.Invalid("the source cannot be read: %v", err)
	}
	return found, nil
}

// foreignOffsets gives what other programs have committed in the consumer group, and whether one is in it now.
func (s *Server) foreignOffsets(ctx context.Context, g brooklin.Group) (offsets map[string]int64, busy bool, err error) {
	d, id, offsets := g.Lead(), s.Settings.GroupID(g), map[string]int64{}
	err = s.askSource(ctx, d, fmt.Sprintf("group %q", id), func(ctx context.Context, admin *kadm.Client) error {
		kafkaconf.AwaitCoordinator(ctx, admin, id)
		groups, err := admin.DescribeGroups(ctx, id)
		if err = cmp.Or(err, groups.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		busy = len(groups[id].Members) > 0 && groups[id].Protocol != "" && !strings.HasPrefix(groups[id].Protocol, ownMark)
		committed, err := admin.FetchOffsets(ctx, id)
		if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		for number, offset := range committed[d.Topic()] {
			if offset.At >= 0 && !strings.HasPrefix(offset.Metadata, ownMark) {
				offsets[d.PartitionName(int(number))] = offset.At
			}
		}
		return nil
	})
	return offsets, busy, err
}

// catchUp moves the stored positions of a dormant pipeline past what Brooklin has copied since it last ran.
// One that has never run needs none of that: source.kafka waits for the group to empty, and takes its offsets.
func (s *Server) catchUp(ctx context.Context, p *supervisor.Pipeline, g *brooklin.Group) error {
	foreign, busy, err := s.foreignOffsets(ctx, *g)
	if err != nil || !busy && maps.Equal(foreign, g.Foreign) {
		return err
	}
	stored, err := s.Operator.Offsets(ctx, operate.Selection{Pipeline: p.Settings.Name})
	if err != nil {
		return err
	}
	for _, partition := range stored.Partitions {
		switch offset := foreign[partition.Name]; {
		case partition.Position == nil:
		case busy:
			return brooklin.WrongState("another program is consuming in group %q, and sluice would copy its records again; stop that first", s.Settings.GroupID(*g))
		// An offset that was seen before must not undo a move that an operator has made since.
		case offset > *partition.Position && offset != g.Foreign[partition.Name]:
			if err := p.Seek(ctx, partition.Name, pipeline.Target{Offset: offset}); err != nil {
				return err
			}
			p.Env.Log.Info("another program has moved the consumer group on", "partition", partition.Name, "from", *partition.Position, "to", offset)
		}
	}
	g.Foreign = foreign
	return nil
}
