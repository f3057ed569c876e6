package pluggable

import (
	"context"
	"log/slog"
	"slices"

	daprmeta "github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc"
)

type pubSubService struct {
	pubSubs *instances[PubSub]
	log     *slog.Logger
}

// pubSubDescription is the generated service, except that Publish is decoded into pooled memory.
func pubSubDescription() *grpc.ServiceDesc {
	description := proto.PubSub_ServiceDesc
	description.Methods = slices.Clone(description.Methods)
	i := slices.IndexFunc(description.Methods, func(m grpc.MethodDesc) bool { return m.MethodName == "Publish" })
	description.Methods[i].Handler = func(service any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var req pooledPublish
		if err := decode(&req); err != nil {
			return nil, err
		}
		response, err := service.(*pubSubService).Publish(ctx, &req.PublishRequest)
		if err == nil { // after an error the component may still be sending the bytes
			req.release()
		}
		return response, err
	}
	return &description
}

func (s *pubSubService) Init(ctx context.Context, req *proto.PubSubInitRequest) (*proto.PubSubInitResponse, error) {
	return &proto.PubSubInitResponse{}, s.pubSubs.replace(ctx, req.GetMetadata(), func(component PubSub, base daprmeta.Base) error {
		return component.Init(ctx, pubsub.Metadata{Base: base})
	})
}

func (s *pubSubService) Features(ctx context.Context, _ *proto.FeaturesRequest) (*proto.FeaturesResponse, error) {
	component, err := s.pubSubs.get(ctx)
	if err != nil {
		return nil, err
	}
	return featureNames(component.Features()), nil
}

func (s *pubSubService) Ping(ctx context.Context, _ *proto.PingRequest) (*proto.PingResponse, error) {
	component, err := s.pubSubs.get(ctx)
	if err != nil {
		return nil, err
	}
	return &proto.PingResponse{}, pubsub.Ping(ctx, component)
}

func (s *pubSubService) Publish(ctx context.Context, req *proto.PublishRequest) (*proto.PublishResponse, error) {
	component, err := s.pubSubs.get(ctx)
	if err != nil {
		return nil, err
	}
	return &proto.PublishResponse{}, component.Publish(ctx, &pubsub.PublishRequest{
		Data: req.GetData(), PubsubName: req.GetPubsubName(), Topic: req.GetTopic(),
		Metadata: req.GetMetadata(), ContentType: optional(req.GetContentType()),
	})
}

// BulkPublish fails as a whole if any entry failed. The protocol can list failed entries only in an answer of OK,
// which daprd's HTTP API reports to the app as complete success.
func (s *pubSubService) BulkPublish(ctx context.Context, req *proto.BulkPublishRequest) (*proto.BulkPublishResponse, error) {
	component, err := s.pubSubs.get(ctx)
	if err != nil {
		return nil, err
	}
	_, err = component.BulkPublish(ctx, &pubsub.BulkPublishRequest{
		PubsubName: req.GetPubsubName(), Topic: req.GetTopic(), Metadata: req.GetMetadata(),
		Entries: convert(req.GetEntries(), func(e *proto.BulkMessageEntry) pubsub.BulkMessageEntry {
			return pubsub.BulkMessageEntry{EntryId: e.GetEntryId(), Event: e.GetEvent(), ContentType: e.GetContentType(), Metadata: e.GetMetadata()}
		}),
	})
	return &proto.BulkPublishResponse{}, err
}
