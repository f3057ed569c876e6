package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/test/replica"
)

const (
	// manyPipelines is a large installation, and fewPipelines a tenth of it.
	manyPipelines = 200
	fewPipelines  = manyPipelines / 10

	anyPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %s}
spec:
  source: %s
  sink: {pubsub: {component: kafka, topic: %s, format: cloudevents, partition: key}}
  state: {component: offsets}
`
)

// site is where a job keeps many small streams, topics and sluices, to clear them all away at its end.
type site struct {
	*arena
	admin           *kadm.Client
	streams, topics []string
	undo            []func()
}

// onSite makes a comparison of a job that needs a site.
func onSite(measure func(context.Context, *site, options) ([]row, error)) comparison {
	return func(ctx context.Context, a *arena, o options) ([]row, error) {
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(a.Kafka.Brokers()), kgo.MetadataMinAge(50*time.Millisecond))
		if err != nil {
			return nil, err
		}
		defer admin.Close()
		s := &site{arena: a, admin: admin}
		rows, err := measure(ctx, s, o)
		return rows, errors.Join(err, s.clear(ctx))
	}
}

func (s *site) clear(ctx context.Context) error {
	for _, undo := range s.undo {
		undo()
	}
	_, err := s.admin.DeleteTopics(ctx, s.topics...)
	return errors.Join(err, s.deleteStreams(s.streams), awaitDeletion(ctx))
}

// newTopicName reserves a name, and those that sluice derives from it.
func (s *site) newTopicName(suffixes ...string) string {
	name := s.newName()
	for _, suffix := range append(suffixes, "") {
		s.topics = append(s.topics, name+suffix)
	}
	return name
}

func (s *site) newStateTopic() string { return s.newTopicName(".guard") }

func (s *site) newTopic(ctx context.Context, partitions int) (*topic, error) {
	t, err := createTopicOf(ctx, s.Kafka.Brokers(), s.newTopicName(".saga"), int32(partitions))
	if err == nil {
		s.undo = append(s.undo, t.client.Close)
	}
	return t, err
}

// newFilledTopic deals the first orders to its partitions.
func (s *site) newFilledTopic(ctx context.Context, partitions, count int) (*topic, error) {
	t, err := s.newTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	records := make([]*kgo.Record, count)
	for n := range records {
		records[n] = &kgo.Record{Partition: int32(n % partitions), Key: appendKey(nil, n), Value: appendBody(nil, n)}
	}
	return t, producer.ProduceSync(ctx, records...).FirstErr()
}

// newStreams deals the first orders to streams, in runs of each.
func (s *site) newStreams(ctx context.Context, count, each int) ([]string, error) {
	names := make([]string, count)
	for i := range names {
		names[i] = s.newName()
	}
	s.streams = append(s.streams, names...)
	return names, s.addOrders(ctx, names, 0, each)
}

// addOrders gives each stream the next run of orders.
func (s *site) addOrders(ctx context.Context, streams []string, first, each int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, name := range streams {
		group.Go(func() error {
			p, err := newPublisher(s.RabbitMQ.StreamAddr(), name)
			if err != nil {
				return err
			}
			defer p.env.Close()
			for n, end := first+i*each, first+(i+1)*each; n < end && err == nil; n += publishBatch {
				err = p.send(ctx, n, min(n+publishBatch, end))
			}
			return errors.Join(err, p.reserve(ctx, maxUnconfirmed))
		})
	}
	return group.Wait()
}

// streamSource takes the key streams or superStreams.
func (s *site) streamSource(key, name string) string {
	host, port, _ := net.SplitHostPort(s.RabbitMQ.StreamAddr())
	return fmt.Sprintf("{rabbitmq: {host: %s, port: %s, username: guest, password: guest, %s: [%s], start: first, key: messageId}}", host, port, key, name)
}

func topicSource(name string) string {
	return fmt.Sprintf("{kafka: {component: kafka, topics: [%s]}}", name)
}

// bridges is a Pipeline for each stream, with that stream's name after a prefix. more is the end of each spec.
func (s *site) bridges(prefix string, streams []string, topic, more string) string {
	var text strings.Builder
	for _, name := range streams {
		fmt.Fprintf(&text, anyPipeline+"%s", prefix+name, s.streamSource("streams", name), topic, more)
	}
	return text.String()
}

// installation is a sluice in a folder of its own, so that it can run beside others.
type installation struct {
	job
	dir string
}

func (s *site) install(ctx context.Context, mode replica.Mode, stateTopic, pipelines string) (installation, error) {
	dir, err := os.MkdirTemp(s.dir, "site")
	if err != nil {
		return installation{}, err
	}
	j, err := (&arena{Brokers: s.Brokers, dir: dir}).startResources(ctx, mode, replica.Components(mode, s.Kafka.Brokers(), stateTopic, dir)+pipelines)
	if err == nil {
		s.undo = append(s.undo, j.replica.Stop)
	}
	return installation{j, dir}, err
}

// addConnectors makes one for each stream, with that stream's name.
func (s *site) addConnectors(ctx context.Context, to installation, streams []string, topic string) error {
	for _, name := range streams {
		if err := (&worker{Process: to.replica.App, url: to.replica.URL}).put(ctx, name, s.restConnector(name, topic)); err != nil {
			return err
		}
	}
	return nil
}

// running counts the lanes that are claimed and being read.
func (j job) running(ctx context.Context) (int, error) {
	readiness, err := j.replica.Readiness(ctx)
	return len(slices.DeleteFunc(readiness.Partitions(), func(p replica.Partition) bool { return p.State != "running" })), err
}

func (j job) awaitRunning(ctx context.Context, lanes int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return j.replica.App.WaitUntil(ctx, func(ctx context.Context) error {
		running, err := j.running(ctx)
		if err == nil && running < lanes {
			err = fmt.Errorf("%d of %d lanes run", running, lanes)
		}
		return err
	})
}
