package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
)

// emptyRuntime is enough for dormant pipelines.
type emptyRuntime struct{ dapr.Runtime }

func (emptyRuntime) ComponentType(name string) string { return name + ".kafka-txn" }

func (emptyRuntime) Store(context.Context, *config.Pipeline, bool) (pipeline.Store, error) {
	return nil, nil
}

func (emptyRuntime) Documents(context.Context, string) (pipeline.Documents, error) {
	return noDocuments{}, nil
}

type noDocuments struct{ pipeline.Documents }

func (noDocuments) Load(context.Context, string) ([]byte, error) { return nil, nil }

func TestAnOriginChangesOnlyItsOwnPipelinesAndPaths(t *testing.T) {
	s := New(t.Context(), assemble.Env{Runtime: emptyRuntime{}, AppID: "app", Replica: "here", Log: slog.New(slog.DiscardHandler)}, false)
	defer s.Close()
	apply := func(origin string, pathByName map[string]string) {
		var text strings.Builder
		for name, path := range pathByName {
			fmt.Fprintf(&text, "---\n{apiVersion: sluice/v1, kind: Pipeline, metadata: {name: %s}, spec: {source: {http: {path: %s}}, "+
				"sink: {pubsub: {component: pubsub, topic: out}}, state: {component: state}}}\n", name, path)
		}
		resources, err := config.Parse("test", text.String(), "app", nil)
		require.NoError(t, err)
		all, err := resources.Pipelines(t.Context(), nil)
		require.NoError(t, err)
		var definitions []Definition
		for _, settings := range all {
			definitions = append(definitions, Definition{Settings: settings, Resources: resources, Dormant: true})
		}
		require.NoError(t, s.Apply(t.Context(), origin, definitions))
	}
	requireOnly := func(pathByName map[string]string) {
		t.Helper()
		require.Len(t, s.Pipelines(), len(pathByName))
		assert.Len(t, s.byPath, len(pathByName))
		for name, path := range pathByName {
			assert.Same(t, s.Pipeline(name).Stages[0].Source, s.Ingress(path), name)
		}
	}
	apply("files", map[string]string{"a": "/1", "b": "/2"})
	apply("other", map[string]string{"c": "/3"})
	apply("files", map[string]string{"a": "/2", "b": "/1"})
	requireOnly(map[string]string{"a": "/2", "b": "/1", "c": "/3"})
	apply("files", map[string]string{"b": "/4"})
	requireOnly(map[string]string{"b": "/4", "c": "/3"})
	apply("files", nil)
	requireOnly(map[string]string{"c": "/3"})
	assert.Len(t, s.byOrigin, 1)
}
