package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"golang.org/x/sync/semaphore"
)

const (
	// window bounds the bytes that await a confirmation.
	window = 8 << 20
	// messageWeight counts for each message besides its size. It keeps their number under the
	// 10,000 at which the client blocks, where nothing could interrupt it.
	messageWeight = 1 << 10
	// interruptGrace is how long confirmations are still awaited once the context has ended.
	interruptGrace = 2 * time.Second
)

// SendLines publishes each line of input as one message, in order, as soon as it is read. It stops
// at the first failure, and gives the number of messages that the broker confirmed. If it stops
// early, a goroutine stays in input's Read until that returns.
func SendLines(ctx context.Context, target Target, lines Lines, input io.Reader) (confirmed int, err error) {
	c, err := connect(ctx, target)
	s := &sender{unconfirmed: semaphore.NewWeighted(window)}
	if err == nil {
		defer c.close()
		s.producer, err = c.newProducer(ctx, target.Stream, stream.NewProducerOptions().SetBatchSize(1000))
	}
	if err == nil {
		err = s.run(ctx, lines, input)
		confirmed = int(s.confirmed.Load())
	}
	if err != nil {
		err = fmt.Errorf("send to stream %q at %s: %w", target.Stream, target.Address, err)
	}
	return confirmed, err
}

type sender struct {
	producer    *stream.Producer
	unconfirmed *semaphore.Weighted
	sent        int64
	confirmed   atomic.Int64
}

func (m *message) weight() int64 { return int64(m.size + messageWeight) }

func (s *sender) run(ctx context.Context, lines Lines, input io.Reader) error {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, giveUp) })()

	confirmations, closed := s.producer.NotifyPublishConfirmation(), s.producer.NotifyClose()
	go s.count(confirmations, stop)
	go func() {
		stop(fmt.Errorf("the connection ended: %s", (<-closed).Reason))
		giveUp()
	}()

	err := s.publish(sending, lines, input)
	waiting, cancel := context.WithTimeout(waiting, confirmTimeout)
	defer cancel()
	_ = s.unconfirmed.Acquire(waiting, window) // the counts below tell how that went

	missing := s.sent - s.confirmed.Load()
	if missing == 0 {
		return err
	}
	if err == nil {
		err = context.Cause(sending)
	}
	if err == nil {
		err = errSilent
	}
	return fmt.Errorf("%w; %d of %d messages sent are unconfirmed", err, missing, s.sent)
}

func (s *sender) publish(ctx context.Context, lines Lines, input io.Reader) error {
	// Reading has its own goroutine because nothing interrupts a read of a terminal.
	messages := make(chan *message, 32)
	var readErr error
	go func() {
		defer close(messages)
		for m, err := range lines.messages(input) {
			if readErr = err; err != nil {
				return
			}
			select {
			case messages <- m:
			case <-ctx.Done():
				readErr = context.Cause(ctx)
				return
			}
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case m, more := <-messages:
			if !more {
				return readErr
			}
			if s.unconfirmed.Acquire(ctx, m.weight()) != nil {
				return context.Cause(ctx)
			}
			if err := s.producer.Send(m); errors.Is(err, stream.FrameTooLarge) {
				return fmt.Errorf("line %d: with its id it does not fit in a frame; see the broker's stream.frame_max", m.line)
			} else if err != nil {
				return fmt.Errorf("line %d: %w", m.line, err)
			}
			s.sent++
		}
	}
}

func (s *sender) count(confirmations stream.ChannelPublishConfirm, stop context.CancelCauseFunc) {
	for statuses := range confirmations {
		var weight int64
		for _, status := range statuses {
			m := status.GetMessage().(*message)
			weight += m.weight()
			if status.IsConfirmed() {
				s.confirmed.Add(1)
			} else {
				stop(fmt.Errorf("line %d: %w", m.line, status.GetError()))
			}
		}
		s.unconfirmed.Release(weight)
	}
}
