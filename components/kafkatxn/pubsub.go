package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

const (
	// publishTimeout bounds a call whose caller sets no earlier deadline.
	publishTimeout = 30 * time.Second
	// publishBufferBytes bounds the records that wait for Kafka, and so the size of one.
	publishBufferBytes = 64 << 20
)

var errPubSubClosed = errors.New("the pubsub component is closed")

// PubSub is the Dapr component pubsub.kafka-txn.
type PubSub struct {
	host     *Host
	settings *kafkaconf.PubSub
	client   *kgo.Client // an idempotent producer, outside any transaction

	topics    sync.Map     // publishTopic by name
	preparing sync.Mutex   // so that a recreated topic is purged once
	publishes atomic.Int32 // spreads records without a key over the partitions

	lifetime      context.Context
	endLifetime   context.CancelFunc
	closing       sync.Mutex // orders new subscriptions with Close
	subscriptions sync.WaitGroup
}

// NewPubSub makes a component that commits with the state stores of host. Call Init before anything else.
func NewPubSub(host *Host) *PubSub {
	p := &PubSub{host: host}
	p.lifetime, p.endLifetime = context.WithCancel(context.Background())
	return p
}

// Init checks the metadata. It does not connect, so that daprd can start while Kafka is down.
func (p *PubSub) Init(_ context.Context, metadata pubsub.Metadata) (err error) {
	if p.settings, err = kafkaconf.ParsePubSub(metadata.Properties); err != nil {
		return err
	}
	opts := append(p.settings.Options(),
		kgo.RecordPartitioner(publishPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic("")}),
		kgo.ProducerBatchCompression(p.settings.Compression),
		kgo.ProducerBatchMaxBytesFn(p.batchLimit),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedBytes(publishBufferBytes),
		kgo.RecordDeliveryTimeout(publishTimeout),
	)
	if retries := p.settings.ProducerRetries; retries >= 0 {
		opts = append(opts, kgo.RecordRetries(retries))
	}
	p.client, err = kgo.NewClient(opts...)
	return err
}

// Features includes the capability that tells an app that it may send packed commits.
func (p *PubSub) Features() []pubsub.Feature {
	return []pubsub.Feature{pubsub.FeatureBulkPublish, pubsub.Feature(commit.Capability)}
}

// Ping reports whether a broker answers.
func (p *PubSub) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := untilDone(ctx, p.client.Ping); err != nil {
		return fmt.Errorf("ping Kafka: %w", kafkaconf.Explain(err, "the cluster"))
	}
	return nil
}

// Close ends the subscriptions, which commit what they have handled, and fails the publishes that still wait.
func (p *PubSub) Close() error {
	p.closing.Lock()
	p.endLifetime()
	p.closing.Unlock()
	p.subscriptions.Wait()
	if p.client != nil {
		p.client.Close()
	}
	return nil
}

// untilDone stops waiting for call when ctx ends. A request can outlast its context,
// when it is queued behind another one to a frozen broker.
func untilDone(ctx context.Context, call func(context.Context) error) error {
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from Kafka: %w", ctx.Err())
	}
}
