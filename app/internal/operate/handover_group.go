package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
	"sluice/components/kafkaconf"
	"sluice/components/wait"
)

// sluiceProtocol begins the name of each version of the assignor that replicas use.
const sluiceProtocol = "sluice-"

// consumerGroup has no member, or only the replicas of a paused pipeline, which keep their seats.
type consumerGroup struct {
	admin  *kadm.Client
	name   string
	seated bool
}

func openGroup(ctx context.Context, p *supervisor.Pipeline, name string) (*consumerGroup, error) {
	source := p.Settings.Source.Kafka
	admin, err := p.Env.KafkaAdmin(ctx, source.Component)
	if err != nil {
		return nil, err
	}
	kafkaconf.AwaitCoordinator(ctx, admin, name)
	g := &consumerGroup{admin: admin, name: name}
	if err := g.checkMembers(ctx, !p.Dormant() && name == cmp.Or(source.Group, p.StageOptions("").Group)); err != nil {
		admin.Close()
		return nil, err
	}
	return g, nil
}

func (g *consumerGroup) explain(err error) error {
	resource := fmt.Sprintf("group %q", g.name)
	return fmt.Errorf("%s: %w", resource, kafkaconf.Explain(err, resource))
}

func (g *consumerGroup) checkMembers(ctx context.Context, own bool) error {
	// This lists groups of both protocols, where describing one of the newer kind would not find it.
	listed, err := g.admin.ListGroups(ctx)
	if err != nil {
		return g.explain(err)
	}
	if found, exists := listed[g.name]; !exists || found.State == "Empty" || found.State == "Dead" {
		return nil
	}
	described, err := g.admin.DescribeGroups(ctx, g.name)
	if g.seated = err == nil && own && strings.HasPrefix(described[g.name].Protocol, sluiceProtocol); !g.seated {
		return refuse(ErrConflict, "group %q has members, so its offsets still move; stop the connector or datastream that reads with it, or try again if they are just leaving", g.name)
	}
	return nil
}

func (g *consumerGroup) offsets(ctx context.Context) (record.Offsets, error) {
	committed, err := g.admin.FetchOffsets(kadm.RequireStable(ctx), g.name)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, g.explain(err)
	}
	offsets := record.Offsets{}
	committed.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[fmt.Sprintf("%s-%d", o.Topic, o.Partition)] = o.At
		}
	})
	return offsets, nil
}

// commit sends all offsets in one request.
func (g *consumerGroup) commit(ctx context.Context, rows []Offset) error {
	if g.seated {
		return g.awaitMirror(ctx, rows)
	}
	var offsets kadm.Offsets
	for _, row := range rows {
		if topic, number, _ := config.SplitPartition(row.Name); row.Position != nil {
			offsets.AddOffset(topic, number, *row.Position, -1)
		}
	}
	if err := g.admin.CommitAllOffsets(ctx, g.name, offsets); err != nil {
		return g.explain(err)
	}
	return nil
}

// awaitMirror leaves the commit to the replicas, since Kafka takes none from outside a group that has members.
func (g *consumerGroup) awaitMirror(ctx context.Context, rows []Offset) error {
	for began := time.Now(); ; {
		committed, err := g.offsets(ctx)
		behind := ""
		for _, row := range rows {
			// A partition that never had a record needs no offset.
			if row.Position != nil && committed[row.Name] != *row.Position {
				behind = row.Name
			}
		}
		if err != nil || behind == "" {
			return err
		}
		if time.Since(began) > drainTime || wait.For(ctx, newsTime/4) != nil {
			return refuse(ErrConflict, "the paused pipeline keeps its seats in group %q, which lacks the position of %s; stop its connector, "+
				"or give the Pipeline another source.kafka.group, and export again", g.name, behind)
		}
	}
}
