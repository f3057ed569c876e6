package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"

	"sluice/test/harness"
	"sluice/test/stack"
)

const podValues = `
mode: %[1]s
kafka:
  brokers: {secretKeyRef: {name: kafka, key: brokers}}
components:
  offsets: {metadata: {topic: %[2]s.state}}
pipelines:
  %[2]s:
    source:
      rabbitmq:
        addresses: [%[3]q]
        password: {secretKeyRef: {name: rabbitmq, key: password}}
        streams: [%[2]s]
    sink: {pubsub: {component: kafka, format: raw, %[4]s}}
    state: {component: offsets}
`

func TestTheRenderedPod(t *testing.T) {
	t.Parallel()
	for mode, containers := range map[string]string{"sidecar": "components daprd sluice", "embedded": "sluice"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			name, publish := newStream(t)
			release := func(sink string) manifests {
				return render(t, fmt.Sprintf(podValues, mode, name, stack.SharedRabbitMQ(t).StreamAddr(), sink))
			}
			all := release("topic: " + name)
			n := newNode(t, all, only[apps.Deployment](t, all).Spec.Template, map[string]map[string]string{
				"kafka": {"brokers": stack.SharedKafka(t).Brokers()}, "rabbitmq": {"password": "guest"},
			})
			n.injectDapr(all)
			arrived, arrivedElsewhere := followTopic(t, name), followTopic(t, name+".edited")
			n.start()

			var sent, started []string
			move := func(value string) {
				sent = append(sent, value)
				publish(value)
				require.Equal(t, sent, arrived(len(sent)))
			}
			move("first")
			for _, c := range n.containers {
				started = append(started, c.spec.Name)
				c.Kill()
				move("after a restart of " + c.spec.Name)
			}
			require.Equal(t, containers, strings.Join(started, " "))

			// The commands of the chart's notes work, and strangers get only health and metrics.
			_, err := n.exec("check", "--connect", "--resources-path", "/etc/sluice/resources", "--timeout", "1m")
			require.NoError(t, err)
			out, err := n.exec("status")
			require.NoError(t, err)
			require.Contains(t, out, name)
			status, _, err := n.get(t.Context(), "/api/v1/status")
			require.NoError(t, err)
			require.Equal(t, http.StatusUnauthorized, status)

			app := n.containers[len(n.containers)-1]
			pid := app.PID()
			awaitMetric := func(pattern string) {
				harness.Eventually(t, func(c *assert.CollectT) {
					_, metrics, _ := n.get(t.Context(), "/metrics")
					require.Regexp(c, "(?m)^"+pattern+"$", metrics)
				})
			}
			n.mount(release("topik: typo"))
			awaitMetric(`sluice_config_problems\S* 1`)
			move("after a broken edit")

			// A stopped partition leaves the pod ready, and an edit mends it.
			n.mount(release("createTopic: false, topic: " + name + ".absent"))
			awaitMetric(`sluice_config_problems\S* 0`)
			publish("held up")
			awaitMetric(`sluice_pipeline_state\S*"stopped"\S* 1`)
			require.NoError(t, n.probe(t.Context(), app.spec.ReadinessProbe))
			n.mount(release("topic: " + name + ".edited"))
			require.Equal(t, []string{"held up"}, arrivedElsewhere(1))
			require.Equal(t, pid, app.PID())

			n.terminate()
			require.NotContains(t, app.Log(), "DATA RACE")
		})
	}
}
