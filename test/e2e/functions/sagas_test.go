package functions

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

// loopbackNames lets daprd invoke its own app without asking the network for a name.
const loopbackNames = `apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: loopback}
spec:
  nameResolution:
    component: kubernetes
    configuration: {template: "127.0.0.1:{{.Port}}"}
`

// useSidecar lets sluice invoke apps, whose addresses a Dapr Configuration gives.
func (w *world) useSidecar(names string) {
	httpPort := strconv.Itoa(stack.FreePort())
	w.options.DaprdArgs = []string{"--config", names, "--dapr-http-port", httpPort}
	w.options.Env = []string{"DAPR_HTTP_PORT=" + httpPort, "DAPR_API_TOKEN=letmein"}
}

// invoke makes a function the app of the world's sidecar.
func (w *world) invoke(f *function) (settings string) {
	names := filepath.Join(w.T.TempDir(), "names.yaml")
	require.NoError(w.T, os.WriteFile(names, []byte(loopbackNames), 0o600))
	w.useSidecar(names)
	_, appPort, _ := net.SplitHostPort(f.address)
	w.options.DaprdArgs = append(w.options.DaprdArgs, "--app-port", appPort)
	return "appId: sluice, method: call"
}

type order struct {
	ID    string `json:"id"`
	Parts int    `json:"parts"`
}

// TestSagas counts the parts of orders, which come from two topics under any key, through Dapr invocation and a kill.
func TestSagas(t *testing.T) {
	t.Parallel()
	const orders, parts = 60, 5
	w := newWorld(t, replica.Sidecar)
	var kill sync.Once
	halfway := make(chan struct{})
	f := newFunction(t, func(answer http.ResponseWriter, c call) {
		var step struct {
			Saga  string
			Event event
			State order
		}
		assert.NoError(t, json.Unmarshal(c.body, &step))
		state := order{step.Saga, step.State.Parts + 1}
		switch {
		case step.Event.Type == "timeout":
			fmt.Fprintf(answer, `{"complete": true, "send": [{"type": "done", "data": {"id": %q, "parts": %d}}]}`, state.ID, step.State.Parts)
		case step.Event.Type == "close":
			fmt.Fprint(answer, `{"status": "DROP"}`)
		case state.Parts < parts:
			fmt.Fprintf(answer, `{"state": {"parts": %d}, "timers": [{"name": "end", "type": "timeout", "after": "1h"}]}`, state.Parts)
		default:
			kill.Do(func() { close(halfway) })
			fmt.Fprintf(answer, `{"state": {"parts": %d}, "timers": [{"name": "end", "type": "timeout", "after": "500ms"}]}`, state.Parts)
		}
	}).start()
	w.createTopic("left", 2)
	w.createTopic("right", 1)
	w.addReading("orders", "topics: [@left, @right], lanes: 2", w.invoke(f)+`, attempts: 1, output: {topic: @done},
    saga: {lanes: 2, startedBy: [part], correlate: {part: data.order.id, close: header.order}}`, "deadLetter: {topic: @dead}")
	w.start()
	part := func(id string, n int) *kgo.Record {
		return w.record([]string{"left", "right"}[n%2], fmt.Sprint("any-", n), "part", fmt.Sprintf(`{"order":{"id":%q},"n":%d}`, id, n))
	}
	const odd = "open || {é}/1"
	w.send(t, part(odd, 0))
	f.await(t, 1)

	// daprd's answer for an app that is down uses up no attempt.
	f.server.Close()
	var records []*kgo.Record
	for n := range orders * parts {
		records = append(records, part(fmt.Sprint("order-", n%orders), n/orders+n))
	}
	w.send(t, records...)
	require.NoError(t, w.App.WaitForLog(t.Context(), "the Dapr sidecar cannot reach function sluice"))
	f.start()
	<-halfway
	w.App.Kill()
	require.NoError(t, w.App.Restart())

	finished := map[string]int{}
	for _, r := range w.read(t, "done", orders) {
		var done order
		require.NoError(t, json.Unmarshal(eventOf(t, r).Data, &done))
		require.Equal(t, order{string(r.Key), parts}, done)
		finished[done.ID]++
	}
	require.Len(t, finished, orders)

	w.produce(t, "right", "", "close", "1", "order", odd)
	w.produce(t, "right", "", "close", "2", "order", "order-1")
	w.produce(t, "right", "", "part", "3")
	var causes []string
	for _, letter := range w.read(t, "dead", 3) {
		causes = append(causes, kafkatest.Headers(letter)["sluice-error"])
	}
	slices.Sort(causes)
	require.Contains(t, causes[0], `data.order.id of this "part" is no saga id`)
	require.Contains(t, causes[1], "DROP")
	require.Contains(t, causes[2], `saga "order-1" is not open`)

	listed, err := w.command("sagas", "list", w.topic("orders"))
	require.NoError(t, err, listed)
	require.Regexp(t, `^ID +NEXT TIMER +DUE +STATE\nopen \|\| \{é\}/1 +end +\S+Z +\{"parts":1\}\n$`, listed)
	shown, err := w.command("sagas", "show", w.topic("orders"), odd)
	require.NoError(t, err, shown)
	require.Regexp(t, `"parts": 1\s+\}\ntimer end: timeout at `, shown)
	shown, err = w.command("sagas", "show", w.topic("orders"), "order-1")
	require.Error(t, err)
	require.Contains(t, shown, "is not open")
}
