package pluggable

import (
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	protobuf "google.golang.org/protobuf/proto"

	"sluice/components/buffers"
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
	buffer []byte
}

func (p *pooledPublish) release() { buffers.Put(p.buffer) }

func (p *pooledPublish) unmarshal(data mem.BufferSlice) error {
	p.buffer = buffers.Get(data.Len())[:data.Len()]
	wire := p.buffer[:data.CopyTo(p.buffer)]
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
