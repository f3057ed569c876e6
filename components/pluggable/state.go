package pluggable

import (
	"context"
	"errors"
	"strings"

	daprmeta "github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"
	proto "github.com/dapr/dapr/pkg/proto/components/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type stateService struct{ stores *instances[Store] }

func (s *stateService) Init(ctx context.Context, req *proto.InitRequest) (*proto.InitResponse, error) {
	return &proto.InitResponse{}, s.stores.replace(ctx, req.GetMetadata(), func(store Store, base daprmeta.Base) error {
		return store.Init(ctx, state.Metadata{Base: base})
	})
}

func (s *stateService) Features(ctx context.Context, _ *proto.FeaturesRequest) (*proto.FeaturesResponse, error) {
	store, err := s.stores.get(ctx)
	if err != nil {
		return nil, err
	}
	return featureNames(store.Features()), nil
}

func (s *stateService) Ping(ctx context.Context, _ *proto.PingRequest) (*proto.PingResponse, error) {
	return &proto.PingResponse{}, s.call(ctx, func(store Store) error { return state.Ping(ctx, store) })
}

func (s *stateService) Get(ctx context.Context, req *proto.GetRequest) (*proto.GetResponse, error) {
	response := &proto.GetResponse{}
	return response, s.call(ctx, func(store Store) error {
		got, err := store.Get(ctx, new(getRequest(req)))
		if got != nil {
			response.Data, response.Etag = got.Data, etagMessage(got.ETag)
			response.Metadata, response.ContentType = got.Metadata, orEmpty(got.ContentType)
		}
		return err
	})
}

func (s *stateService) Set(ctx context.Context, req *proto.SetRequest) (*proto.SetResponse, error) {
	return &proto.SetResponse{}, s.call(ctx, func(store Store) error { return store.Set(ctx, new(setRequest(req))) })
}

func (s *stateService) Delete(ctx context.Context, req *proto.DeleteRequest) (*proto.DeleteResponse, error) {
	return &proto.DeleteResponse{}, s.call(ctx, func(store Store) error { return store.Delete(ctx, new(deleteRequest(req))) })
}

func (s *stateService) BulkGet(ctx context.Context, req *proto.BulkGetRequest) (*proto.BulkGetResponse, error) {
	response := &proto.BulkGetResponse{}
	return response, s.call(ctx, func(store Store) error {
		items, err := store.BulkGet(ctx, convert(req.GetItems(), getRequest), state.BulkGetOpts{Parallelism: int(req.GetOptions().GetParallelism())})
		response.Items = convert(items, func(item state.BulkGetResponse) *proto.BulkStateItem {
			return &proto.BulkStateItem{
				Key: item.Key, Data: item.Data, Etag: etagMessage(item.ETag), Error: item.Error,
				Metadata: item.Metadata, ContentType: orEmpty(item.ContentType),
			}
		})
		return err
	})
}

func (s *stateService) BulkSet(ctx context.Context, req *proto.BulkSetRequest) (*proto.BulkSetResponse, error) {
	return &proto.BulkSetResponse{}, s.call(ctx, func(store Store) error {
		return store.BulkSet(ctx, convert(req.GetItems(), setRequest), state.BulkStoreOpts{Parallelism: int(req.GetOptions().GetParallelism())})
	})
}

func (s *stateService) BulkDelete(ctx context.Context, req *proto.BulkDeleteRequest) (*proto.BulkDeleteResponse, error) {
	return &proto.BulkDeleteResponse{}, s.call(ctx, func(store Store) error {
		return store.BulkDelete(ctx, convert(req.GetItems(), deleteRequest), state.BulkStoreOpts{Parallelism: int(req.GetOptions().GetParallelism())})
	})
}

func (s *stateService) Transact(ctx context.Context, req *proto.TransactionalStateRequest) (*proto.TransactionalStateResponse, error) {
	multi := &state.TransactionalStateRequest{Metadata: req.GetMetadata()}
	for i, operation := range req.GetOperations() {
		switch {
		case operation.GetSet() != nil:
			multi.Operations = append(multi.Operations, setRequest(operation.GetSet()))
		case operation.GetDelete() != nil:
			multi.Operations = append(multi.Operations, deleteRequest(operation.GetDelete()))
		default:
			return nil, status.Errorf(codes.InvalidArgument, "operation %d is neither a set nor a delete", i)
		}
	}
	return &proto.TransactionalStateResponse{}, s.call(ctx, func(store Store) error { return store.Multi(ctx, multi) })
}

// MultiMaxSize answers 0, for no limit, unless the store states one.
func (s *stateService) MultiMaxSize(ctx context.Context, _ *proto.MultiMaxSizeRequest) (*proto.MultiMaxSizeResponse, error) {
	response := &proto.MultiMaxSizeResponse{}
	return response, s.call(ctx, func(store Store) error {
		if limited, ok := store.(state.TransactionalStoreMultiMaxSize); ok {
			response.MaxSize = int64(limited.MultiMaxSize())
		}
		return nil
	})
}

// call runs use on the caller's instance, and gives an ETag error the exact shape that daprd recognises.
func (s *stateService) call(ctx context.Context, use func(Store) error) error {
	store, err := s.stores.get(ctx)
	if err != nil {
		return err
	}
	err = use(store)
	etagErr, ok := errors.AsType[*state.ETagError](err)
	if !ok {
		return err
	}
	code := codes.FailedPrecondition
	if etagErr.Kind() == state.ETagInvalid {
		code = codes.InvalidArgument
	}
	// daprd puts the kind's own words before the description again.
	description := strings.ReplaceAll(err.Error(), state.NewETagError(etagErr.Kind(), nil).Error()+": ", "")
	detailed, detailErr := status.New(code, err.Error()).WithDetails(&errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: "etag", Description: description}},
	})
	if detailErr != nil {
		return errors.Join(err, detailErr)
	}
	return detailed.Err()
}

