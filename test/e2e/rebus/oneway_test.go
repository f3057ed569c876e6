package rebus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
)

const token = "the-token-of-this-test"

// post takes pairs for headers.
func (w *world) post(url, body string, headers ...string) (status int, answer string) {
	status, answer = harness.Call(w.Ctx, http.MethodPost, w.own(url), w.own(body), append([]string{"Authorization", "Bearer " + token}, headers...)...)
	return status, strings.TrimSpace(answer)
}

func TestTheOneWayClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "@billing", "@later", "---Topic---.@Placed")
	w.add("client", "source: {http: {}}", "sink: {bus: {component: kafka, format: rebus, topicNames: fullName, createTopic: false, routes: {Shop.*: @billing}}}")
	first := w.start(replica.Sidecar, "SLUICE_TOKEN="+token)
	send := first.URL + "/api/v1/send?pipeline=@client"

	const good = `{"type": "Shop.Lost, Shop"}`
	harness.Eventually(w.T, func(t *assert.CollectT) {
		status, answer := w.post(send, `{"send": [`+good+`, {"type": "Unrouted"}]}`)
		assert.Equal(t, http.StatusUnprocessableEntity, status, answer)
		assert.Contains(t, answer, `nothing was sent: send[1]: type \"Unrouted\" has no queue`)
	})
	for body, want := range map[string]string{
		`{"send": [` + good + `, {"type": "x", "topic": "@state"}]}`:                                                  "422 .*belongs to Kafka or to sluice",
		`{"send": [` + good + `, {"type": "x", "topic": "sluice.@client.deferred"}]}`:                                 "422 .*belongs to Kafka or to sluice",
		`{"send": [` + good + `, {"type": "Shop.A", "after": "1h", "headers": {"rbs2-time-to-be-received": "5m"}}]}`:  "422 .*not a .NET TimeSpan",
		`{"send": [` + good + `, {"type": "Shop.A", "after": "1h", "data": "` + strings.Repeat("x", 800_000) + `"}]}`: "422 .*a deferred message may have",
		`{"send": [` + good + `], "timers": [{"type": "x", "after": "1s"}]}`:                                          "400 .*only a function",
		`{"send": [` + good + `, {"type": "x", "topic": "@mistyped"}]}`:                                               "422 .*does not exist, and createTopic is false",
		`{"send": [` + good + `, {"type": "Shop.A", "data": "` + strings.Repeat("x", 1_500_000) + `"}]}`:              "422 .*max.message.bytes",
		`{"sned": []}`:                         "400 .*unknown field",
		`{}`:                                   "400 .*no message",
		`{` + strings.Repeat(" ", 4<<20) + `}`: "413 ",
	} {
		status, answer := w.post(send, body)
		require.Regexp(t, want, fmt.Sprint(status, " ", answer))
	}
	status, _ := w.post(send, `{"send": [`+good+`]}`, "Authorization", "")
	require.Equal(t, http.StatusUnauthorized, status)
	status, _ = w.post(send, `{"send": [`+good+`]}`, "Sec-Fetch-Site", "cross-site")
	require.Equal(t, http.StatusForbidden, status)

	const (
		trace   = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		request = `{"send": [{"type": "Shop.Charge, Shop", "data": {"OrderId":"A-17"}}], "publish": [{"type": "@Placed, Shop", "data": {}}]}`
	)
	status, answer := w.post(send, request, "traceparent", trace)
	require.Equal(t, w.own(`200 {"pipeline":"@client","messages":2}`), fmt.Sprint(status, " ", answer))
	requireDescribed(t, request, answer)
	status, answer = w.post(first.URL+"/events", `{"OrderId":"A-18"}`, "Content-Type", "application/json",
		"ce-specversion", "1.0", "ce-id", "event", "ce-source", "/test", "ce-type", "Shop.Charge")
	require.Equal(t, http.StatusAccepted, status, answer)

	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	output := w.Pipe("\ufeff{\"N\":\"<1>\"}\r\n\r\n{\"N\":2}", 0, "send", "--server", first.URL, "--pipeline", w.own("@client"), "--token-file", tokenFile,
		"--type", "Shop.Remind, Shop", "--topic", w.own("@later"), "--after", "2s")
	require.Equal(t, w.own("sent 2 messages through @client\n"), output)

	// Its successor has another port, and so another name.
	for _, process := range first.Processes() {
		process.Kill()
	}
	w.start(replica.Embedded)
	var bodies []string
	for _, m := range w.read("@later", 2) {
		w.requireForm(m, "Shop.Remind, Shop", "p2p", "rbs2-defer-recipient", "@later", "rbs2-defer-count", "1")
		bodies = append(bodies, string(m.Value))
	}
	require.ElementsMatch(t, []string{`{"N":"<1>"}`, `{"N":2}`}, bodies)

	// Nothing of a refused request is there.
	sent := w.read("@billing", 2)
	w.requireForm(sent[0], "Shop.Charge, Shop", "p2p", "traceparent", trace)
	require.Equal(t, []string{sent[0].header("rbs2-msg-id"), `{"OrderId":"A-17"}`}, []string{sent[0].Key, string(sent[0].Value)})
	require.Equal(t, []string{"event", "Shop.Charge"}, []string{sent[1].header("rbs2-msg-id"), sent[1].header("rbs2-msg-type")})
	w.requireForm(w.read("---Topic---.@Placed", 1)[0], "@Placed, Shop", "pub", "traceparent", trace)
}

func requireDescribed(t *testing.T, request, answer string) {
	document, err := openapi3.NewLoader().LoadFromFile("../../../app/internal/api/openapi.yaml")
	require.NoError(t, err)
	operation := document.Paths.Find("/api/v1/send").Post
	for text, content := range map[string]openapi3.Content{request: operation.RequestBody.Value.Content, answer: operation.Responses.Status(http.StatusOK).Value.Content} {
		var value any
		require.NoError(t, json.Unmarshal([]byte(text), &value))
		require.NoError(t, content["application/json"].Schema.Value.VisitJSON(value))
	}
}
