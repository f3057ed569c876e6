package stream

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	maxSubscriptions = 255
	// replyPatience bounds a request to a broker that still sends heartbeats but answers nothing.
	replyPatience = 30 * time.Second
)

// Session shares a connection between goroutines. It carries no message data.
type Session struct {
	*Conn
	// freeIDs is a queue, so that a late frame for an old subscription rarely meets a new one.
	freeIDs chan uint8

	mu            sync.Mutex
	lastRequest   uint32
	waiting       map[uint32]chan *fields
	subscriptions map[uint8]*subscription
}

// subscription's callbacks run on the session's reading goroutine and must not wait.
type subscription struct {
	stream   string
	onChunk  func(Chunk)
	onUpdate func(active bool)
	onDrop   func()
}

// NewSession takes over a connection.
func NewSession(conn *Conn) *Session {
	s := &Session{
		Conn:          conn,
		freeIDs:       make(chan uint8, maxSubscriptions),
		waiting:       map[uint32]chan *fields{},
		subscriptions: map[uint8]*subscription{},
	}
	for id := range uint8(maxSubscriptions) {
		s.freeIDs <- id
	}
	go conn.keepSending(newFrame(keyHeartbeat), conn.heartbeat/2)
	go func() {
		var err error
		for err == nil {
			err = s.receive()
		}
		_ = s.fail(err)
	}()
	return s
}

// HasRoom reports whether another subscription fits.
func (s *Session) HasRoom() bool { return len(s.freeIDs) > 0 }

func (s *Session) receive() error {
	key, size, err := s.readHead()
	if err != nil {
		return err
	}
	if key == keyDeliver {
		id, chunk, left, err := s.readDeliver(size)
		if err != nil {
			return err
		}
		if sub := s.subscription(id); sub != nil && sub.onChunk != nil {
			sub.onChunk(chunk)
		}
		_, err = s.in.Discard(int(left))
		return err
	}
	body, err := s.readBody(key, size)
	if err != nil {
		return err
	}
	switch {
	case key == keyConsumerUpdate:
		request, id, active := body.u32(), body.u8(), body.u8() == 1
		if sub := s.subscription(id); sub != nil && sub.onUpdate != nil {
			sub.onUpdate(active)
		}
		const keepStart = 0
		return s.send(newFrame(keyConsumerUpdate | replyBit).u32(request).u16(uint16(codeOK)).u16(keepStart))
	case key == keyMetadataUpdate:
		body.u16()
		s.drop(body.str())
	case key&replyBit != 0:
		s.answer(body.u32(), body)
	}
	return nil
}

func (s *Session) subscription(id uint8) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscriptions[id]
}

func (s *Session) drop(stream string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subscriptions {
		if sub.stream == stream {
			sub.onDrop()
		}
	}
}

func (s *Session) answer(request uint32, reply *fields) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if caller, found := s.waiting[request]; found {
		delete(s.waiting, request)
		caller <- reply
	}
}

// call gives the reply after its correlation id.
func (s *Session) call(ctx context.Context, request frame) (*fields, error) {
	reply := make(chan *fields, 1)
	s.mu.Lock()
	s.lastRequest++
	s.waiting[s.lastRequest] = reply
	request = request.numbered(s.lastRequest)
	s.mu.Unlock()
	if err := s.send(request); err != nil {
		return nil, s.fail(err)
	}
	select {
	case body := <-reply:
		return body, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-s.life.Done():
		return nil, s.Err()
	case <-time.After(replyPatience):
		return nil, s.fail(fmt.Errorf("the broker has not answered a request for %s", replyPatience))
	}
}

// ask is call for the replies that start with a code.
func (s *Session) ask(ctx context.Context, request frame) (*fields, error) {
	reply, err := s.call(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply, reply.status()
}

// subscribe uses an id taken from freeIDs, and gives it back if it fails.
func (s *Session) subscribe(ctx context.Context, id uint8, sub *subscription, request frame) error {
	s.mu.Lock()
	s.subscriptions[id] = sub
	s.mu.Unlock()
	_, err := s.ask(ctx, request)
	if err != nil {
		s.unsubscribe(id)
	}
	return err
}

// unsubscribe goes on in the background, so that no caller's context can leave a subscription behind.
// The broker may have dropped the subscription already, so its code does not matter.
func (s *Session) unsubscribe(id uint8) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = s.call(context.Background(), newRequest(keyUnsubscribe).u8(id))
		s.mu.Lock()
		delete(s.subscriptions, id)
		s.mu.Unlock()
		s.freeIDs <- id
	}()
	return done
}
