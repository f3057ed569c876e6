package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"sluice/components/kafkaconf"
)

const (
	// fetchWait is short because a partition that is resumed must wait for the running fetch to end.
	fetchWait         = 200 * time.Millisecond
	groupFetchBytes   = 16 << 20
	maxUnpackedBytes  = 128 << 20 // of one compressed batch
	offsetCommitEvery = time.Second
	// leaveTimeout bounds the last commit and the goodbye to the group.
	leaveTimeout = 3 * time.Second
)

// subscription is one member of the consumer group, reading one topic.
type subscription struct {
	component  *PubSub
	settings   *kafkaconf.Consumer
	topic      string
	raw        bool
	handler    pubsub.Handler
	log        *slog.Logger
	client     *kgo.Client
	started    chan struct{} // closed once client is set, which can be after its first callback
	disconnect context.CancelFunc
	topicGone  atomic.Bool

	mu      sync.Mutex
	workers map[int32]*partitionWorker
}

// Subscribe delivers the committed messages of a topic until ctx ends: at least once, one at a time
// within a partition, and partitions side by side. It returns at once; trouble with Kafka is logged and retried.
func (p *PubSub) Subscribe(ctx context.Context, req pubsub.SubscribeRequest, handler pubsub.Handler) error {
	if err := p.subscribe(ctx, req, handler); err != nil {
		return fmt.Errorf("subscribe to topic %q: %w", req.Topic, err)
	}
	return nil
}

func (p *PubSub) subscribe(ctx context.Context, req pubsub.SubscribeRequest, handler pubsub.Handler) error {
	raw, err := isRawPayload(req.Metadata)
	switch {
	case err != nil:
		return err
	case !kafkaconf.ValidTopic(req.Topic):
		return errors.New(kafkaconf.TopicRule)
	case p.settings.Consumer.Group == "":
		return errors.New("the component has no consumerGroup; set it in its metadata")
	}
	join := func(fromOldest bool) (*subscription, error) {
		s := &subscription{
			component: p, settings: &p.settings.Consumer, topic: req.Topic, raw: raw, handler: handler,
			log:     p.host.log.With("topic", req.Topic, "group", p.settings.Consumer.Group),
			workers: map[int32]*partitionWorker{},
			started: make(chan struct{}),
		}
		return s, s.connect(fromOldest)
	}

	p.closing.Lock()
	defer p.closing.Unlock()
	if p.lifetime.Err() != nil {
		return errPubSubClosed
	}
	s, err := join(p.settings.Consumer.FromOldest)
	if err != nil {
		return err
	}
	p.subscriptions.Go(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(p.lifetime, cancel)()
		for {
			s.poll(ctx)
			s.leave()
			if ctx.Err() != nil {
				return
			}
			s.log.Warn("the topic was deleted; reading any new topic of that name from its start")
			var err error
			if s, err = join(true); err != nil {
				s.log.Error("cannot subscribe again", "error", err)
				return
			}
		}
	})
	return nil
}

func (s *subscription) connect(fromOldest bool) (err error) {
	connected, disconnect := context.WithCancel(context.Background())
	s.disconnect = disconnect
	opts := append(s.options(), kgo.WithContext(connected))
	if !fromOldest {
		opts = append(opts, kgo.AdjustFetchOffsetsFn(s.pinNewest))
	}
	s.client, err = kgo.NewClient(opts...)
	close(s.started)
	return err
}

func (s *subscription) leave() {
	defer s.disconnect()
	defer time.AfterFunc(leaveTimeout, s.disconnect).Stop()
	s.client.CloseAllowingRebalance() // revokes the partitions
}

func (s *subscription) options() []kgo.Opt {
	return append(s.component.settings.Options(),
		kgo.ConsumerGroup(s.settings.Group),
		kgo.ConsumeTopics(s.topic),
		kgo.AllowAutoTopicCreation(),
		kgo.Balancers(s.settings.Balancer),
		kgo.HeartbeatInterval(s.settings.HeartbeatInterval),
		kgo.SessionTimeout(s.settings.SessionTimeout),

		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // to commit past them, or the group would show a lag for ever
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchMinBytes(s.settings.FetchMinBytes),
		kgo.FetchMaxPartitionBytes(s.settings.FetchBytes),
		kgo.FetchMaxBytes(max(groupFetchBytes, s.settings.FetchBytes)),
		kgo.MaxDecompressBatchBytes(maxUnpackedBytes),
		kgo.WithHooks(&connectionWatch{log: s.log, often: rate.Sometimes{Interval: 10 * time.Second}}),

		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(offsetCommitEvery),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(s.revoked),
		kgo.OnPartitionsLost(s.stopWorkers),
	)
}

// poll returns when ctx ends or the topic is gone: a client never reads another topic of the same name.
func (s *subscription) poll(ctx context.Context) {
	logging := rate.Sometimes{Interval: 10 * time.Second}
	for {
		fetches := s.client.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if len(fetched.Records) > 0 {
				s.worker(ctx, fetched.Partition).add(fetched.Records)
			}
		})
		s.client.AllowRebalance()
		if errors.Is(fetches.Err(), kerr.UnknownTopicID) {
			s.topicGone.Store(true)
			return
		}
		if err := fetches.Err(); err != nil {
			logging.Do(func() { s.log.Error("cannot read from Kafka; retrying", "error", s.explain(err)) })
			select {
			case <-ctx.Done():
			case <-time.After(s.settings.RetryInterval):
			}
		}
	}
}

func (s *subscription) explain(err error) error {
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		return kafkaconf.Explain(err, fmt.Sprintf("group %q", s.settings.Group))
	}
	return kafkaconf.Explain(err, topicResource(s.topic))
}

func (s *subscription) worker(ctx context.Context, partition int32) *partitionWorker {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers[partition] == nil {
		s.workers[partition] = startPartitionWorker(ctx, s, partition)
	}
	return s.workers[partition]
}

func (s *subscription) revoked(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
	s.stopWorkers(ctx, client, partitions)
	if s.topicGone.Load() { // before Kafka 4.2 a commit would count for the new topic
		return
	}
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		s.log.Warn("cannot commit offsets; the latest messages will be delivered again", "error", s.explain(err))
	}
}

func (s *subscription) stopWorkers(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, partition := range partitions[s.topic] {
		if w := s.workers[partition]; w != nil {
			stopping.Go(w.stop)
			delete(s.workers, partition)
		}
	}
	stopping.Wait()
}

// connectionWatch logs the failed connections that the client retries in silence.
type connectionWatch struct {
	log   *slog.Logger
	often rate.Sometimes
}

var _ kgo.HookBrokerConnect = (*connectionWatch)(nil)

func (w *connectionWatch) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		w.often.Do(func() {
			w.log.Error("cannot connect to Kafka; retrying", "host", broker.Host, "port", broker.Port, "error", kafkaconf.Explain(err, "the cluster"))
		})
	}
}
