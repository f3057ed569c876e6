// Package replica runs the built sluice in any of its modes, for tests, the demo and the benchmark.
package replica

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sluice/test/stack"
)

// Mode is how sluice reaches its components.
type Mode string

// The modes.
const (
	Embedded Mode = "embedded"
	Sidecar  Mode = "sidecar" // with daprd and the component process
	Stock    Mode = "stock"   // with daprd alone
)

// Options describe a replica.
type Options struct {
	Mode      Mode
	Resources string   // a folder
	Args      []string // added to those of sluice run
	Env       []string // added for every process
	DaprdArgs []string
	Binary    string // by default the result of Build
}

// Replica is the processes of one sluice. Those that its mode lacks are nil.
type Replica struct {
	App, Daprd, Components *stack.Process
	// URL is sluice's listener, and DaprURL the sidecar's HTTP API.
	URL, DaprURL string
	// DaprGRPC is the address of the sidecar's gRPC API.
	DaprGRPC string

	dir         *stack.Dir
	unsupervise []func()
}

// Start returns without waiting for sluice to be ready.
func Start(ctx context.Context, options Options) (_ *Replica, err error) {
	if options.Binary == "" {
		if options.Binary, err = Build(ctx); err != nil {
			return nil, err
		}
	}
	host, app, err := readRunFile()
	if err != nil {
		return nil, err
	}
	listen := stack.FreeAddr()
	r := &Replica{URL: "http://" + listen}
	if r.dir, err = stack.NewDir("sluice"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Stop()
		}
	}()
	env := append([]string{"DAPR_COMPONENTS_SOCKETS_FOLDER=" + r.dir.Path}, options.Env...)
	if options.Mode == Sidecar {
		if r.Components, err = r.start("components", options.Binary, host.Command[1:], env); err != nil {
			return nil, err
		}
		if err := r.Components.WaitUntil(ctx, r.hasSocket); err != nil {
			return nil, err
		}
	}
	if options.Mode != Embedded {
		grpcPort := strconv.Itoa(stack.FreePort())
		if err := r.startDaprd(ctx, app.AppID, grpcPort, options, env); err != nil {
			return nil, err
		}
		env = append(env, "DAPR_GRPC_PORT="+grpcPort, "APP_ID="+app.AppID)
	}
	args := slices.Concat(app.Command[1:], []string{"--resources-path", options.Resources, "--listen", listen}, options.Args)
	r.App, err = r.start("sluice", options.Binary, args, env)
	return r, err
}

func (r *Replica) hasSocket(context.Context) error {
	_, err := os.Stat(filepath.Join(r.dir.Path, "kafka-txn.sock"))
	return err
}

func (r *Replica) startDaprd(ctx context.Context, appID, grpcPort string, options Options, env []string) error {
	daprd, err := stack.InstallDaprd(ctx)
	if err != nil {
		return err
	}
	config := filepath.Join(r.dir.Path, "dapr-config.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, daprConfig, filepath.Join(r.dir.Path, "names.db")), 0o600); err != nil {
		return err
	}
	httpPort := strconv.Itoa(stack.FreePort())
	r.DaprURL, r.DaprGRPC = "http://"+net.JoinHostPort("127.0.0.1", httpPort), net.JoinHostPort("127.0.0.1", grpcPort)
	r.Daprd, err = r.start("daprd", daprd, append([]string{
		"--app-id", appID, "--resources-path", options.Resources,
		"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", httpPort, "--dapr-grpc-port", grpcPort,
		"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", strconv.Itoa(stack.FreePort()),
		"--metrics-listen-address", "127.0.0.1", "--metrics-port", strconv.Itoa(stack.FreePort()),
		"--config", config,
	}, options.DaprdArgs...), append(env, "DAPR_HOST_IP=127.0.0.1"))
	return err
}

// daprConfig replaces daprd's default name resolver, which announces itself by multicast. A daprd
// that was built without this one goes on with none, and no test calls another app.
const daprConfig = `apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: loopback}
spec:
  nameResolution:
    component: sqlite
    configuration: {connectionString: %q}
`

func (r *Replica) start(name, path string, args, env []string) (*stack.Process, error) {
	return stack.StartProcess(stack.Command{Path: path, Args: args, Env: env, LogFile: filepath.Join(r.dir.Path, name+".log")})
}

// Processes lists those that the mode has.
func (r *Replica) Processes() []*stack.Process {
	return slices.DeleteFunc([]*stack.Process{r.App, r.Daprd, r.Components}, func(p *stack.Process) bool { return p == nil })
}

// Supervise starts each process again whenever it ends, as a kubelet would, until Unsupervise.
func (r *Replica) Supervise(delay time.Duration) {
	for _, p := range r.Processes() {
		r.unsupervise = append(r.unsupervise, p.Supervise(delay))
	}
}

// Unsupervise leaves the processes as they are.
func (r *Replica) Unsupervise() {
	for _, stop := range r.unsupervise {
		stop()
	}
	r.unsupervise = nil
}

// Logs is the end of each process's log.
func (r *Replica) Logs() (text string) {
	for _, p := range r.Processes() {
		text += fmt.Sprintf("--- %s\n%s\n", p.Name(), p.Tail())
	}
	return text
}

// Stop kills the processes and deletes their logs.
func (r *Replica) Stop() {
	r.Unsupervise()
	for _, p := range r.Processes() {
		p.Kill()
	}
	r.dir.Remove()
}
