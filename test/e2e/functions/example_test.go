package functions

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

const example = "../../../examples/saga/"

func TestExample(t *testing.T) {
	t.Parallel()
	functions := harness.New(t)
	dir, orderPort, paymentPort := functions.Dir, strconv.Itoa(stack.FreePort()), strconv.Itoa(stack.FreePort())
	run := func(name, path string, args ...string) {
		// By default daprd dials each socket in a folder that the whole machine shares, and hangs on a dead one.
		functions.StartProcess(name, stack.Command{Path: path, Args: args, Env: []string{"DAPR_HOST_IP=127.0.0.1", "DAPR_COMPONENTS_SOCKETS_FOLDER=" + dir}})
	}
	require.NoError(t, stack.Run(t.Context(), stack.Command{Path: "go", Args: []string{"build", "-o", dir, example + "order"}}))
	run("order", filepath.Join(dir, "order"), "-listen", "127.0.0.1:"+orderPort)
	run("payment", "python3", example+"payment.py", paymentPort)

	// Each function gets a daprd of its own, which the others find by a template in place of a name service.
	daprd, err := stack.InstallDaprd(t.Context())
	require.NoError(t, err)
	port := func() string { return strconv.Itoa(stack.FreePort()) }
	internal, names := map[string]string{"order": port(), "payment": port()}, filepath.Join(dir, "names.yaml")
	template := fmt.Sprintf("{{if eq .ID `order`}}%s{{else}}%s{{end}}", internal["order"], internal["payment"])
	require.NoError(t, os.WriteFile(names, []byte(strings.Replace(loopbackNames, "{{.Port}}", template, 1)), 0o600))
	for app, appPort := range map[string]string{"order": orderPort, "payment": paymentPort} {
		run("daprd-"+app, daprd, "--app-id", app, "--app-port", appPort, "--config", names, "--enable-metrics=false",
			"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", port(), "--dapr-grpc-port", port(),
			"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", internal[app])
	}

	for name, mode := range map[string]replica.Mode{"url": replica.Embedded, "dapr": replica.Sidecar} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, mode)
			read := func(file string) string {
				return w.Example("saga/"+file, "shop-", w.topic(""), "order-saga", w.topic("saga"), "8091", orderPort, "8092", paymentPort, `"10s"`, `"1s"`)
			}
			w.components, w.pipelines = read("components.yaml")+"---\n", read("pipelines.yaml")
			if mode == replica.Sidecar {
				w.pipelines = regexp.MustCompile(`url: ".*", # `).ReplaceAllString(w.pipelines, "")
				w.useSidecar(names)
			}
			w.createTopic("orders", 2)
			w.createTopic("payments", 1)
			w.start()
			for line := range strings.Lines(read("orders.jsonl")) {
				w.send(t, &kgo.Record{Topic: w.topic("orders"), Value: []byte(line)})
			}
			outcomes := map[string]string{}
			for _, r := range w.read(t, "outcomes", 3) {
				var state struct{ Order string }
				outcome := eventOf(t, r)
				require.NoError(t, json.Unmarshal(outcome.Data, &state))
				outcomes[state.Order] = outcome.Type
			}
			require.Equal(t, map[string]string{"A-1": "order.confirmed", "A-2": "order.rejected", "A-3": "order.expired"}, outcomes)
		})
	}
}
