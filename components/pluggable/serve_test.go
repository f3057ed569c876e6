package pluggable

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dapr/components-contrib/pubsub"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	protobuf "google.golang.org/protobuf/proto"

	"sluice/components/commit"
)

// fakePubSub keeps the bytes of a publish that it fails, as a real one may.
type fakePubSub struct {
	PubSub
	name     string
	closed   atomic.Bool
	kept     chan []byte
	handlers chan pubsub.Handler
}

func (f *fakePubSub) Init(_ context.Context, m pubsub.Metadata) error {
	f.name = m.Name
	return nil
}

func (f *fakePubSub) Features() []pubsub.Feature { return []pubsub.Feature{pubsub.Feature(f.name)} }

func (f *fakePubSub) Close() error {
	f.closed.Store(true)
	return nil
}

func (f *fakePubSub) Publish(_ context.Context, req *pubsub.PublishRequest) error {
	if req.Metadata["fail"] == "" {
		return nil
	}
	f.kept <- req.Data
	return errors.New("timed out")
}

func (f *fakePubSub) Subscribe(_ context.Context, _ pubsub.SubscribeRequest, handler pubsub.Handler) error {
	f.handlers <- handler
	return nil
}

type served struct {
	proto.PubSubClient
	conn    *grpc.ClientConn
	made    chan *fakePubSub
	stop    context.CancelFunc
	stopped chan struct{}
}

func socketIn(t testing.TB) string {
	folder, err := os.MkdirTemp("", "") // a test's own folder can be too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	return filepath.Join(folder, "x.sock")
}

func serve(t testing.TB, path string, linger time.Duration) *served {
	ctx, stop := context.WithCancel(t.Context())
	s := &served{made: make(chan *fakePubSub, 8), stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(s.stopped)
		assert.NoError(t, Server{Log: slog.New(slog.DiscardHandler), Linger: linger, NewPubSub: func() PubSub {
			f := &fakePubSub{kept: make(chan []byte, 1), handlers: make(chan pubsub.Handler, 1)}
			s.made <- f
			return f
		}}.Serve(ctx, path))
	}()
	require.Eventually(t, func() bool {
		conn, err := net.Dial("unix", path)
		return err == nil && conn.Close() == nil
	}, 5*time.Second, time.Millisecond)
	var err error
	s.conn, err = grpc.NewClient("unix://"+path, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	s.PubSubClient = proto.NewPubSubClient(s.conn)
	t.Cleanup(func() {
		s.conn.Close()
		<-s.stopped
	})
	return s
}

func (s *served) initialise(t testing.TB, name string) (context.Context, *fakePubSub) {
	ctx := metadata.AppendToOutgoingContext(t.Context(), instanceHeader, name)
	_, err := s.Init(ctx, &proto.PubSubInitRequest{})
	require.NoError(t, err)
	return ctx, <-s.made
}

func TestInstancesGoByHeader(t *testing.T) {
	s := serve(t, socketIn(t), 0)
	_, err := s.Publish(metadata.AppendToOutgoingContext(t.Context(), instanceHeader, "a"), &proto.PublishRequest{})
	assert.ErrorIs(t, commit.ParseError(err), commit.ErrUninitialized)

	_, first := s.initialise(t, "a")
	ctx, other := s.initialise(t, "b")
	_, second := s.initialise(t, "a")
	features, err := s.Features(ctx, &proto.FeaturesRequest{})
	require.NoError(t, err)
	assert.Equal(t, []string{"b"}, features.GetFeatures())
	assert.Equal(t, []bool{true, false, false}, []bool{first.closed.Load(), other.closed.Load(), second.closed.Load()})
}

func TestServingGoesOnUntilDaprdHangsUp(t *testing.T) {
	path := socketIn(t)
	s := serve(t, path, time.Hour)
	ctx, component := s.initialise(t, "a")
	s.stop()
	require.Eventually(t, func() bool { return checkVacant(path) == nil }, 5*time.Second, time.Millisecond)
	_, err := s.Publish(ctx, &proto.PublishRequest{})
	require.NoError(t, err)
	assert.False(t, component.closed.Load())

	s.conn.Close()
	<-s.stopped
	assert.True(t, component.closed.Load())
	assert.FileExists(t, path)
}

func TestLingerIsBounded(t *testing.T) {
	s := serve(t, socketIn(t), 10*time.Millisecond)
	_, component := s.initialise(t, "a")
	s.stop()
	require.Eventually(t, component.closed.Load, 5*time.Second, time.Millisecond)
}

func TestSocketIsReplacedOnlyWhenStale(t *testing.T) {
	path := socketIn(t)
	live, err := listen(path)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.ModeSocket|0o660, info.Mode())
	_, err = listen(path)
	assert.ErrorContains(t, err, "another process is serving it")
	live.Close()

	var missing atomic.Bool
	watching, stop := context.WithCancel(t.Context())
	go func() {
		for watching.Err() == nil {
			if _, err := os.Stat(path); err != nil && watching.Err() == nil {
				missing.Store(true)
			}
		}
	}()
	for range 200 {
		next, err := listen(path)
		require.NoError(t, err)
		next.Close()
	}
	stop()
	assert.False(t, missing.Load())
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, left, 1)

	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = listen(path)
	assert.ErrorContains(t, err, "no socket")
}

