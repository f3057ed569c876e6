package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/components/kafkaconf"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"NAMESPACE", "POD_NAME", "KUBERNETES_SERVICE_HOST"} {
		os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

type files map[string]string

func folder(t testing.TB, fs files) string {
	dir := t.TempDir()
	for name, text := range fs {
		write(t, filepath.Join(dir, name), text)
	}
	return dir
}

func write(t testing.TB, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// component gives a Component whose own metadata items begin on line 8, or 10 for a kafka-txn type.
func component(name, itsType string, items ...string) string {
	if strings.HasSuffix(itsType, ".kafka-txn") {
		items = append([]string{"{name: brokers, value: 'localhost:9092'}", "{name: authType, value: none}"}, items...)
	}
	text := fmt.Sprintf("apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: %s}\nspec:\n  type: %s\n  version: v1\n  metadata:\n", name, itsType)
	for _, item := range items {
		text += "    - " + item + "\n"
	}
	return text
}

var kafkaComponents = component("kafka", kafkaconf.PubSubType) + "---\n" + component("offsets", kafkaconf.StateType, "{name: topic, value: state}")

const orders = `apiVersion: sluice/v1
kind: Pipeline
metadata: {name: orders}
spec:
  state: {component: offsets}
  sink:
    pubsub: {component: kafka, topic: orders}
  source:
    rabbitmq:
      streams: [orders]
`

// source gives the orders pipeline with more source settings, which begin on line 11.
func source(lines ...string) string {
	return orders + "      " + strings.Join(lines, "\n      ") + "\n"
}

// edit gives the orders pipeline with pairs of old and new text replaced.
func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(orders) }

func withKafka(pipeline string) files { return files{"c.yaml": kafkaComponents, "p.yaml": pipeline} }

func load(t testing.TB, fs files) *Resources {
	t.Helper()
	r, err := Load([]string{folder(t, fs)}, "sluice")
	require.NoError(t, err)
	return r
}

func resolve(t testing.TB, fs files, secrets SecretStores) *Pipeline {
	t.Helper()
	pipelines, err := load(t, fs).Pipelines(t.Context(), secrets)
	require.NoError(t, err)
	require.Len(t, pipelines, 1)
	return pipelines[0]
}

// mistakesIn gives the messages of loading and resolving a folder, without the folder's name.
func mistakesIn(t testing.TB, fs files, secrets SecretStores) []string {
	t.Helper()
	dir := folder(t, fs)
	r, err := Load([]string{dir}, "sluice")
	if err == nil {
		_, err = r.Pipelines(t.Context(), secrets)
	}
	require.ErrorAs(t, err, &Mistakes{})
	return strings.Split(strings.NewReplacer(dir+"/", "", dir, "DIR").Replace(err.Error()), "\n")
}

// requireMistakes requires exactly the messages that begin as wanted.
func requireMistakes(t testing.TB, fs files, want ...string) {
	t.Helper()
	got := mistakesIn(t, fs, vault{})
	require.NotContains(t, strings.Join(got, "\n"), "hunter2")
	require.Len(t, got, len(want))
	for i := range want {
		require.True(t, strings.HasPrefix(got[i], want[i]), "want %s\n got %s", want[i], got[i])
	}
}

func reveal(t testing.TB, s Secret) string {
	t.Helper()
	value, err := s.Reveal(t.Context())
	require.NoError(t, err)
	return value
}

// vault holds secrets by store/name/key.
type vault map[string]string

var errNoSecret = errors.New("no such secret")

func (v vault) Secret(_ context.Context, store, name, key string) (string, error) {
	if value, ok := v[store+"/"+name+"/"+key]; ok {
		return value, nil
	}
	return "", errNoSecret
}
