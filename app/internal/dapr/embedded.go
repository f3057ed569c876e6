package dapr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/dapr/components-contrib/secretstores"
	"github.com/dapr/components-contrib/secretstores/local/env"
	"github.com/dapr/components-contrib/secretstores/local/file"
	"github.com/dapr/components-contrib/state"
	"github.com/dapr/kit/logger"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/components/commit"
	"sluice/components/kafkaconf"
	"sluice/components/kafkatxn"
)

var localSecretStores = map[string]func(logger.Logger) secretstores.SecretStore{
	"secretstores.local.file": file.NewLocalSecretStore,
	"secretstores.local.env":  env.NewEnvSecretStore,
}

var plainCall = map[string]string{commit.MetadataKey: commit.EncodingPlain}

// Embedded loads the components that pipelines use into this process, and stands in for daprd.
type Embedded struct {
	resources *config.Resources
	app       identity
	host      *kafkatxn.Host

	mu     sync.RWMutex
	loaded map[string]*instance
}

// instance has a store or a pubsub.
type instance struct {
	io.Closer
	store       *kafkatxn.Store
	pubsub      *kafkatxn.PubSub
	metadata    map[string]string
	topicPrefix string
}

// NewEmbedded loads nothing yet.
func NewEmbedded(resources *config.Resources, appID string, log *slog.Logger) *Embedded {
	return &Embedded{
		resources: resources, app: identity{appID: appID, namespace: os.Getenv("NAMESPACE")},
		host: kafkatxn.NewHost(log), loaded: map[string]*instance{},
	}
}

// ComponentType implements Runtime.
func (e *Embedded) ComponentType(name string) string {
	if component := e.resources.Component(name); component != nil {
		return component.Type
	}
	return ""
}

// Store implements Runtime.
func (e *Embedded) Store(ctx context.Context, p *config.Pipeline, _ bool) (pipeline.Store, error) {
	for _, name := range p.Components() {
		if err := e.loadNamed(ctx, name); err != nil {
			return nil, err
		}
	}
	return &transactionalStore{caller: e, component: p.State.Component}, nil
}

// Documents implements Runtime.
func (e *Embedded) Documents(ctx context.Context, component string) (pipeline.Documents, error) {
	return documents{e, component}, e.loadNamed(ctx, component)
}

func (e *Embedded) loadNamed(ctx context.Context, name string) error {
	component := e.resources.Component(name)
	if component == nil {
		return fmt.Errorf("there is no Component %q for this app; check its name, scopes and namespace", name)
	}
	if err := e.load(ctx, component); err != nil {
		return fmt.Errorf("component %s: %w", name, err)
	}
	return nil
}

func (e *Embedded) load(ctx context.Context, component *config.Component) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.loaded[component.Name] != nil {
		return nil
	}
	values, err := component.Metadata(ctx, e)
	if err != nil {
		return err
	}
	base := metadata.Base{Name: component.Name, Properties: values}
	in := &instance{metadata: values}
	switch component.Type {
	case kafkaconf.StateType:
		in.store = kafkatxn.NewStore(e.host)
		in.Closer, err = in.store, in.store.Init(ctx, state.Metadata{Base: base})
	case kafkaconf.PubSubType:
		in.pubsub = kafkatxn.NewPubSub(e.host)
		in.Closer, err = in.pubsub, in.pubsub.Init(ctx, pubsub.Metadata{Base: base})
	default:
		err = fmt.Errorf("%s needs a Dapr sidecar; start sluice with dapr run, or use %s and %s",
			component.Type, kafkaconf.PubSubType, kafkaconf.StateType)
	}
	if err != nil {
		return err
	}
	if component.NamespaceScoped() {
		in.topicPrefix = e.app.namespace
	}
	e.loaded[component.Name] = in
	return nil
}

func (e *Embedded) instance(name string) *instance {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.loaded[name]
}

// Secret opens the store anew each time, so that a rotated file is picked up.
func (e *Embedded) Secret(ctx context.Context, store, name, key string) (string, error) {
	newStore := localSecretStores[e.ComponentType(store)]
	if newStore == nil {
		return "", fmt.Errorf("secret store %q needs a Dapr sidecar; without one use envRef, fileRef, secretstores.local.file or secretstores.local.env", store)
	}
	values, err := e.resources.Component(store).Metadata(ctx, noSecrets{})
	if err != nil {
		return "", err
	}
	secrets := newStore(logger.NewLogger("sluice.secrets"))
	defer secrets.Close()
	if err := secrets.Init(ctx, secretstores.Metadata{Base: metadata.Base{Name: store, Properties: values}}); err != nil {
		return "", fmt.Errorf("secret store %q: %w", store, err)
	}
	secret, err := secrets.GetSecret(ctx, secretstores.GetSecretRequest{Name: name})
	if err != nil {
		return "", err
	}
	return pickSecret(secret.Data, name, key)
}

// noSecrets keeps secret stores from referring to each other in a circle.
type noSecrets struct{}

func (noSecrets) Secret(_ context.Context, store, _, _ string) (string, error) {
	return "", fmt.Errorf("without a sidecar, a secret store cannot take its own settings from store %q; use envRef", store)
}

// Close implements Runtime.
func (e *Embedded) Close() {
	for _, in := range e.loaded {
		_ = in.Close() // Nothing is left to write.
	}
}

func (e *Embedded) getState(ctx context.Context, store, key string, metadata map[string]string) ([]byte, string, error) {
	in := e.instance(store)
	got, err := in.store.Get(ctx, &state.GetRequest{Key: e.app.keyPrefix(store, in.metadata) + key, Metadata: metadata})
	if err != nil {
		return nil, "", err
	}
	return got.Data, *cmp.Or(got.ETag, new("")), nil
}

func (e *Embedded) swapState(ctx context.Context, store, key, etag string, value []byte) (err error) {
	in := e.instance(store)
	key = e.app.keyPrefix(store, in.metadata) + key
	switch {
	case value != nil:
		err = in.store.Set(ctx, &state.SetRequest{Key: key, Value: value, ETag: &etag, Options: state.SetStateOption{Concurrency: state.FirstWrite}})
	case etag != "":
		err = in.store.Delete(ctx, &state.DeleteRequest{Key: key, ETag: &etag})
	}
	if errors.As(err, new(*state.ETagError)) {
		return errChanged
	}
	return err
}

func (e *Embedded) saveCall(ctx context.Context, store, key string, packed []byte) error {
	in := e.instance(store)
	return in.store.Set(ctx, &state.SetRequest{Key: e.app.keyPrefix(store, in.metadata) + key, Value: packed, Metadata: plainCall})
}

func (e *Embedded) publishCall(ctx context.Context, to commit.Topic, packed []byte) error {
	in := e.instance(to.Component)
	if !e.app.mayPublish(to.Name, in.metadata) {
		return forbiddenTopic(to)
	}
	return in.pubsub.Publish(ctx, &pubsub.PublishRequest{PubsubName: to.Component, Topic: in.topicPrefix + to.Name, Data: packed, Metadata: plainCall})
}