func TestSocketPathPrefersDaprdsVariable(t *testing.T) {
	t.Setenv("DAPR_COMPONENTS_SOCKETS_FOLDER", "")
	t.Setenv("DAPR_COMPONENT_SOCKETS_FOLDER", "")
	assert.Equal(t, "/tmp/dapr-components-sockets/x.sock", SocketPath("x"))
	t.Setenv("DAPR_COMPONENT_SOCKETS_FOLDER", "/injector")
	assert.Equal(t, "/injector/x.sock", SocketPath("x"))
	t.Setenv("DAPR_COMPONENTS_SOCKETS_FOLDER", "/daprd")
	assert.Equal(t, "/daprd/x.sock", SocketPath("x"))
}

func TestBytesOfAFailedPublishAreNotReused(t *testing.T) {
	s := serve(t, socketIn(t), 0)
	ctx, component := s.initialise(t, "a")
	held := bytes.Repeat([]byte("a"), 5<<20) // over gRPC's default limit
	_, err := s.Publish(ctx, &proto.PublishRequest{Data: held, Metadata: map[string]string{"fail": "yes"}})
	require.ErrorContains(t, err, "timed out")
	for range 8 {
		_, err := s.Publish(ctx, &proto.PublishRequest{Data: bytes.Repeat([]byte("b"), len(held))})
		require.NoError(t, err)
	}
	assert.True(t, bytes.Equal(held, <-component.kept))
}

func TestPullWaitsForEachAcknowledgement(t *testing.T) {
	s := serve(t, socketIn(t), 0)
	ctx, component := s.initialise(t, "a")
	stream, err := s.PullMessages(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&proto.PullMessagesRequest{Topic: &proto.Topic{Name: "t"}}))
	handler := <-component.handlers
	assert.ErrorContains(t, handler(ctx, &pubsub.NewMessage{Data: make([]byte, maxReplyBytes)}), "daprd takes at most")

	deliver := func() (string, chan error) {
		result := make(chan error, 1)
		go func() { result <- handler(ctx, &pubsub.NewMessage{}) }()
		message, err := stream.Recv()
		require.NoError(t, err)
		return message.GetId(), result
	}
	firstID, first := deliver()
	secondID, second := deliver()
	require.NoError(t, stream.Send(&proto.PullMessagesRequest{AckMessageId: secondID, AckError: &proto.AckMessageError{Message: "busy"}}))
	assert.EqualError(t, <-second, "busy")
	assert.Empty(t, first)
	require.NoError(t, stream.Send(&proto.PullMessagesRequest{AckMessageId: firstID}))
	assert.NoError(t, <-first)
}

func FuzzPooledPublishAgreesWithProtobuf(f *testing.F) {
	whole, err := protobuf.Marshal(&proto.PublishRequest{
		Data: []byte("data"), PubsubName: "p", Topic: "t", ContentType: "c", Metadata: map[string]string{"a": "1", "b": "2"},
	})
	require.NoError(f, err)
	for _, seed := range [][]byte{nil, whole, whole[:3], append(whole, whole...), {0x08, 1}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		var want proto.PublishRequest
		var got pooledPublish
		half := len(wire) / 2
		err := got.unmarshal(mem.BufferSlice{mem.SliceBuffer(wire[:half]), mem.SliceBuffer(wire[half:])})
		defer got.release()
		require.Equal(t, protobuf.Unmarshal(wire, &want) == nil, err == nil)
		require.True(t, err != nil || protobuf.Equal(&want, &got.PublishRequest))
	})
}

// BenchmarkPublish counts the client's work and allocations too.
func BenchmarkPublish(b *testing.B) {
	s := serve(b, socketIn(b), 0)
	ctx, _ := s.initialise(b, "a")
	req := &proto.PublishRequest{Data: make([]byte, 1_000_000), Topic: "t"}
	b.SetBytes(int64(len(req.GetData())))
	b.ReportAllocs()
	b.SetParallelism(4)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			_, err := s.Publish(ctx, req)
			assert.NoError(b, err)
		}
	})
}