var (
	concurrencies = map[proto.StateOptions_StateConcurrency]string{
		proto.StateOptions_CONCURRENCY_FIRST_WRITE: state.FirstWrite,
		proto.StateOptions_CONCURRENCY_LAST_WRITE:  state.LastWrite,
	}
	consistencies = map[proto.StateOptions_StateConsistency]string{
		proto.StateOptions_CONSISTENCY_EVENTUAL: state.Eventual,
		proto.StateOptions_CONSISTENCY_STRONG:   state.Strong,
	}
)

func getRequest(req *proto.GetRequest) state.GetRequest {
	return state.GetRequest{
		Key: req.GetKey(), Metadata: req.GetMetadata(),
		Options: state.GetStateOption{Consistency: consistencies[req.GetConsistency()]},
	}
}

func setRequest(req *proto.SetRequest) state.SetRequest {
	value := req.GetValue()
	if value == nil {
		value = []byte{} // protobuf drops an empty value, and a store may take nil for a deletion
	}
	return state.SetRequest{
		Key: req.GetKey(), Value: value, ETag: etagText(req.GetEtag()),
		Metadata: req.GetMetadata(), ContentType: optional(req.GetContentType()),
		Options: state.SetStateOption{
			Concurrency: concurrencies[req.GetOptions().GetConcurrency()],
			Consistency: consistencies[req.GetOptions().GetConsistency()],
		},
	}
}

func deleteRequest(req *proto.DeleteRequest) state.DeleteRequest {
	return state.DeleteRequest{
		Key: req.GetKey(), ETag: etagText(req.GetEtag()), Metadata: req.GetMetadata(),
		Options: state.DeleteStateOption{
			Concurrency: concurrencies[req.GetOptions().GetConcurrency()],
			Consistency: consistencies[req.GetOptions().GetConsistency()],
		},
	}
}

func etagText(etag *proto.Etag) *string {
	if etag == nil {
		return nil
	}
	return &etag.Value
}

func etagMessage(etag *string) *proto.Etag {
	if etag == nil {
		return nil
	}
	return &proto.Etag{Value: *etag}
}

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
