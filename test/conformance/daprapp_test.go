package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/stack"
)

// daprApp is an HTTP app with its own daprd and `sluice components`.
type daprApp struct {
	routes            []*route
	group             settings
	api               string
	daprd, components *stack.Process
}

type route struct {
	topic      string
	deliveries chan delivery
}

// delivery is an event whose request stays open until the test sends a status.
type delivery struct {
	event.Event
	answer chan int
}

func (a *daprApp) subscribe(topic string) *route {
	a.routes = append(a.routes, &route{topic, make(chan delivery, 100)})
	return a.routes[len(a.routes)-1]
}

func (a *daprApp) serve(t *testing.T) (port string) {
	mux := http.NewServeMux()
	var subscriptions []settings
	for _, route := range a.routes {
		subscriptions = append(subscriptions, settings{"pubsubname": "kafka", "topic": route.topic, "route": "/" + route.topic})
		mux.HandleFunc("POST /"+route.topic, func(w http.ResponseWriter, r *http.Request) {
			d := delivery{answer: make(chan int, 1)}
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&d.Event))
			route.deliveries <- d
			select {
			case status := <-d.answer:
				w.WriteHeader(status)
			case <-t.Context().Done():
			}
		})
	}
	mux.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(subscriptions))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL[strings.LastIndex(server.URL, ":")+1:]
}

func componentYAML(name, componentType string, metadata settings) string {
	text := fmt.Sprintf("apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: %s}\nspec:\n  type: %s\n  version: v1\n  metadata:\n", name, componentType)
	for key, value := range metadata {
		text += fmt.Sprintf("    - {name: %s, value: %s}\n", key, value)
	}
	return text
}

func (a *daprApp) start(t *testing.T) {
	dir, err := stack.NewDir("dapr")
	require.NoError(t, err)
	t.Cleanup(dir.Remove)
	resources, sluice := filepath.Join(dir.Path, "resources"), filepath.Join(t.TempDir(), "sluice")
	require.NoError(t, os.Mkdir(resources, 0o700))
	require.NoError(t, stack.Run(t.Context(), stack.Command{Path: "go", Args: []string{"build", "-o", sluice, "sluice/app/cmd/sluice"}}))

	a.group = quickGroup(t)
	connection := settings{"authType": "none", "brokers": "{fileRef: " + writeFile(t, dir.Path, "brokers", stack.SharedKafka(t).Brokers()) + "}"}
	writeFile(t, resources, "kafka.yaml", componentYAML("kafka", "pubsub.kafka-txn", merged(connection, a.group)))
	writeFile(t, resources, "store.yaml", componentYAML("store", "state.kafka-txn", merged(connection, settings{"topic": stack.Name(t), "partitions": "1"})))

	start := func(path string, args ...string) *stack.Process {
		process, err := stack.StartProcess(stack.Command{
			Path: path, Args: args, LogFile: filepath.Join(dir.Path, filepath.Base(path)+".log"),
			Env: []string{"DAPR_COMPONENTS_SOCKETS_FOLDER=" + filepath.Join(dir.Path, "sockets"), "DAPR_HOST_IP=127.0.0.1"},
		})
		require.NoError(t, err)
		t.Cleanup(func() {
			process.Kill()
			if t.Failed() {
				t.Log(process.Tail())
			}
		})
		return process
	}
	a.components = start(sluice, "components", "--linger", "2s")
	require.NoError(t, a.components.WaitForLog(t.Context(), "serving components"))
	port := stack.FreePort()
	a.api = fmt.Sprint("http://127.0.0.1:", port)
	a.daprd = start(daprdPath(t), "--app-id", "shop", "--app-port", a.serve(t), "--resources-path", resources,
		"--config", writeFile(t, dir.Path, "config.yaml", fmt.Sprintf(daprdConfig, filepath.Join(dir.Path, "names.db"))),
		"--dapr-http-port", fmt.Sprint(port), "--dapr-grpc-port", fmt.Sprint(stack.FreePort()), "--dapr-internal-grpc-port", fmt.Sprint(stack.FreePort()),
		"--dapr-listen-addresses", "127.0.0.1", "--dapr-internal-grpc-listen-address", "127.0.0.1", "--enable-metrics=false")
	a.awaitReady(t)
}

// daprdConfig replaces mDNS, which would announce the app on the network.
const daprdConfig = `apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: test}
spec:
  nameResolution: {component: sqlite, configuration: {connectionString: %q}}
`

func (a *daprApp) awaitReady(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, a.daprd.WaitForLog(ctx, "dapr initialized"))
}

type reply struct {
	status     int
	body, etag string
}

func (a *daprApp) call(t *testing.T, method, path, body string, header ...string) reply {
	req, err := http.NewRequestWithContext(t.Context(), method, a.api+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	if header != nil {
		req.Header.Set(header[0], header[1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, string(text), resp.Header.Get("ETag")}
}

func (a *daprApp) expect(t *testing.T, status int, method, path, body string, header ...string) reply {
	t.Helper()
	got := a.call(t, method, path, body, header...)
	require.Equal(t, status, got.status, got.body)
	return got
}

func daprdPath(t *testing.T) string {
	path, err := stack.InstallDaprd(t.Context())
	require.NoError(t, err)
	return path
}
