package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/replica"
)

func TestAPauseHoldsForAConnectorThatCannotRunYet(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	secrets := filepath.Join(t.TempDir(), "rabbit.properties")
	writeSecrets := func() { require.NoError(t, os.WriteFile(secrets, []byte("password=guest\n"), 0o600)) }
	writeSecrets()
	_, api := b.runWorker(replica.Options{Mode: replica.Embedded, Args: []string{"--allow-path", filepath.Dir(secrets)}})
	api.require(201, "PUT", "/connectors/c/config", with(b.sourceConfig(), connectorConfig{"rabbitmq.password": "${file:" + secrets + ":password}"}))
	require.NoError(t, os.Remove(secrets))
	api.require(204, "POST", "/connectors/c/restart", nil)
	api.await("/connectors/c/status", `"connector":{"state":"FAILED"`)

	api.require(202, "PUT", "/connectors/c/pause", nil)
	writeSecrets()
	api.require(204, "POST", "/connectors/c/restart", nil)
	api.await("/connectors/c/status", `"connector":{"state":"PAUSED"`)

	b.publish(b.name, texts("one")...)
	api.require(202, "PUT", "/connectors/c/resume", nil)
	b.requireValues("one")
}
