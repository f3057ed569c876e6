package dapr

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dapr/components-contrib/state"
	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"
	daprclient "github.com/dapr/go-sdk/client"
	"github.com/klauspost/compress/s2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/components/buffers"
	"sluice/components/commit"
)

// inventoryLife is how long what daprd said of its components is trusted. It reloads them while running.
const inventoryLife = time.Second

// Sidecar reaches the components through daprd.
type Sidecar struct {
	client    daprclient.Client
	log       *slog.Logger
	inventory atomic.Pointer[inventory]
}

type inventory struct {
	*runtimev1.GetMetadataResponse
	takenAt time.Time
}

// ConnectSidecar waits until daprd answers, which it does once its components are loaded.
func ConnectSidecar(ctx context.Context, endpoint string, log *slog.Logger) (*Sidecar, error) {
	conn, err := dial(endpoint)
	if err != nil {
		return nil, err
	}
	s := &Sidecar{client: daprclient.NewClientWithConnection(conn), log: log}
	waiting := time.AfterFunc(2*time.Second, func() { log.Warn("waiting for the Dapr sidecar", "endpoint", endpoint) })
	defer waiting.Stop()
	for {
		err := s.takeInventory(ctx, grpc.WaitForReady(true))
		if err == nil {
			return s, nil
		}
		if code := status.Code(err); ctx.Err() != nil || (code != codes.DeadlineExceeded && code != codes.Unavailable) {
			s.Close()
			return nil, fmt.Errorf("the Dapr sidecar at %s: %w; if it asks for a token, set DAPR_API_TOKEN", endpoint, err)
		}
	}
}

func (s *Sidecar) takeInventory(ctx context.Context, options ...grpc.CallOption) error {
	answer, err := s.client.GrpcClient().GetMetadata(ctx, &runtimev1.GetMetadataRequest{}, options...)
	if err == nil {
		s.inventory.Store(&inventory{answer, time.Now()})
	}
	return err
}

func (s *Sidecar) component(name string) *runtimev1.RegisteredComponents {
	for _, component := range s.inventory.Load().GetRegisteredComponents() {
		if component.GetName() == name {
			return component
		}
	}
	return nil
}

// AppID is the id that daprd runs under.
func (s *Sidecar) AppID() string { return s.inventory.Load().GetId() }

// ComponentType implements Runtime.
func (s *Sidecar) ComponentType(name string) string {
	if s.component(name) == nil {
		// daprd may have just loaded it. If it cannot say, the name is reported as unknown.
		_ = s.takeInventory(context.Background())
	}
	return s.component(name).GetType()
}

// Close implements Runtime.
func (s *Sidecar) Close() { s.client.Close() }

// Secret implements Runtime.
func (s *Sidecar) Secret(ctx context.Context, store, name, key string) (string, error) {
	values, err := s.client.GetSecret(ctx, store, name, nil)
	if err != nil {
		return "", err
	}
	return pickSecret(values, name, key)
}

// Store implements Runtime.
func (s *Sidecar) Store(_ context.Context, p *config.Pipeline, transactional bool) (pipeline.Store, error) {
	name := p.State.Component
	if transactional {
		return &transactionalStore{caller: s, component: name}, nil
	}
	if !slices.Contains(s.component(name).GetCapabilities(), string(state.FeatureETag)) {
		return nil, fmt.Errorf("state store %s has no ETags, so an old owner could move a position; use one that has", name)
	}
	return &stockStore{sidecar: s, component: name}, nil
}

// Documents implements Runtime.
func (s *Sidecar) Documents(_ context.Context, component string) (pipeline.Documents, error) {
	return documents{s, component}, nil
}

// checkTakesCalls keeps a packed call from a component that would take it for an ordinary message.
func (s *Sidecar) checkTakesCalls(ctx context.Context, name string) error {
	if time.Since(s.inventory.Load().takenAt) > inventoryLife {
		if err := s.takeInventory(ctx); err != nil {
			return s.explain(ctx, err)
		}
	}
	if !slices.Contains(s.component(name).GetCapabilities(), commit.Capability) {
		return pipeline.Stop(fmt.Errorf("component %s does not offer %s; run the same release of sluice as app and as component, or restart sluice if its type was changed",
			name, commit.Capability))
	}
	return nil
}

