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

	b.Rabbit().PublishText(b.Name, "one")
	api.require(202, "PUT", "/connectors/c/resume", nil)
	b.requireValues("one")
}

func TestStoredConnectorsDoNotStopSilently(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	first, api := b.runWorker(replica.Options{Mode: replica.Embedded})
	api.require(201, "PUT", "/connectors/c/config", b.sourceConfig())
	first.App.Kill()

	another := "\n---\napiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: another}\n" +
		"spec: {type: pubsub.kafka-txn, version: v1, metadata: [{name: brokers, value: '" + b.Kafka.Brokers() + "'}, {name: authType, value: none}]}\n"
	b.Configure(replica.Embedded, another)
	second := b.Run(replica.Embedded)
	require.NoError(t, second.App.WaitForLog(b.Ctx, "stored definitions do not run"))
	require.NoError(t, second.WaitReady(b.Ctx))
	connectAPI{bridge: b, url: second.URL}.await("/api/v1/status", "--connect-pubsub")
}
