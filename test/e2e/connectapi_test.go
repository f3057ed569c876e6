package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	b.write(replica.Components(options.Mode, b.brokers, b.stateTopic(), b.dir))
	r := b.start(options)
	require.NoError(b.t, r.WaitReady(b.ctx))
	return r, connectAPI{bridge: b, url: r.URL}
}

// runRealWorker starts Kafka Connect, with topics and a group of its own.
func (b *bridge) runRealWorker(properties ...string) (*stack.Connect, connectAPI) {
	for _, setting := range []string{"group.id", "config.storage.topic", "offset.storage.topic", "status.storage.topic"} {
		properties = append(properties, setting+"="+b.name+"."+setting)
	}
	worker, err := stack.StartConnect(b.ctx, stack.SharedKafka(b.t), b.t.TempDir(), properties, []string{"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"})
	require.NoError(b.t, err)
	b.t.Cleanup(worker.Kill)
	return worker, connectAPI{bridge: b, url: worker.URL}
}

// call sends a string as it is, and any other body as JSON.
func (c connectAPI) call(method, path string, body any) answer {
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		require.NoError(c.t, err)
		text = string(encoded)
	}
	req, err := http.NewRequestWithContext(c.ctx, method, c.url+path, strings.NewReader(text))
	require.NoError(c.t, err)
	if req.Header.Set("Content-Type", "application/json"); strings.HasPrefix(text, "form=") {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if c.token != "" {
		req.SetBasicAuth("admin", c.token)
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c.t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	require.NoError(c.t, err)
	a := answer{code: resp.StatusCode, text: string(got)}
	_ = json.Unmarshal(got, &a.body) // An answer that is not JSON has no body.
	return a
}

// settled repeats a request that a real worker refuses while it rebalances.
func (c connectAPI) settled(method, path string, body any) (a answer) {
	require.Eventually(c.t, func() bool {
		a = c.call(method, path, body)
		return a.code != http.StatusConflict || !strings.Contains(a.text, "rebalance")
	}, patience, tick)
	return a
}

func (c connectAPI) require(code int, method, path string, body any) answer {
	c.t.Helper()
	a := c.settled(method, path, body)
	require.Equal(c.t, code, a.code, "%s %s: %s", method, path, a.text)
	return a
}

// await repeats a GET until its answer holds each text.
func (c connectAPI) await(path string, texts ...string) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		got := c.call("GET", path, nil).text
		for _, text := range texts {
			require.Contains(t, got, text)
		}
	}, patience, tick)
}

type connectorConfig = map[string]any

func with(config, changes connectorConfig) connectorConfig {
	config = maps.Clone(config)
	maps.Copy(config, changes)
	return config
}

// sourceConfig bridges the stream to the topic.
func (b *bridge) sourceConfig() connectorConfig {
	host, port, _ := net.SplitHostPort(b.rabbit.StreamAddr())
	return connectorConfig{
		"connector.class": "com.github.maksimgr.RabbitSourceConnector", "tasks.max": "1", "kafka.topic": b.name, "rabbitmq.queue": b.name,
		"rabbitmq.host": host, "rabbitmq.port": port, "rabbitmq.username": "guest", "rabbitmq.password": "guest", "rabbitmq.offset": "first",
	}
}

func taskIs(state string) string { return fmt.Sprintf(`"tasks":[{"id":0,"state":%q`, state) }