func (s *Sidecar) getState(ctx context.Context, store, key string, metadata map[string]string) ([]byte, string, error) {
	item, err := s.client.GetStateWithConsistency(ctx, store, key, metadata, daprclient.StateConsistencyStrong)
	if err != nil {
		return nil, "", s.explain(ctx, err)
	}
	return item.Value, item.Etag, nil
}

func (s *Sidecar) swapState(ctx context.Context, store, key, etag string, value []byte) (err error) {
	switch {
	case value != nil:
		err = s.client.SaveStateWithETag(ctx, store, key, value, etag, nil,
			daprclient.WithConcurrency(daprclient.StateConcurrencyFirstWrite), daprclient.WithConsistency(daprclient.StateConsistencyStrong))
	case etag != "":
		err = s.client.DeleteStateWithETag(ctx, store, key, &daprclient.ETag{Value: etag}, nil,
			&daprclient.StateOptions{Concurrency: daprclient.StateConcurrencyFirstWrite, Consistency: daprclient.StateConsistencyStrong})
	}
	if status.Code(err) == codes.Aborted {
		return errChanged
	}
	return s.explain(ctx, err)
}

func (s *Sidecar) saveCall(ctx context.Context, store, key string, packed []byte) error {
	if err := s.checkTakesCalls(ctx, store); err != nil {
		return err
	}
	return s.explain(ctx, s.client.SaveState(ctx, store, key, packed, plainCall))
}

// A stock pubsub.kafka that replaces ours between two inventories refuses the partition number.
var compressedCall = map[string]string{commit.MetadataKey: commit.EncodingS2, "rawPayload": "true", "partitionNumber": "none"}

// publishCall compresses because a byte costs more on its two hops than in S2.
func (s *Sidecar) publishCall(ctx context.Context, to commit.Topic, packed []byte) error {
	if err := s.checkTakesCalls(ctx, to.Component); err != nil {
		return err
	}
	block := s2.Encode(buffers.Get(s2.MaxEncodedLen(len(packed))), packed)
	block = buffers.Move(block, len(block)) // It waits for the broker, and mostly fills a third of its room.
	err := s.client.PublishEvent(ctx, to.Component, to.Name, block, daprclient.PublishEventWithMetadata(compressedCall))
	if err == nil {
		buffers.Put(block)
	}
	return s.explainPublish(ctx, to, err)
}

// overLimit finds the limit in gRPC's refusal of a request and in Sarama's of a message.
var overLimit = regexp.MustCompile(`(?:larger than max \(\d+ vs\.|Producer\.MaxMessageBytes: \d+ >) (\d+)`)

func (s *Sidecar) explainPublish(ctx context.Context, to commit.Topic, err error) error {
	if err == nil {
		return nil
	}
	if match := overLimit.FindStringSubmatch(err.Error()); match != nil {
		limit, _ := strconv.Atoi(match[1])
		// Room for what the call and daprd add to a record.
		return &commit.TooLargeError{Topic: to.Index, Limit: limit - min(limit/8, 16<<10)}
	}
	if status.Code(err) == codes.PermissionDenied {
		return forbiddenTopic(to)
	}
	return s.explain(ctx, err)
}

// explain also has daprd restarted when the component process has lost its settings.
func (s *Sidecar) explain(ctx context.Context, err error) error {
	if errors.Is(commit.ParseError(err), commit.ErrUninitialized) {
		s.log.Warn("the component process restarted; asking the sidecar to exit, so that it is restarted too")
		return errors.Join(err, s.client.Shutdown(ctx))
	}
	if status.Code(err) == codes.Unavailable {
		return fmt.Errorf("the Dapr sidecar cannot be reached: %w", err)
	}
	return err
}
