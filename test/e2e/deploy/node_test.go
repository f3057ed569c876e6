package deploy

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"sluice/test/stack"
)

const namespace = "shop"

// node runs a pod's containers as local processes, in the kubelet's order. Volumes are folders, and
// their mount paths and the pod's ports are replaced wherever they appear.
type node struct {
	t          *testing.T
	pod        core.PodTemplateSpec
	secrets    map[string]map[string]string
	dir        string
	local      func(string) string
	containers []*container // in the order of their start
}

type container struct {
	*stack.Process
	spec        core.Container
	unsupervise func()
}

func newNode(t *testing.T, all manifests, pod core.PodTemplateSpec, secrets map[string]map[string]string) *node {
	dir, err := stack.NewDir("pod") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(dir.Remove)
	n := &node{t: t, pod: pod, secrets: secrets, dir: dir.Path}
	for _, secret := range allOf[core.Secret](all) {
		secrets[secret.Name] = map[string]string{}
		for key, value := range secret.Data {
			secrets[secret.Name][key] = string(value)
		}
	}
	var pairs []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range c.VolumeMounts {
			require.True(t, slices.ContainsFunc(pod.Spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name }), mount.Name)
			pairs = append(pairs, mount.MountPath, filepath.Join(n.dir, mount.Name))
		}
		for _, port := range c.Ports {
			pairs = append(pairs, fmt.Sprint(":", port.ContainerPort), fmt.Sprint(":", stack.FreePort()))
		}
	}
	n.local = strings.NewReplacer(pairs...).Replace
	n.mount(all)
	return n
}

// mount fills the volumes, or brings them up to date, as the kubelet does: by repointing one link.
func (n *node) mount(all manifests) {
	for _, volume := range n.pod.Spec.Volumes {
		dir := filepath.Join(n.dir, volume.Name)
		require.NoError(n.t, os.MkdirAll(dir, 0o700))
		var files map[string]string
		switch {
		case volume.ConfigMap != nil:
			configMap := only[core.ConfigMap](n.t, all)
			require.Equal(n.t, volume.ConfigMap.Name, configMap.Name)
			files = configMap.Data
		case volume.Secret != nil:
			require.Contains(n.t, n.secrets, volume.Secret.SecretName)
			files = n.secrets[volume.Secret.SecretName]
		default:
			continue
		}
		version := ".." + rand.Text()
		for name, text := range files {
			writeFile(n.t, filepath.Join(dir, version, name), n.local(text))
		}
		require.NoError(n.t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		require.NoError(n.t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		for name := range files {
			if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
				require.NoError(n.t, err)
			}
		}
	}
}

func (n *node) env(c core.Container) []string {
	env := []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
	// The default folder of sockets stands for the container's own mount, and is empty without one.
	sockets := filepath.Join(n.dir, "unshared-"+c.Name)
	if slices.ContainsFunc(c.VolumeMounts, func(m core.VolumeMount) bool { return m.MountPath == socketsFolder }) {
		sockets = n.local(socketsFolder)
	}
	env = append(env, "DAPR_COMPONENTS_SOCKETS_FOLDER="+sockets)
	for _, variable := range c.Env {
		value := variable.Value
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			value = map[string]string{"metadata.name": "sluice-0", "metadata.namespace": namespace}[from.FieldRef.FieldPath]
		default:
			value = n.secret(from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		}
		env = append(env, variable.Name+"="+n.local(value))
	}
	return env
}

func (n *node) secret(name, key string) string {
	require.Contains(n.t, n.secrets[name], key, "Secret %s", name)
	return n.secrets[name][key]
}

func (n *node) localArgs(args []string) []string {
	args = slices.Clone(args)
	for i := range args {
		args[i] = n.local(args[i])
	}
	return args
}

// exec runs sluice in the app's container.
func (n *node) exec(args ...string) (string, error) {
	app := n.pod.Spec.Containers[0]
	return runIn(n.t.Context(), n.dir, append(n.env(app), "SLUICE_SERVER="+n.url()), sluiceBinary(n.t), n.localArgs(args)...)
}

func (n *node) url() string {
	return "http://127.0.0.1" + n.local(":"+strconv.Itoa(int(n.pod.Spec.Containers[0].Ports[0].ContainerPort)))
}

// start returns when the pod is ready. Whatever ends is started again.
func (n *node) start() {
	n.t.Cleanup(func() {
		for _, c := range n.containers {
			c.unsupervise()
			c.Kill()
			if n.t.Failed() {
				n.t.Logf("--- %s\n%s", c.spec.Name, c.Tail())
			}
		}
	})
	for _, spec := range n.pod.Spec.InitContainers {
		require.Equal(n.t, new(core.ContainerRestartPolicyAlways), spec.RestartPolicy)
	}
	for _, spec := range slices.Concat(n.pod.Spec.InitContainers, n.pod.Spec.Containers) {
		program := sluiceBinary(n.t) // the image's entry point
		if len(spec.Command) > 0 {
			program = spec.Command[0]
		}
		process, err := stack.StartProcess(stack.Command{
			Path: program, Args: n.localArgs(spec.Args), Env: n.env(spec), Dir: n.dir, LogFile: filepath.Join(n.dir, spec.Name+".log"),
		})
		require.NoError(n.t, err)
		c := &container{process, spec, func() {}}
		n.containers = append(n.containers, c)
		n.await(c, spec.StartupProbe)
	}
	// WaitUntil fails for a process that has ended, so none lost a race.
	for _, c := range n.containers {
		n.await(c, c.spec.ReadinessProbe)
		n.await(c, c.spec.LivenessProbe)
	}
	for _, c := range n.containers {
		require.True(n.t, c.Running(), c.spec.Name)
		c.unsupervise = c.Supervise(stack.Tick)
	}
}

func (n *node) await(c *container, probe *core.Probe) {
	if probe != nil {
		require.NoError(n.t, c.WaitUntil(n.t.Context(), func(ctx context.Context) error { return n.probe(ctx, probe) }))
	}
}

func (n *node) probe(ctx context.Context, probe *core.Probe) error {
	if probe.Exec != nil {
		_, err := runIn(ctx, "", nil, probe.Exec.Command[0], n.localArgs(probe.Exec.Command[1:])...)
		return err
	}
	if port := probe.HTTPGet.Port.String(); port != n.pod.Spec.Containers[0].Ports[0].Name {
		return fmt.Errorf("the app has no port %s", port)
	}
	status, _, err := n.get(ctx, probe.HTTPGet.Path)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s: status %d", probe.HTTPGet.Path, status)
	}
	return err
}

// get asks as the kubelet and Prometheus do: with no token, and the pod's address as the host.
func (n *node) get(ctx context.Context, path string) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url()+path, nil)
	if err != nil {
		return 0, "", err
	}
	req.Host = "192.0.2.1:8083"
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

// terminate ends each container after the one that started later, all within the grace period.
func (n *node) terminate() {
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Duration(*n.pod.Spec.TerminationGracePeriodSeconds)*time.Second)
	defer cancel()
	for _, c := range slices.Backward(n.containers) {
		c.unsupervise()
		c.unsupervise = func() {}
		code, err := c.Terminate(ctx)
		require.NoError(n.t, err, c.spec.Name)
		require.Zero(n.t, code, c.spec.Name)
	}
}
