package kafkaconf

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRegistryIsReachedWithItsOwnAuthorityAndARotatedLogin(t *testing.T) {
	var password string
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, password, _ = r.BasicAuth() }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	registry, err := ParseRegistry(values{
		"authType": "awsiam", "schemaRegistryURL": server.URL, "schemaRegistryAPIKey": "user", "schemaRegistryAPISecret": fileRef(path), "schemaCachingEnabled": "false",
		"schemaRegistryCACert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	})
	require.NoError(t, err)
	assert.Zero(t, registry.LatestTTL)
	require.NoError(t, os.WriteFile(path, []byte("new\n"), 0o600))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, registry.URLs[0], http.NoBody)
	require.NoError(t, err)
	require.NoError(t, registry.Authorize(request))
	config, err := registry.TLS(t.Context())
	require.NoError(t, err)
	response, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, "new", password)
}

func TestRegistryMistakes(t *testing.T) {
	for want, given := range map[string]values{
		"schemaRegistryURL: address 1":        {"schemaRegistryURL": "https://user:hunter2@registry"},
		"schemaRegistryURL: address 2":        {"schemaRegistryURL": "http://a:8081, b:8081"},
		"schemaRegistryAPISecret: is missing": {"schemaRegistryURL": "http://a", "schemaRegistryAPIKey": "user"},
		"schemaRegistryAPIKey: has no effect": {"schemaRegistryAPIKey": "user"},
		"schemaRegistryCACert: holds no PEM":  {"schemaRegistryURL": "https://a", "schemaRegistryCACert": "ca.pem"},
		"useAvroJSON: must be false":          {"useAvroJSON": "true"},
	} {
		mistakes := Check(PubSubType, plainWith(given), nil)
		require.Len(t, mistakes, 1, want)
		assert.Contains(t, mistakes[0].Error(), want)
		assert.NotContains(t, mistakes[0].Error(), "hunter2")
	}
}
