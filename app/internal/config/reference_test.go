package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnyValueMayBeAReference(t *testing.T) {
	t.Setenv("PORT", "7")
	t.Setenv("HOSTS", "a, b:1")
	t.Setenv("ON", "true")
	fs := withKafka(source("port: {envRef: PORT}", "addresses: {envRef: HOSTS}", "tls: {envRef: ON}", "superStreams: [{fileRef: s/name}]",
		"start: {offset: {secretKeyRef: {name: n, key: k}}}", "key: {secretKeyRef: {name: key}}", "password: {fileRef: password}", "username: {fileRef: user}"))
	fs["vault.yaml"], fs["s/name"], fs["password"], fs["user"] = component("vault", "secretstores.local.env"), "clicks\n", " a \n\n", "\ufeffme\r\n"
	r := resolve(t, fs, vault{"vault/n/k": "9", "vault/key/key": "messageId"}).Source.RabbitMQ
	require.Equal(t, []string{"a:7", "b:1"}, r.Addresses)
	require.NotNil(t, r.TLS)
	require.Equal(t, []string{"clicks"}, r.SuperStreams)
	require.Equal(t, Start{Kind: "offset", Offset: 9}, r.Start)
	require.Equal(t, "messageId", r.Key.Kind)
	require.Equal(t, " a \n", reveal(t, r.Password))
	require.Equal(t, "me", reveal(t, r.Username))
}

func TestChoiceOfSecretStore(t *testing.T) {
	secrets := vault{"a/n/n": "a", "b/n/n": "b", "kubernetes/n/n": "kubernetes"}
	text := source("password: {secretKeyRef: {name: n}}")
	one := component("a", "secretstores.local.env")
	two := one + "---\n" + component("b", "secretstores.local.env")
	chosen := func(stores, pipeline string) string {
		return reveal(t, resolve(t, files{"s.yaml": stores, "p.yaml": pipeline}, secrets).Source.RabbitMQ.Password)
	}
	require.Equal(t, "a", chosen(one, text))
	require.Equal(t, "b", chosen(two, text+"auth: {secretStore: b}"))
	requireMistakes(t, files{"s.yaml": two, "p.yaml": text}, "p.yaml:11: spec.source.rabbitmq.password: it is not clear")
	t.Setenv("KUBERNETES_SERVICE_HOST", "cluster")
	require.Equal(t, "a", chosen(one, text))
	require.Equal(t, "kubernetes", chosen(two, text))
}

func TestFailedLookupsAreMistakesOfPipelinesOnly(t *testing.T) {
	fs := withKafka(source("host: {envRef: UNSET}", "username: {fileRef: absent}", "password: {secretKeyRef: {name: n}}") + "auth: {secretStore: kubernetes}")
	_, err := load(t, fs).Pipelines(t.Context(), vault{})
	require.ErrorIs(t, err, errNoSecret)
	requireMistakes(t, fs,
		"p.yaml:11: spec.source.rabbitmq.host: the environment variable UNSET is not set",
		"p.yaml:12: spec.source.rabbitmq.username: absent: cannot read the file: no such file",
		`p.yaml:13: spec.source.rabbitmq.password: cannot read key "n" of secret "n" from store "kubernetes"`)
}

func TestReferencedValuesAreValidatedButNeverQuoted(t *testing.T) {
	t.Setenv("S", "hunter2 {")
	const ref = "{envRef: S}"
	for _, text := range []string{
		source("port: " + ref), source("host: " + ref), source("headers: " + ref), source("start: " + ref), source("heartbeat: " + ref),
		source("start: {time: " + ref + "}"), source("addresses: " + ref), source("superStreams: " + ref), source("tls: {caCert: " + ref + "}"),
		edit("[orders]", "["+ref+"]", "topic: orders", "topic: $source"), edit("topic: orders", "topic: "+ref), edit("kafka", ref),
	} {
		load(t, withKafka(text))
		require.NotContains(t, strings.Join(mistakesIn(t, withKafka(text), nil), "\n"), "hunter2")
	}
}

// Kubernetes mounts each key as a link through ..data, and repoints that on an update.
func TestSecretsFollowARotatedMount(t *testing.T) {
	dir := folder(t, files{"..1/p.yaml": source("password: {fileRef: password}"), "..1/password": "old", "..2/password": "new"})
	for link, target := range map[string]string{"..data": "..1", "..next": "..2", "p.yaml": "..data/p.yaml", "password": "..data/password"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	r, err := Load([]string{dir}, "sluice")
	require.NoError(t, err)
	pipelines, err := r.Pipelines(t.Context(), nil)
	require.NoError(t, err)
	password := pipelines[0].Source.RabbitMQ.Password
	require.Equal(t, "old", reveal(t, password))

	require.NoError(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	require.Equal(t, "new", reveal(t, password))

	require.NoError(t, os.Remove(filepath.Join(dir, "..2/password")))
	_, err = password.Reveal(t.Context())
	require.ErrorContains(t, err, "p.yaml:11: spec.source.rabbitmq.password")
}

func TestSecretsNeverPrint(t *testing.T) {
	fs := withKafka(source("password: hunter2"))
	fs["r.yaml"] = component("redis", "state.redis", "{name: redisPassword, value: hunter2}")
	r, p := load(t, fs), resolve(t, fs, nil)
	var out bytes.Buffer
	for _, value := range []any{r, r.Component("redis"), p, p.Source.RabbitMQ, p.Source.RabbitMQ.Password} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, value)
		}
		require.NoError(t, json.NewEncoder(&out).Encode(value))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	}
	require.Contains(t, out.String(), `"Password":"[secret]"`)
	require.NotContains(t, out.String(), "hunter2")
}
