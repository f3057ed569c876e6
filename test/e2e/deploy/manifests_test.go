package deploy

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	dapr "github.com/dapr/dapr/pkg/apis/components/v1alpha1"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	strict "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const chart = "../../../deploy/helm"

// custom is a resource of a project whose Go types sluice does not depend on. Its Spec restates the fields in use.
type custom[Spec any] struct {
	meta.TypeMeta
	Metadata meta.ObjectMeta `json:"metadata"`
	Spec     Spec            `json:"spec"`
}

type serviceMonitor = custom[struct {
	Selector  meta.LabelSelector  `json:"selector"`
	Endpoints []map[string]string `json:"endpoints"`
}]

type prometheusRule = custom[json.RawMessage]

type scaledObject = custom[struct {
	ScaleTargetRef  core.LocalObjectReference `json:"scaleTargetRef"`
	MinReplicaCount int32                     `json:"minReplicaCount"`
	MaxReplicaCount int32                     `json:"maxReplicaCount"`
	Triggers        []struct {
		Type              string                    `json:"type"`
		Metadata          map[string]string         `json:"metadata"`
		AuthenticationRef core.LocalObjectReference `json:"authenticationRef"`
	} `json:"triggers"`
}]

type knativeSource struct {
	Sink struct {
		Ref core.ObjectReference `json:"ref"`
	} `json:"sink"`
	Overrides json.RawMessage `json:"ceOverrides"`
}

type containerSource = custom[struct {
	knativeSource
	Template core.PodTemplateSpec `json:"template"`
}]

type sinkBinding = custom[struct {
	knativeSource
	Subject struct {
		meta.TypeMeta
		Selector meta.LabelSelector `json:"selector"`
	} `json:"subject"`
}]

// manifests are decoded resources.
type manifests []any

// decode refuses unknown, repeated and miscased fields, as the API server does.
func decode(t *testing.T, text string) (all manifests) {
	for document := range strings.SplitSeq(text, "\n---") {
		data, err := yaml.YAMLToJSONStrict([]byte(document))
		require.NoError(t, err, document)
		var kind meta.TypeMeta
		require.NoError(t, json.Unmarshal(data, &kind))
		resource := map[string]any{
			"v1 ConfigMap": new(core.ConfigMap), "v1 Secret": new(core.Secret), "v1 Service": new(core.Service),
			"apps/v1 Deployment": new(apps.Deployment), "policy/v1 PodDisruptionBudget": new(policy.PodDisruptionBudget),
			"dapr.io/v1alpha1 Component": new(dapr.Component), "keda.sh/v1alpha1 ScaledObject": new(scaledObject),
			"monitoring.coreos.com/v1 ServiceMonitor": new(serviceMonitor), "monitoring.coreos.com/v1 PrometheusRule": new(prometheusRule),
			"sources.knative.dev/v1 ContainerSource": new(containerSource), "sources.knative.dev/v1 SinkBinding": new(sinkBinding),
		}[kind.APIVersion+" "+kind.Kind]
		require.NotNil(t, resource, document)
		faults, err := strict.UnmarshalStrict(data, resource)
		require.NoError(t, err, document)
		require.Empty(t, faults, document)
		all = append(all, resource)
	}
	return all
}

func allOf[T any](m manifests) (found []*T) {
	for _, resource := range m {
		if typed, ok := resource.(*T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func only[T any](t *testing.T, m manifests) *T {
	t.Helper()
	found := allOf[T](m)
	require.Len(t, found, 1)
	return found[0]
}

// helm runs a command on the chart with some values.
func helm(t *testing.T, values string, args ...string) (string, error) {
	file := writeFile(t, filepath.Join(t.TempDir(), "values.yaml"), values)
	return runIn(t.Context(), "", nil, installHelm(t), append(args, chart, "--namespace", namespace, "--values", file)...)
}

func render(t *testing.T, values string) manifests {
	text, err := helm(t, values, "template", "sluice")
	require.NoError(t, err)
	return decode(t, text)
}

// requireRestricted checks what the Pod Security Standard of that name asks.
func requireRestricted(t *testing.T, pod core.PodSpec) {
	require.True(t, *pod.SecurityContext.RunAsNonRoot)
	require.Equal(t, core.SeccompProfileTypeRuntimeDefault, pod.SecurityContext.SeccompProfile.Type)
	require.False(t, *pod.AutomountServiceAccountToken)
	for _, c := range append(pod.InitContainers, pod.Containers...) {
		require.False(t, *c.SecurityContext.AllowPrivilegeEscalation)
		require.True(t, *c.SecurityContext.ReadOnlyRootFilesystem)
		require.Equal(t, &core.Capabilities{Drop: []core.Capability{"ALL"}}, c.SecurityContext.Capabilities)
	}
}
