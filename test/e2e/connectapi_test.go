package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

// connectAPI is the REST API of sluice or of a real worker.
type connectAPI struct {
	*bridge
	url, token string
}

// answer has its body decoded, if it is JSON.
type answer struct {
	code int
	text string
	body any
}

// runWorker starts a sluice whose folder holds no Pipeline.
func (b *bridge) runWorker(options replica.Options) (*replica.Replica, connectAPI) {
	b.Configure(options.Mode, "")
	r := b.Start(options)
	require.NoError(b.T, r.WaitReady(b.Ctx))
	return r, connectAPI{bridge: b, url: r.URL}
}

// runRealWorker starts Kafka Connect, with topics and a group of its own.
func (b *bridge) runRealWorker(properties ...string) (*stack.Connect, connectAPI) {
	for _, setting := range []string{"group.id", "config.storage.topic", "offset.storage.topic", "status.storage.topic"} {
		properties = append(properties, setting+"="+b.Name+"."+setting)
	}
	worker, err := stack.StartConnect(b.Ctx, stack.SharedKafka(b.T), b.T.TempDir(), properties, []string{"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"})
	require.NoError(b.T, err)
	b.T.Cleanup(worker.Kill)
	return worker, connectAPI{bridge: b, url: worker.URL}
}

// call sends a string as it is, and any other body as JSON.
func (c connectAPI) call(method, path string, body any) answer {
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		require.NoError(c.T, err)
		text = string(encoded)
	}
	contentType, url := "application/json", c.url+path
	if strings.HasPrefix(text, "form=") {
		contentType = "application/x-www-form-urlencoded"
	}
	if c.token != "" {
		url = strings.Replace(url, "//", "//admin:"+c.token+"@", 1)
	}
	var a answer
	a.code, a.text = harness.Call(c.Ctx, method, url, text, "Content-Type", contentType)
	require.NotZero(c.T, a.code, a.text)
	_ = json.Unmarshal([]byte(a.text), &a.body) // An answer that is not JSON has no body.
	return a
}

// settled repeats a request that a real worker refuses while it rebalances.
func (c connectAPI) settled(method, path string, body any) (a answer) {
	require.Eventually(c.T, func() bool {
		a = c.call(method, path, body)
		return a.code != http.StatusConflict || !strings.Contains(a.text, "rebalance")
	}, stack.Patience, stack.Tick)
	return a
}

func (c connectAPI) require(code int, method, path string, body any) answer {
	c.T.Helper()
	a := c.settled(method, path, body)
	require.Equal(c.T, code, a.code, "%s %s: %s", method, path, a.text)
	return a
}

// await repeats a GET until its answer holds each text.
func (c connectAPI) await(path string, texts ...string) {
	c.T.Helper()
	harness.Eventually(c.T, func(t *assert.CollectT) {
		got := c.call("GET", path, nil).text
		for _, text := range texts {
			require.Contains(t, got, text)
		}
	})
}

type connectorConfig = map[string]any

func with(config, changes connectorConfig) connectorConfig {
	config = maps.Clone(config)
	maps.Copy(config, changes)
	return config
}

// sourceConfig bridges the stream to the topic.
func (b *bridge) sourceConfig() connectorConfig {
	host, port, _ := net.SplitHostPort(b.Rabbit().StreamAddr())
	return connectorConfig{
		"connector.class": "com.github.maksimgr.RabbitSourceConnector", "tasks.max": "1", "kafka.topic": b.Name, "rabbitmq.queue": b.Name,
		"rabbitmq.host": host, "rabbitmq.port": port, "rabbitmq.username": "guest", "rabbitmq.password": "guest", "rabbitmq.offset": "first",
	}
}

func taskIs(state string) string { return fmt.Sprintf(`"tasks":[{"id":0,"state":%q`, state) }
