package deploy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"sluice/test/stack"
)

func TestTheContainerSourceSendsToItsSink(t *testing.T) {
	t.Parallel()
	name, publish := newStream(t)
	all := decode(t, strings.NewReplacer(
		"kafka:9092", stack.SharedKafka(t).Brokers(), "rabbitmq:5552", stack.SharedRabbitMQ(t).StreamAddr(),
		"sluice-state", name+".state", "[orders]", "["+name+"]",
	).Replace(readFile(t, "../../../deploy/knative/containersource.yaml")))
	source := only[containerSource](t, all).Spec
	requireRestricted(t, source.Template.Spec)

	events := make(chan string, 16)
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct{ Origin, Data string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&event))
		events <- event.Origin + " " + event.Data
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(sink.Close)
	app := &source.Template.Spec.Containers[0]
	app.Env = append(app.Env, core.EnvVar{Name: "K_SINK", Value: sink.URL}, core.EnvVar{Name: "K_CE_OVERRIDES", Value: string(source.Overrides)})

	n := newNode(t, all, source.Template, map[string]map[string]string{
		"rabbitmq": {"username": "guest", "password": "guest"}, "sluice-orders-token": {"token": name},
	})
	n.start()
	publish("hello")
	select {
	case event := <-events:
		require.Equal(t, "shop hello", event)
	case <-time.After(stack.Patience):
		t.Fatal("no event came")
	}
	out, err := n.exec("status")
	require.NoError(t, err, "an operator must be able to skip a bad record")
	require.Contains(t, out, "orders-to-knative")
	n.terminate()
}

func TestTheSinkBindingSelectsTheChartsDeployment(t *testing.T) {
	t.Parallel()
	subject := only[sinkBinding](t, decode(t, readFile(t, "../../../deploy/knative/sinkbinding.yaml"))).Spec.Subject
	deployment := only[apps.Deployment](t, render(t, ""))
	require.Equal(t, deployment.TypeMeta, subject.TypeMeta)
	require.Equal(t, deployment.Spec.Selector.MatchLabels, subject.Selector.MatchLabels)
	require.Subset(t, deployment.Labels, subject.Selector.MatchLabels)
}
