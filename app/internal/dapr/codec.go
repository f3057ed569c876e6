package dapr

import (
	runtimev1 "github.com/dapr/dapr/pkg/proto/runtime/v1"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// publishDataField is the number of PublishEventRequest's data field.
const publishDataField = 3

// codec is gRPC's protobuf codec, except that it sends a publish's data from where it is. The usual way
// clears a megabyte or more for each that is over 32 KiB. After an error, gRPC may still be reading the data.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	req, ok := message.(*runtimev1.PublishEventRequest)
	if !ok {
		return c.CodecV2.Marshal(message)
	}
	data := req.Data
	req.Data = nil
	head, err := proto.Marshal(req)
	req.Data = data
	head = protowire.AppendVarint(protowire.AppendTag(head, publishDataField, protowire.BytesType), uint64(len(data)))
	return mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(data)}, err
}
