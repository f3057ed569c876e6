// Package pluggable serves a state store and a pubsub to daprd as pluggable components.
package pluggable

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/dapr/components-contrib/state"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
)

const (
	// maxRequestBytes is well above daprd's own limit on an app's request, 4 MiB unless raised.
	maxRequestBytes = 128 << 20
	// maxReplyBytes is the most that daprd takes from a component. It has no setting.
	maxReplyBytes = 4 << 20
	// windowBytes lets several large publishes cross the socket without waiting for flow control.
	windowBytes     = 16 << 20
	readBufferBytes = 256 << 10
	// streamWorkers keep their stacks, which a goroutine for each call would grow anew. Calls past them still get one.
	streamWorkers = 128
)

// Store is a state store with transactions.
type Store interface {
	state.Store
	state.TransactionalStore
}

// PubSub is a pubsub with bulk publishing. Once Publish has returned nil it must not use the request's Data,
// as that memory is reused. After an error it may.
type PubSub interface {
	pubsub.PubSub
	pubsub.BulkPublisher
}

// Server makes a component for each instance that daprd initialises.
type Server struct {
	NewStore  func() Store
	NewPubSub func() PubSub
	Log       *slog.Logger
	// Linger is the longest that serving goes on after the context has ended, for an app that is draining.
	Linger time.Duration
}

// Serve serves on the socket at path until ctx has ended and daprd has hung up, or Linger is over.
// It then closes the components. The socket file stays, which makes a starting daprd wait for the next server.
func (s Server) Serve(ctx context.Context, path string) error {
	listener, err := listen(path)
	if err != nil {
		return fmt.Errorf("listen on %s: %w", path, err)
	}
	stores := &instances[Store]{create: s.NewStore, log: s.Log}
	defer stores.closeAll()
	pubSubs := &instances[PubSub]{create: s.NewPubSub, log: s.Log}
	defer pubSubs.closeAll()

	server := grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.NumStreamWorkers(streamWorkers),
	)
	defer server.Stop()
	store := &stateService{stores: stores}
	proto.RegisterStateStoreServer(server, store)
	proto.RegisterTransactionalStateStoreServer(server, store)
	proto.RegisterTransactionalStoreMultiMaxSizeServer(server, store)
	server.RegisterService(pubSubDescription(), &pubSubService{pubSubs: pubSubs, log: s.Log})
	reflection.Register(server) // daprd finds the services through it

	s.Log.Info("serving components", "socket", path)
	defer context.AfterFunc(ctx, func() { listener.Close() })() // a successor may take the socket at once
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve on %s: %w", path, err)
	}

	s.Log.Info("stopping once daprd hangs up", "limit", s.Linger)
	hungUp := make(chan struct{})
	go func() {
		listener.open.Wait()
		close(hungUp)
	}()
	select {
	case <-hungUp:
	case <-time.After(s.Linger):
	}
	return nil
}
