package kafkatxn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"sluice/components/kafkaconf"
	"sluice/components/wait"
)

// producer is a transactional id from taking it until the first error. It makes Kafka's requests
// itself, on franz-go's connections, for three reasons:
//
//   - franz-go's producer takes records one by one, which was half of sluice's CPU time.
//   - It never repeats a Produce or an EndTxn, and never takes the id back. After an error the id is
//     taken anew, and the new epoch shuts out any request of the old one that is still on its way.
//   - It adds partitions to a transaction explicitly, as before KIP-890, which every broker allows.
//     Left to the broker, a transaction that closely follows another waits 20 ms.
type producer struct {
	client  *kgo.Client
	txnID   string
	id      producerID
	timeout time.Duration

	routes map[string]*route
	// loaded have unsent batches, and joined are in the open transaction.
	loaded, joined []*outlet
	// written is closed, for each broker, once the last request to it is on the wire.
	written map[int32]chan struct{}
}

type producerID struct {
	id    int64
	epoch int16
}

// explicitTransactions are the last versions before KIP-890's.
var explicitTransactions = sync.OnceValue(func() *kversion.Versions {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.AddPartitionsToTxn.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	return versions
})

// retryTimeout forbids a second EndTxn: a first that was only delayed would commit half of the next transaction.
func retryTimeout(key int16) time.Duration {
	if key == kmsg.EndTxn.Int16() {
		return time.Nanosecond
	}
	return requestTimeout
}

func newProducer(settings *kafkaconf.State, txnID string) (*producer, error) {
	client, err := kgo.NewClient(slices.Concat(quickRetries(), settings.Options(),
		[]kgo.Opt{kgo.MaxVersions(explicitTransactions()), kgo.RetryTimeoutFn(retryTimeout)})...)
	if err != nil {
		return nil, err
	}
	return &producer{client: client, txnID: txnID, timeout: settings.TransactionTimeout, routes: map[string]*route{}, written: map[int32]chan struct{}{}}, nil
}

// init shuts out the id's last holder and aborts its open transaction.
func (p *producer) init(ctx context.Context) error {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &p.txnID, int32(p.timeout.Milliseconds())
	return p.explain(whileCoordinatorIsBusy(ctx, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		p.id = producerID{resp.ProducerID, resp.ProducerEpoch}
		return kerr.ErrorForCode(resp.ErrorCode)
	}))
}

func (p *producer) explain(err error) error {
	return explain(err, fmt.Sprintf("transactional id %q", p.txnID))
}

// whileCoordinatorIsBusy repeats a request that was turned away, and so had no effect, because the
// last transaction's markers are still being written.
func whileCoordinatorIsBusy(ctx context.Context, request func() error) error {
	for pause := time.Millisecond; ; pause = min(pause*5/4, 200*time.Millisecond) {
		if err := request(); !errors.Is(err, kerr.ConcurrentTransactions) || wait.For(ctx, pause) != nil {
			return err
		}
	}
}

func (p *producer) routeTo(ctx context.Context, to *target) (*route, error) {
	r := p.routes[to.name]
	if r == nil {
		r = newRoute(to)
		p.routes[to.name] = r
	}
	return r, r.refresh(ctx, p.client, to)
}

// join adds to the transaction, and so begins it, the partitions that it lacks.
func (p *producer) join(ctx context.Context, outlets []*outlet) error {
	byTopic, unvetted := partitionSet{}, partitionSet{}
	for _, o := range outlets {
		if !o.inTransaction {
			o.inTransaction, p.joined = true, append(p.joined, o)
			byTopic[o.route.name] = append(byTopic[o.route.name], o.index)
		}
		if !o.vetted {
			o.vetted, unvetted[o.route.name] = true, append(unvetted[o.route.name], o.index)
		}
	}
	if len(byTopic) == 0 {
		return nil
	}
	if err := p.addPartitions(ctx, byTopic); err != nil {
		return err
	}
	return p.vet(ctx, unvetted)
}

func (p *producer) addPartitions(ctx context.Context, byTopic partitionSet) error {
	req := kmsg.NewPtrAddPartitionsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = p.txnID, p.id.id, p.id.epoch
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: partitions})
	}
	return whileCoordinatorIsBusy(ctx, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return p.explain(err)
		}
		for _, topic := range resp.Topics {
			for _, partition := range topic.Partitions {
				// When one partition is refused, the others say only that they were not tried.
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil && !errors.Is(err, kerr.OperationNotAttempted) {
					return p.explainFor(topic.Topic, err)
				}
			}
		}
		return nil
	})
}

func (p *producer) explainFor(topic string, err error) error {
	if isFenced(err) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return p.explain(err)
	}
	return explain(err, topicResource(topic))
}

// end commits or aborts the transaction. All its batches must have been acknowledged.
func (p *producer) end(ctx context.Context, commit bool) error {
	for _, o := range p.joined {
		o.inTransaction, o.lastBatchBytes = false, 0
	}
	p.joined = p.joined[:0]
	req := kmsg.NewPtrEndTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Commit = p.txnID, p.id.id, p.id.epoch, commit
	return p.explain(whileCoordinatorIsBusy(ctx, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	}))
}
