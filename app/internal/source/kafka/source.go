// Package kafka reads Kafka topics, as a read_committed consumer sees them. docs/kafka.md describes it.
//
// It makes Kafka's requests itself, on franz-go's connections. franz-go's consumer allocates for
// each record, hides transaction markers and gaps, and shares out partitions where sluice shares lanes.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/kafkaconf"
)

const (
	// requestTimeout bounds a wait on a silent broker.
	requestTimeout = 15 * time.Second

	defaultLanes          = 16
	defaultSessionTimeout = 6 * time.Second
)

// Options are what a Source needs beside its settings.
type Options struct {
	// Connection reaches the cluster.
	Connection []kgo.Opt
	// Group is used unless the settings name one. A source that acquires no lane needs none.
	Group string
	// Documents keep the pipeline's charter under CharterKey. A source that stores no position needs none.
	Documents  pipeline.Documents
	CharterKey string
	// LanePrefix goes before the name of each lane.
	LanePrefix string
	// FixedPartitions, if set, is the partition count of each listed topic. A missing one is created.
	FixedPartitions int32
	// Hidden topics never match a pattern.
	Hidden []string
	// Events takes content-type and a binary-mode CloudEvent's attributes out of the headers.
	Events bool
	// Growth may be nil. It gives the memory that a record will take beyond its own, which counts against its batch.
	Growth func(*record.Record) int
	// Vet may refuse to read the topics that were found. It may be nil.
	Vet func(ctx context.Context, cluster string, topics []string) error
	Log *slog.Logger
}

// Source is the pipeline.Source of Kafka topics.
type Source struct {
	settings *config.Kafka
	options  Options
	matches  func(topic string) bool
	client   *kgo.Client
	group    *group

	// surveying lets one caller at a time renew layout.
	surveying *semaphore.Weighted
	layout    atomic.Pointer[layout]
}

// New connects to nothing yet.
func New(settings *config.Kafka, options Options) (*Source, error) {
	options.Group = cmp.Or(settings.Group, options.Group)
	// The loop retries, and shows why meanwhile.
	options.Connection = append(slices.Clip(options.Connection), kgo.RequestRetries(3), kgo.BrokerMaxReadBytes(maxResponseBytes))
	client, err := kgo.NewClient(options.Connection...)
	if err != nil {
		return nil, err
	}
	s := &Source{settings: settings, options: options, matches: settings.Matcher(), client: client, surveying: semaphore.NewWeighted(1)}
	s.group = newGroup(s, cmp.Or(settings.SessionTimeout, defaultSessionTimeout))
	return s, nil
}

// Reads reports whether a topic of this name would be read, if it existed.
func (s *Source) Reads(topic string) bool {
	return s.matches(topic) && (s.settings.Pattern == "" || !slices.Contains(s.options.Hidden, topic))
}

// Cluster gives the cluster's id, once lanes have been listed.
func (s *Source) Cluster() string { return cmp.Or(s.layout.Load(), new(layout)).cluster }

// TopicConfig gives the settings that a copy of a topic needs to keep what the topic keeps, once lanes have been listed.
func (s *Source) TopicConfig(topic string) map[string]string {
	return cmp.Or(s.layout.Load(), new(layout)).topics[topic].config
}

// Lanes implements pipeline.Source. It lists those that hold a partition.
func (s *Source) Lanes(ctx context.Context) ([]pipeline.Lane, error) {
	found, err := s.survey(ctx, 0)
	if err != nil {
		return nil, err
	}
	var lanes []pipeline.Lane
	for number, share := range found.shares {
		if len(share) > 0 {
			lanes = append(lanes, &lane{s, number})
		}
	}
	return lanes, found.problem
}

// Close implements pipeline.Source.
func (s *Source) Close() {
	s.group.close()
	s.client.Close()
}

func partitionName(topic string, index int32) string { return topic + "-" + strconv.Itoa(int(index)) }

func topicResource(name string) string { return fmt.Sprintf("topic %q", name) }

// explain names the resource, and stops for what needs a person.
func explain(err error, resource string) error {
	switch {
	case err == nil || pipeline.IsStop(err):
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: the source's brokers did not answer in time: %w", resource, err)
	}
	explained := fmt.Errorf("%s: %w", resource, kafkaconf.Explain(err, resource))
	if kafkaconf.NeedsOperator(err) {
		return pipeline.Stop(explained)
	}
	return explained
}
