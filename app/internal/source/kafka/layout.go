package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/app/internal/pipeline"
	"sluice/components/wait"
)

// recent is the age up to which a layout serves callers that come together, as all lanes do.
const recent = 250 * time.Millisecond

// keptConfig are the settings that decide which records a topic takes and keeps.
var keptConfig = []string{"cleanup.policy", "retention.ms", "delete.retention.ms", "min.compaction.lag.ms", "max.message.bytes"}

var errJustCreated = errors.New("it has been created, and the brokers do not list it yet")

// layout is the topics that are read, at one moment. It never changes.
type layout struct {
	*charter
	at      time.Time
	cluster string
	topics  map[string]topic
	// shares are the partitions of each lane, in order.
	shares [][]partition
	// problem says why some topics are left out.
	problem error
	// unsure says that one of those may exist.
	unsure bool
	// outdated is closed when a later layout has other shares.
	outdated chan struct{}
}

type topic struct {
	id         topicID
	partitions []kmsg.MetadataResponseTopicPartition
	config     map[string]string
}

// topicID is zero before Kafka 2.8.
type topicID [16]byte

func (id topicID) contradicts(other topicID) bool {
	return id != other && id != topicID{} && other != topicID{}
}

// place names a partition.
type place struct {
	topic string
	index int32
}

func (p place) String() string { return partitionName(p.topic, p.index) }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.topic, other.topic), cmp.Compare(p.index, other.index))
}

type partition struct {
	place
	id                            topicID
	leader, leaderEpoch, siblings int32
	compacted                     bool
}

// survey gives a layout that was begun at most maxAge before the call.
func (s *Source) survey(ctx context.Context, maxAge time.Duration) (*layout, error) {
	oldest := time.Now().Add(-maxAge)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.surveying.Acquire(ctx, 1); err != nil {
		return nil, explain(err, "listing topics")
	}
	defer s.surveying.Release(1)
	last := s.layout.Load()
	if last != nil && last.at.After(oldest) {
		return last, nil
	}
	last = cmp.Or(last, &layout{outdated: make(chan struct{})})
	next := &layout{charter: last.charter, at: time.Now(), outdated: last.outdated}
	err := s.describe(ctx, next, last)
	for try := 1; err == nil && errors.Is(next.problem, errJustCreated) && try < leaderTries && wait.For(ctx, leaderPause) == nil; try++ {
		err = s.describe(ctx, next, last)
	}
	if err == nil {
		err = s.describeConfigs(ctx, next.topics)
	}
	if err != nil {
		return nil, explain(err, "listing topics")
	}
	if s.options.Vet != nil {
		if err := s.options.Vet(ctx, next.cluster, slices.Sorted(maps.Keys(next.topics))); err != nil {
			return nil, err
		}
	}
	if next.charter == nil {
		// A topic that could not be described would later pass for a new one.
		if next.unsure {
			return nil, next.problem
		}
		if next.charter, err = s.loadCharter(ctx, next.topics); err != nil {
			return nil, err
		}
	}
	next.share()
	if !slices.EqualFunc(next.shares, last.shares, slices.Equal) {
		next.outdated = make(chan struct{})
		defer close(last.outdated)
	}
	s.layout.Store(next)
	return next, nil
}

func (s *Source) describe(ctx context.Context, next, last *layout) error {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range s.settings.Topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if resp.ClusterID != nil {
		next.cluster = *resp.ClusterID
	}
	next.topics, next.problem, next.unsure = map[string]topic{}, nil, false
	for _, described := range resp.Topics {
		if described.Topic == nil || !s.Reads(*described.Topic) {
			continue
		}
		name, t := *described.Topic, topic{id: described.TopicID, partitions: described.Partitions}
		if err := s.checkTopic(ctx, name, &described); err != nil {
			next.problem = errors.Join(next.problem, err)
			next.unsure = next.unsure || described.ErrorCode != kerr.UnknownTopicOrPartition.Code
			continue
		}
		if known := last.topics[name]; known.id == t.id {
			t.config = known.config
		}
		next.topics[name] = t
	}
	return nil
}

func (s *Source) checkTopic(ctx context.Context, name string, described *kmsg.MetadataResponseTopic) error {
	err, fixed := kerr.ErrorForCode(described.ErrorCode), s.options.FixedPartitions
	shape, create := s.settings.Create[name]
	switch missing := errors.Is(err, kerr.UnknownTopicOrPartition); {
	case missing && (create || fixed > 0):
		const brokerDefault = -1
		_, err = kadm.NewClient(s.client).CreateTopic(ctx,
			cmp.Or(fixed, int32(shape.Partitions), brokerDefault), cmp.Or(int16(shape.ReplicationFactor), brokerDefault), nil, name)
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			err = errJustCreated
		}
	case missing:
		return pipeline.Stop(fmt.Errorf("topic %q does not exist; create it, or correct source.kafka.topics", name))
	case err == nil && fixed > 0 && len(described.Partitions) != int(fixed):
		return pipeline.Stop(fmt.Errorf("topic %q has %d partitions, and its records are placed among %d; recreate it with that many", name, len(described.Partitions), fixed))
	}
	return explain(err, topicResource(name))
}

// describeConfigs fills in the config of each topic that lacks one.
func (s *Source) describeConfigs(ctx context.Context, topics map[string]topic) error {
	req := kmsg.NewPtrDescribeConfigsRequest()
	for name, t := range topics {
		if t.config == nil {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: keptConfig})
		}
	}
	if len(req.Resources) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	for _, described := range resp.Resources {
		t := topics[described.ResourceName]
		switch err := kerr.ErrorForCode(described.ErrorCode); {
		case errors.Is(err, kerr.TopicAuthorizationFailed): // Reading needs no such right.
			s.options.Log.Info("a copy of this topic gets its broker's default settings, as this user lacks DescribeConfigs", "topic", described.ResourceName)
		case err != nil:
			return err
		}
		t.config = map[string]string{}
		for _, setting := range described.Configs {
			if setting.Value != nil && setting.Source != kmsg.ConfigSourceDefaultConfig && slices.Contains(keptConfig, setting.Name) {
				t.config[setting.Name] = *setting.Value
			}
		}
		topics[described.ResourceName] = t
	}
	return nil
}

func (l *layout) share() {
	l.shares = make([][]partition, l.Lanes)
	for name, t := range l.topics {
		for _, p := range t.partitions {
			number := l.laneOf(name, p.Partition)
			l.shares[number] = append(l.shares[number], partition{
				place: place{name, p.Partition}, id: t.id, leader: p.Leader, leaderEpoch: p.LeaderEpoch,
				siblings: int32(len(t.partitions)), compacted: strings.Contains(t.config["cleanup.policy"], "compact"),
			})
		}
	}
	for _, share := range l.shares {
		slices.SortFunc(share, func(a, b partition) int { return a.compare(b.place) })
	}
}
