package deploy

import (
	"encoding/json"

	"os"
	"path/filepath"
	"regexp"
	"testing"

	dapr "github.com/dapr/dapr/pkg/apis/components/v1alpha1"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
)

var (
	secretPath = regexp.MustCompile(`/etc/sluice/secrets/\S+`)
	envRef     = regexp.MustCompile(`envRef: (\S+)`)
)

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheChartWithEveryValue(t *testing.T) {
	t.Parallel()
	values := readFile(t, "testdata/everything.yaml")
	_, err := helm(t, values, "lint", "--strict")
	require.NoError(t, err)
	all := render(t, values)

	deployment, service := only[apps.Deployment](t, all), only[core.Service](t, all)
	pod := deployment.Spec.Template
	requireRestricted(t, pod.Spec)
	require.Nil(t, deployment.Spec.Replicas, "an upgrade would undo KEDA's count")
	require.Empty(t, allOf[core.Secret](all))
	require.Equal(t, "sockets:/tmp/dapr-components-sockets,scratch:/scratch", pod.Annotations["dapr.io/volume-mounts-rw"])
	for _, selector := range []map[string]string{deployment.Spec.Selector.MatchLabels, service.Spec.Selector, only[policy.PodDisruptionBudget](t, all).Spec.Selector.MatchLabels} {
		require.NotEmpty(t, selector)
		require.Subset(t, pod.Labels, selector)
	}
	monitor := only[serviceMonitor](t, all).Spec
	require.Subset(t, service.Labels, monitor.Selector.MatchLabels)
	require.Equal(t, service.Spec.Ports[0].Name, monitor.Endpoints[0]["port"])
	require.Len(t, allOf[dapr.Component](all), 3)

	// With the Secrets in place, sluice accepts the folder and resolves all that it refers to.
	n := newNode(t, all, pod, map[string]map[string]string{
		"kafka": {"password": "k"}, "rabbitmq": {"password": "r"}, "stream": {"stream": "s"}, "keystore": {}, "mine": {"token": "t"},
	})
	out, err := n.exec("check", "--resources-path", "/etc/sluice/resources")
	require.NoError(t, err)
	require.Equal(t, "copy: exactly-once\norders: exactly-once\n", out)
	files := only[core.ConfigMap](t, all).Data
	require.Contains(t, files["pipeline-orders.yaml"], "offset: 12345678901\n")
	require.Contains(t, files["component-kafka.yaml"], `value: "10000000"`)
	for name, text := range files {
		require.NotContains(t, text, "secretKeyRef", name)
		for _, path := range secretPath.FindAllString(text, -1) {
			require.FileExists(t, n.local(path))
		}
		for _, variable := range envRef.FindAllStringSubmatch(text, -1) {
			require.Contains(t, n.env(pod.Spec.Containers[0]), variable[1]+"=k")
		}
	}

	scaler := only[scaledObject](t, all).Spec
	require.Equal(t, deployment.Name, scaler.ScaleTargetRef.Name)
	requireAlertsFire(t, only[prometheusRule](t, all).Spec, scaler.Triggers[0].Metadata["query"])
}

func requireAlertsFire(t *testing.T, alerts json.RawMessage, kedaQuery string) {
	var rules map[string][]any
	require.NoError(t, json.Unmarshal(alerts, &rules))
	rules["groups"] = append(rules["groups"], map[string]any{"name": "keda", "rules": []any{map[string]string{"record": "scaled_lag", "expr": kedaQuery}}})
	text, err := json.Marshal(rules)
	require.NoError(t, err)
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "rules.json"), string(text))
	writeFile(t, filepath.Join(dir, "alerts.yaml"), readFile(t, "testdata/alerts.yaml"))
	_, err = runIn(t.Context(), dir, nil, installPromtool(t), "test", "rules", "alerts.yaml")
	require.NoError(t, err)
}

func TestOnlyChangedComponentsReplaceThePods(t *testing.T) {
	t.Parallel()
	template := func(values string) core.PodTemplateSpec {
		return only[apps.Deployment](t, render(t, values)).Spec.Template
	}
	plain := template("")
	require.Equal(t, plain, template("pipelines: {p: {source: {http: {}}, sink: {function: {}}, state: {component: offsets}}}"))
	require.NotEqual(t, plain, template("kafka: {brokers: 'other:9092'}"))
	require.Empty(t, template("components: {kafka: {type: pubsub.kafka}, offsets: null, redis: {type: state.redis}}").Spec.InitContainers)
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 3":            "replicaCount",
		"mode: standalone":           "/mode",
		"keda: {enabled: true}":      "keda.prometheusURL is missing",
		"pipelines: {p: {spec: {}}}": "source",
		"{mode: embedded, components: {r: {type: state.redis}}}": "components.r: state.redis needs Dapr",
	} {
		_, err := helm(t, values, "template", "sluice")
		require.ErrorContains(t, err, want, values)
	}
}
