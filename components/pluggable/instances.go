package pluggable

import (
	"context"
	"io"
	"log/slog"
	"sync"

	daprmeta "github.com/dapr/components-contrib/metadata"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"sluice/components/commit"
)

// instanceHeader holds the Component's name on each call from daprd.
const instanceHeader = "x-component-instance"

// instances holds the initialised components of one kind.
type instances[T io.Closer] struct {
	create func() T
	log    *slog.Logger

	changing sync.Mutex
	closed   bool
	byName   sync.Map
}

func instanceName(ctx context.Context) string {
	if names := metadata.ValueFromIncomingContext(ctx, instanceHeader); len(names) > 0 {
		return names[0]
	}
	return ""
}

// replace closes any earlier instance of the name first: daprd has no call for that, and sends another Init on a reload.
func (in *instances[T]) replace(ctx context.Context, req *proto.MetadataRequest, initialise func(T, daprmeta.Base) error) error {
	name := instanceName(ctx)
	in.changing.Lock()
	defer in.changing.Unlock()
	if in.closed {
		return status.Error(codes.Unavailable, "the component process is stopping")
	}
	in.close(name)
	component := in.create()
	if err := initialise(component, daprmeta.Base{Name: name, Properties: req.GetProperties()}); err != nil {
		in.log.Error("cannot initialise a component", "component", name, "error", err)
		component.Close()
		return err
	}
	in.byName.Store(name, component)
	in.log.Info("initialised a component", "component", name)
	return nil
}

func (in *instances[T]) get(ctx context.Context) (component T, err error) {
	name := instanceName(ctx)
	found, ok := in.byName.Load(name)
	if !ok {
		return component, status.Errorf(codes.FailedPrecondition, "component %q: %v", name, commit.ErrUninitialized)
	}
	return found.(T), nil
}

func (in *instances[T]) close(name any) {
	if old, ok := in.byName.LoadAndDelete(name); ok {
		if err := old.(T).Close(); err != nil {
			in.log.Warn("cannot close a component", "component", name, "error", err)
		}
	}
}

func (in *instances[T]) closeAll() {
	in.changing.Lock()
	defer in.changing.Unlock()
	in.closed = true
	for name := range in.byName.Range {
		in.close(name)
	}
}

func featureNames[F ~string](features []F) *proto.FeaturesResponse {
	response := &proto.FeaturesResponse{}
	for _, feature := range features {
		response.Features = append(response.Features, string(feature))
	}
	return response
}

// optional and orEmpty convert between protobuf's empty string and components-contrib's nil.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
