package pluggable

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/dapr/components-contrib/pubsub"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	protobuf "google.golang.org/protobuf/proto"
)

// PullMessages runs one subscription. daprd's first message names the topic, and its others are acknowledgements.
func (s *pubSubService) PullMessages(stream proto.PubSub_PullMessagesServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	component, err := s.pubSubs.get(ctx)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	topic := first.GetTopic()
	if topic == nil {
		return status.Error(codes.InvalidArgument, "the first message of PullMessages must name the topic")
	}
	p := &pull{stream: stream}
	if err := component.Subscribe(ctx, pubsub.SubscribeRequest{Topic: topic.GetName(), Metadata: topic.GetMetadata()}, p.deliver); err != nil {
		s.log.Error("cannot subscribe", "component", instanceName(ctx), "error", err) // daprd has already reported success
		return err
	}
	for {
		ack, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if waiter, ok := p.waiters.LoadAndDelete(ack.GetAckMessageId()); ok {
			waiter.(chan *proto.AckMessageError) <- ack.GetAckError()
		}
	}
}

type pull struct {
	stream  proto.PubSub_PullMessagesServer
	sending sync.Mutex
	lastID  atomic.Uint64
	waiters sync.Map // a channel for each message that awaits its acknowledgement, by id
}

// deliver returns only once the app has answered. That is what keeps order, as daprd handles messages concurrently.
func (p *pull) deliver(ctx context.Context, message *pubsub.NewMessage) error {
	response := &proto.PullMessagesResponse{
		Id: strconv.FormatUint(p.lastID.Add(1), 10), Data: message.Data, TopicName: message.Topic,
		Metadata: message.Metadata, ContentType: orEmpty(message.ContentType),
	}
	// Sent anyway, it would end the stream, which daprd never opens again.
	if size := protobuf.Size(response); size > maxReplyBytes {
		return fmt.Errorf("the message has %d bytes, and daprd takes at most %d from a pluggable component", size, maxReplyBytes)
	}
	acked := make(chan *proto.AckMessageError, 1)
	p.waiters.Store(response.GetId(), acked)
	defer p.waiters.Delete(response.GetId())

	p.sending.Lock()
	err := p.stream.Send(response)
	p.sending.Unlock()
	if err != nil {
		// A failed send ends the stream. Returning before that shows would look like a refusal by the app.
		<-ctx.Done()
		return err
	}
	select {
	case refusal := <-acked:
		if refusal != nil {
			return errors.New(refusal.GetMessage())
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
