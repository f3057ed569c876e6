package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	streammessage "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
)

const (
	// roundMessages are sent before their confirmations are awaited. The client sets memory aside
	// for that many in each producer.
	roundMessages = 2000
	roundBytes    = 4 << 20
	// maxFrame is the most that the client offers the broker. It does not tell what they agree on.
	maxFrame = 1 << 20
	// messageOverhead is a message's publishing id and length in a frame.
	messageOverhead = 12
)

// encoded is a message for the client, which calls no other methods to publish one.
type encoded struct {
	streammessage.StreamMessage
	bytes []byte
	id    int64
}

func (m *encoded) MarshalBinary() ([]byte, error) { return m.bytes, nil }
func (m *encoded) GetPublishingId() int64         { return m.id } //nolint:revive // the client's name
func (m *encoded) HasPublishingId() bool          { return true } //nolint:revive // the client's name
func (m *encoded) size() int                      { return len(m.bytes) + messageOverhead }

// outlet is a producer, and its share of the round being gathered.
type outlet struct {
	producer *stream.Producer
	waiting  []streammessage.StreamMessage
}

// publisher sends rounds of messages through the outlets of one connection. After any error but
// stream.FrameTooLarge it is not used again, because the client may still hold its messages.
type publisher struct {
	*connection
	// sound ends at the first failure of any producer.
	sound context.Context
	fail  context.CancelCauseFunc

	round       []*outlet
	unconfirmed atomic.Int64
	confirmed   chan struct{}
	// A frame's messages may come to fits bytes for certain, and are tried up to tries.
	fits, tries int
}

func newPublisher(ctx context.Context, c *connection) *publisher {
	p := &publisher{connection: c, confirmed: make(chan struct{}, 1), tries: maxFrame / 2}
	p.sound, p.fail = context.WithCancelCause(ctx)
	return p
}

// newOutlet takes the name under which the broker drops ids that do not grow, or none.
func (p *publisher) newOutlet(streamName, producerName string) (*outlet, error) {
	producer, err := p.newProducer(p.sound, streamName, stream.NewProducerOptions().SetProducerName(producerName).SetQueueSize(roundMessages))
	if err != nil {
		return nil, fmt.Errorf("stream %q: %w", streamName, err)
	}
	confirmations, closed := producer.NotifyPublishConfirmation(), producer.NotifyClose()
	go func() { p.fail(fmt.Errorf("stream %q: the connection ended: %s", streamName, (<-closed).Reason)) }()
	go func() {
		for statuses := range confirmations {
			p.count(streamName, statuses)
		}
	}()
	return &outlet{producer: producer}, nil
}

func (p *publisher) count(streamName string, statuses []*stream.ConfirmationStatus) {
	var confirmed int64
	for _, status := range statuses {
		if status.IsConfirmed() {
			confirmed++
		} else if err := status.GetError(); !errors.Is(err, stream.FrameTooLarge) { // sendFrames has that one
			p.fail(fmt.Errorf("stream %q: %w", streamName, err))
		}
	}
	if confirmed > 0 && p.unconfirmed.Add(-confirmed) == 0 {
		p.confirmed <- struct{}{}
	}
}

func (p *publisher) add(to *outlet, m *encoded) {
	if len(to.waiting) == 0 {
		p.round = append(p.round, to)
	}
	to.waiting = append(to.waiting, m)
}

// publish returns once the broker has confirmed the round, which holds that many messages.
func (p *publisher) publish(messages int) error {
	p.unconfirmed.Store(int64(messages))
	return p.call(p.sound, confirmTimeout, errSilent, func(ctx context.Context) error {
		round := p.round
		p.round = p.round[:0]
		for _, o := range round {
			waiting := o.waiting
			o.waiting = o.waiting[:0]
			if err := p.sendFrames(o.producer, waiting); err != nil {
				return err
			}
		}
		select {
		case <-p.confirmed:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// sendFrames gives stream.FrameTooLarge only for a message that is larger than fits.
func (p *publisher) sendFrames(producer *stream.Producer, messages []streammessage.StreamMessage) error {
	for len(messages) > 0 {
		n, size := 1, messages[0].(*encoded).size()
		for ; n < len(messages) && size+messages[n].(*encoded).size() <= p.tries; n++ {
			size += messages[n].(*encoded).size()
		}
		switch err := producer.BatchSend(messages[:n]); {
		case err == nil:
			messages, p.fits = messages[n:], max(p.fits, size)
		case n > 1 && errors.Is(err, stream.FrameTooLarge):
			p.tries = size / 2
		default:
			return err
		}
	}
	return nil
}
