package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	dapr "github.com/dapr/dapr/pkg/apis/components/v1alpha1"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"sluice/test/stack"
)

const socketsFolder = "/tmp/dapr-components-sockets"

// injectDapr does to the pod what Dapr's injector does for its annotations, and stands in for the
// operator with a folder of the Components, their Secrets resolved.
func (n *node) injectDapr(all manifests) {
	annotations := n.pod.Annotations
	if annotations["dapr.io/enabled"] != "true" {
		return
	}
	require.Equal(n.t, "true", annotations["dapr.io/enable-native-sidecar"])
	operator := filepath.Join(n.dir, "operator")
	for _, component := range allOf[dapr.Component](all) {
		for i, item := range component.Spec.Metadata {
			if ref := item.SecretKeyRef; ref.Name != "" {
				item.SecretKeyRef.Name, item.SecretKeyRef.Key = "", ""
				item.SetValue([]byte(strconv.Quote(n.secret(ref.Name, ref.Key))))
				component.Spec.Metadata[i] = item
			}
		}
		text, err := json.Marshal(component)
		require.NoError(n.t, err)
		writeFile(n.t, filepath.Join(operator, component.Name+".yaml"), string(text))
	}
	// The default name resolver would announce itself by multicast.
	config := writeFile(n.t, filepath.Join(n.dir, "dapr-config.yaml"), fmt.Sprintf(
		"{apiVersion: dapr.io/v1alpha1, kind: Configuration, spec: {nameResolution: {component: sqlite, configuration: {connectionString: %q}}}}",
		filepath.Join(n.dir, "names.db")))
	daprd, err := stack.InstallDaprd(n.t.Context())
	require.NoError(n.t, err)
	port := func() string { return strconv.Itoa(stack.FreePort()) }
	grpcPort := port()
	sidecar := core.Container{
		Name: "daprd", RestartPolicy: new(core.ContainerRestartPolicyAlways), Command: []string{daprd},
		Args: []string{
			"--app-id", annotations["dapr.io/app-id"], "--log-level", annotations["dapr.io/log-level"], "--log-as-json=" + annotations["dapr.io/log-as-json"],
			"--disable-builtin-k8s-secret-store=" + annotations["dapr.io/disable-builtin-k8s-secret-store"],
			"--resources-path", operator, "--config", config, "--enable-metrics=false",
			"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", port(), "--dapr-grpc-port", grpcPort,
			"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", port(),
		},
		Env: []core.EnvVar{{Name: "NAMESPACE", Value: namespace}, {Name: "DAPR_HOST_IP", Value: "127.0.0.1"}},
	}
	for mount := range strings.SplitSeq(annotations["dapr.io/volume-mounts-rw"], ",") {
		name, path, _ := strings.Cut(mount, ":")
		require.Equal(n.t, filepath.Join(n.dir, name), n.local(path), "daprd mounts another volume there than the components do")
		sidecar.VolumeMounts = append(sidecar.VolumeMounts, core.VolumeMount{Name: name, MountPath: path})
	}
	n.pod.Spec.InitContainers = append(n.pod.Spec.InitContainers, sidecar)
	app := &n.pod.Spec.Containers[0]
	app.Env = append(app.Env, core.EnvVar{Name: "DAPR_GRPC_PORT", Value: grpcPort})
}
