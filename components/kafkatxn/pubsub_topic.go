package kafkatxn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/components/kafkaconf"
	"sluice/components/wait"
)

const (
	// autoCreateWait is how long a topic may take to appear. A broker answers "unknown topic"
	// both when it will not create one and while it is doing so.
	autoCreateWait = 3 * time.Second
	autoCreatePoll = 50 * time.Millisecond

	smallestBatchLimit   = 512     // that franz-go takes
	unpreparedBatchLimit = 1 << 20 // franz-go asks for a limit when it starts, naming no topic
)

// publishTopic is what was last found out about a topic.
type publishTopic struct {
	id         [16]byte
	batchLimit int32
	missed     bool // a publish has failed to find it since
}

// prepareTopic makes sure, before the first record for it, that a topic exists, and learns its size limit.
// Asking also brings out a refused login or certificate, which a produce would hide behind retries.
func (p *PubSub) prepareTopic(ctx context.Context, name string) error {
	if p.lifetime.Err() != nil {
		return errPubSubClosed
	}
	if topic, known := p.knownTopic(name); known && !topic.missed {
		return nil
	}
	if !kafkaconf.ValidTopic(name) {
		return errors.New(kafkaconf.TopicRule)
	}
	return untilDone(ctx, func(ctx context.Context) error {
		id, err := p.awaitAutoCreation(ctx, name)
		if err != nil {
			return err
		}
		limit, err := topicLimit(ctx, p.client, name)
		if err != nil {
			return err
		}
		limit = min(max(limit, smallestBatchLimit), cmp.Or(p.settings.MaxMessageBytes, publishBufferBytes))

		p.preparing.Lock()
		defer p.preparing.Unlock()
		// The client writes to a recreated topic only after a purge. On the same topic a purge
		// would restart the sequence numbers, and the broker could drop new records as repeats.
		if old, known := p.knownTopic(name); known && old.id != id {
			p.client.PurgeTopicsFromClient(name)
		}
		p.topics.Store(name, publishTopic{id: id, batchLimit: int32(limit)})
		return nil
	})
}

func (p *PubSub) awaitAutoCreation(ctx context.Context, name string) (id [16]byte, err error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	req.AllowAutoTopicCreation = true
	for waited := time.Duration(0); ; waited += autoCreatePoll {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return id, err
		}
		for _, topic := range resp.Topics {
			id, err = topic.TopicID, kerr.ErrorForCode(topic.ErrorCode)
		}
		switch {
		case !kerr.IsRetriable(err):
			return id, err
		case waited >= autoCreateWait:
			return id, fmt.Errorf("it does not exist and the broker did not create it; create it, or set auto.create.topics.enable: %w", err)
		}
		if err := wait.For(ctx, autoCreatePoll); err != nil {
			return id, err
		}
	}
}

func (p *PubSub) knownTopic(name string) (publishTopic, bool) {
	found, _ := p.topics.Load(name)
	topic, known := found.(publishTopic)
	return topic, known
}

func (p *PubSub) batchLimit(name string) int32 {
	topic, _ := p.knownTopic(name)
	return cmp.Or(topic.batchLimit, unpreparedBatchLimit)
}

// missTopic makes the next publish look the topic up again.
func (p *PubSub) missTopic(name string) {
	if old, known := p.knownTopic(name); known {
		p.topics.CompareAndSwap(name, old, publishTopic{id: old.id, batchLimit: old.batchLimit, missed: true})
	}
}
