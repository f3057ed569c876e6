package kafkatxn

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"
	stateutils "github.com/dapr/components-contrib/state/utils"

	"sluice/components/commit"
	"sluice/components/kafkaconf"
)

// requestTimeout bounds a request whose caller set no deadline. It outlasts a dead writer's open
// transaction: the default timeout plus the 10 s between the broker's sweeps.
const requestTimeout = 30 * time.Second

// Store is state.kafka-txn: a Dapr state store on a compacted topic.
type Store struct {
	state.BulkStore
	host   *Host
	log    *stateLog
	scopes *scopes
}

var _ interface {
	state.Store
	state.TransactionalStore
} = (*Store)(nil)

// NewStore makes a store that is ready for Init.
func NewStore(host *Host) *Store {
	s := &Store{host: host}
	s.BulkStore = state.NewDefaultBulkStore(s)
	return s
}

// Init checks the settings. It does not connect, because a failed Init ends daprd.
func (s *Store) Init(_ context.Context, meta state.Metadata) error {
	settings, err := kafkaconf.ParseState(meta.Properties)
	if err != nil {
		return err
	}
	if s.log, err = newStateLog(settings); err != nil {
		return err
	}
	s.scopes = newScopes(s.log)
	return nil
}

// Features lists what the store can do.
func (s *Store) Features() []state.Feature {
	return []state.Feature{state.FeatureETag, state.FeatureTransactional, state.FeatureTTL, commit.Capability}
}

// GetComponentMetadata completes the interface; daprd does not ask a pluggable component for it.
func (s *Store) GetComponentMetadata() metadata.MetadataMap { return nil }

// Ping checks that a broker answers.
func (s *Store) Ping(ctx context.Context) error {
	return explain(s.log.client.Ping(ctx), "the cluster")
}

// Close gives up all scopes.
func (s *Store) Close() error {
	if s.scopes != nil {
		s.host.forget(func(c *claim) bool { return c.store == s })
		s.scopes.close()
		s.log.client.Close()
	}
	return nil
}

// Get sees every write that was answered before it began, by any process.
func (s *Store) Get(ctx context.Context, req *state.GetRequest) (*state.GetResponse, error) {
	if err := state.CheckRequestOptions(req.Options); err != nil {
		return nil, err
	}
	if req.Metadata[commit.GlanceKey] != "" {
		return s.log.glance(req.Key), nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	table, err := s.scopes.read(ctx, req.Key)
	if err != nil {
		return nil, err
	}
	if cursor := req.Metadata[commit.ScanKey]; cursor != "" {
		return scan(table, req.Key, cursor)
	}
	found, ok := table.get(req.Key)
	if !ok {
		return &state.GetResponse{}, nil
	}
	answer := &state.GetResponse{Data: found.value, ETag: &found.etag}
	if found.expires != 0 {
		answer.Metadata = map[string]string{state.GetRespMetaKeyTTLExpireTime: time.UnixMilli(found.expires).UTC().Format(time.RFC3339)}
	}
	return answer, nil
}

// Set stores one value.
func (s *Store) Set(ctx context.Context, req *state.SetRequest) error {
	if req.Metadata[commit.MetadataKey] != "" {
		return s.setCall(ctx, req)
	}
	return s.Multi(ctx, &state.TransactionalStateRequest{Operations: []state.TransactionalStateOperation{*req}})
}

// Delete removes one key.
func (s *Store) Delete(ctx context.Context, req *state.DeleteRequest) error {
	return s.Multi(ctx, &state.TransactionalStateRequest{Operations: []state.TransactionalStateOperation{*req}})
}

// Multi applies operations on keys of one scope in order, all or none.
func (s *Store) Multi(ctx context.Context, req *state.TransactionalStateRequest) error {
	if len(req.Operations) == 0 {
		return nil
	}
	first := req.Operations[0].GetKey()
	changes := make([]change, len(req.Operations))
	for i, operation := range req.Operations {
		if scopeOf(operation.GetKey()) != scopeOf(first) {
			return fmt.Errorf("keys %q and %q are in different scopes, and a transaction covers one; give them the same text in braces",
				first, operation.GetKey())
		}
		var err error
		if changes[i], err = changeFor(operation); err != nil {
			return err
		}
	}
	return s.scopes.writePersistently(ctx, changes)
}

func changeFor(operation state.TransactionalStateOperation) (change, error) {
	var c change
	var err error
	switch op := operation.(type) {
	case state.SetRequest:
		c, err = changeForSet(&op)
	case state.DeleteRequest:
		c, err = change{key: op.Key}, state.CheckRequestOptions(op.Options)
		if op.HasETag() {
			c.expect = op.ETag
		}
	default:
		err = fmt.Errorf("unknown state operation %q", operation.Operation())
	}
	if err != nil {
		return c, err
	}
	return c, c.checkLimits()
}

func changeForSet(req *state.SetRequest) (change, error) {
	c := change{key: req.Key, entry: entry{etag: rand.Text()}}
	if ttl, err := stateutils.ParseTTL(req.Metadata); err != nil {
		return c, err
	} else if ttl != nil && *ttl > 0 {
		c.expires = time.Now().Add(time.Duration(*ttl) * time.Second).UnixMilli()
	}
	if err := state.CheckRequestOptions(req.Options); err != nil {
		return c, err
	}
	if req.HasETag() {
		c.expect = req.ETag
	} else if req.Options.Concurrency == state.FirstWrite {
		c.expect = new(absent)
	}
	value, err := stateutils.Marshal(req.Value, json.Marshal)
	// The write may outlive a caller that gives up and reuses its bytes.
	c.value = bytes.Clone(value)
	return c, err
}
