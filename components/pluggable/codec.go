package pluggable

import (
	"math/bits"
	"sync"

	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	protobuf "google.golang.org/protobuf/proto"
)

// publishDataField is the number of PublishRequest's data field.
const publishDataField = 1

// codec is gRPC's protobuf codec, but for pooledPublish. The usual way would clear a buffer,
// copy the payload twice and leave one copy as garbage.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	if req, ok := into.(*pooledPublish); ok {
		return req.unmarshal(data)
	}
	return c.CodecV2.Unmarshal(data, into)
}

// pooledPublish is a request whose Data is valid until release.
type pooledPublish struct {
	proto.PublishRequest
	buffer *[]byte
}

// buffers[n] holds buffers of 1<<n bytes.
var buffers [bits.UintSize]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(max(size, 1) - 1)) }

func (p *pooledPublish) release() { buffers[sizeClass(len(*p.buffer))].Put(p.buffer) }

func (p *pooledPublish) unmarshal(data mem.BufferSlice) error {
	class := sizeClass(data.Len())
	if p.buffer, _ = buffers[class].Get().(*[]byte); p.buffer == nil {
		p.buffer = new(make([]byte, 1<<class))
	}
	wire := (*p.buffer)[:data.CopyTo(*p.buffer)]
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == publishDataField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(wire)
			p.Data, _ = protowire.ConsumeBytes(wire[tagSize:size:size])
		} else if err := (protobuf.UnmarshalOptions{Merge: true}).Unmarshal(wire[:size], &p.PublishRequest); err != nil {
			return err
		}
		wire = wire[size:]
	}
	return nil
}
