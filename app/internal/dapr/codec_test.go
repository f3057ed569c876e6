package dapr

import (
	"bytes"
	"testing"

	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
)

func TestCodecAgreesWithProtobuf(t *testing.T) {
	publish := func(size int) proto.Message {
		return &runtimev1.PublishEventRequest{
			PubsubName: "kafka", Topic: "orders", Data: bytes.Repeat([]byte("x"), size), DataContentType: "text/plain", Metadata: compressedCall,
		}
	}
	for _, sent := range []proto.Message{publish(0), publish(127), publish(128), publish(3 << 20), &runtimev1.GetStateRequest{Key: "k"}} {
		wire, err := newCodec().Marshal(sent)
		require.NoError(t, err)
		received := sent.ProtoReflect().New().Interface()
		require.NoError(t, proto.Unmarshal(wire.Materialize(), received))
		require.True(t, proto.Equal(sent, received), "%T of %d bytes", sent, wire.Len())
	}
}
