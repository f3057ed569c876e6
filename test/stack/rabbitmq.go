package stack

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
)

// RabbitMQOptions describe a cluster. The zero value is one plain node of the current version.
type RabbitMQOptions struct {
	Nodes      int
	Version    string            // RabbitMQ42 or RabbitMQ310
	Config     map[string]string // added to each node's rabbitmq.conf, or replacing its lines
	UsualPorts bool              // 5552, 5672 and 15672 for the first node
}

// RabbitMQ is a cluster with the stream and management plugins, and the user guest with password guest.
// Its addresses are those of the first node.
type RabbitMQ struct {
	Nodes []*RabbitMQNode // empty if another program started the cluster

	streamAddr, amqpURL, managementURL string

	dir  *Dir
	epmd *Process
}

// RabbitMQNode is one broker. Its Process kills, freezes and thaws it.
type RabbitMQNode struct {
	*Process
	NodeName string // as the management API has it

	streamPort, amqpPort, managementPort int
}

// StartRabbitMQ returns once every node serves clients.
func StartRabbitMQ(ctx context.Context, options RabbitMQOptions) (_ *RabbitMQ, err error) {
	install, err := installRabbitMQ(ctx, options.Version)
	if err != nil {
		return nil, err
	}
	r := &RabbitMQ{}
	if r.dir, err = NewDir("rabbitmq"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Stop()
		}
	}()
	for i := range max(options.Nodes, 1) {
		node := &RabbitMQNode{NodeName: fmt.Sprintf("rabbit-%d@localhost", i+1)}
		for usual, port := range map[int]*int{5552: &node.streamPort, 5672: &node.amqpPort, 15672: &node.managementPort} {
			if *port, err = portFor(options.UsualPorts && i == 0, usual); err != nil {
				return nil, err
			}
		}
		r.Nodes = append(r.Nodes, node)
	}
	first := r.Nodes[0]
	r.streamAddr, r.amqpURL, r.managementURL = first.StreamAddr(), first.AMQPURL(), first.ManagementURL()

	env, err := r.startErlang(install)
	if err != nil {
		return nil, err
	}
	// One at a time: nodes that start together race to found the cluster.
	for i := range r.Nodes {
		if err := r.startNode(ctx, i, options, install, env); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// startErlang starts a private port mapper, and returns the environment that makes nodes use it.
// Left alone, Erlang would start one that listens on all interfaces and outlives the broker.
func (r *RabbitMQ) startErlang(install rabbitInstall) (env []string, err error) {
	if err := os.WriteFile(filepath.Join(r.dir.Path, ".erlang.cookie"), []byte(rand.Text()), 0o400); err != nil {
		return nil, err
	}
	env = []string{
		"HOME=" + r.dir.Path,
		"PATH=" + install.erlang + string(os.PathListSeparator) + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + strconv.Itoa(FreePort()),
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP_SECONDS=0",
	}
	r.epmd, err = StartProcess(Command{Path: filepath.Join(install.erlang, "epmd"), Env: env, LogFile: filepath.Join(r.dir.Path, "epmd.log")})
	return env, err
}

func (r *RabbitMQ) startNode(ctx context.Context, index int, options RabbitMQOptions, install rabbitInstall, env []string) (err error) {
	node := r.Nodes[index]
	base := filepath.Join(r.dir.Path, fmt.Sprint("rabbitmq-", index+1))
	config := r.config(index)
	plugins := "rabbitmq_stream,rabbitmq_management,rabbitmq_stream_management"
	maps.Copy(config, options.Config)
	if err := writeSettings(base+".conf", config); err != nil {
		return err
	}
	if err := os.WriteFile(base+".plugins", []byte("["+plugins+"].\n"), 0o600); err != nil {
		return err
	}
	node.Process, err = StartProcess(Command{
		Path:    filepath.Join(install.home, "sbin", "rabbitmq-server"),
		Dir:     r.dir.Path,
		LogFile: base + ".log",
		Env: append([]string{
			"RUNNING_UNDER_SYSTEMD=true", // makes the script exec the VM, so that the pid is the broker's
			"RABBITMQ_NODENAME=" + node.NodeName,
			"RABBITMQ_DIST_PORT=" + strconv.Itoa(FreePort()),
			"RABBITMQ_CONFIG_FILE=" + base + ".conf",
			"RABBITMQ_CONFIG_FILES=" + base + ".none",
			"RABBITMQ_CONF_ENV_FILE=" + base + ".none",
			"RABBITMQ_ADVANCED_CONFIG_FILE=" + base + ".none.config",
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + base + ".plugins",
			"RABBITMQ_PLUGINS_DIR=" + filepath.Join(install.home, "plugins"),
			"RABBITMQ_MNESIA_BASE=" + base,
			"RABBITMQ_LOG_BASE=" + base,
			"RABBITMQ_LOGS=-",
			"RABBITMQ_SERVER_ERL_ARGS=+pc unicode +stbt u +sbwt none +sbwtdcpu none +sbwtdio none +zdbbl 128000",
		}, env...),
	})
	if err != nil {
		return err
	}
	return node.WaitReady(ctx)
}

func (r *RabbitMQ) config(index int) map[string]string {
	node := r.Nodes[index]
	config := map[string]string{
		"listeners.tcp.1":             loopback(node.amqpPort),
		"stream.listeners.tcp.1":      loopback(node.streamPort),
		"stream.advertised_host":      "127.0.0.1",
		"management.tcp.ip":           "127.0.0.1",
		"management.tcp.port":         strconv.Itoa(node.managementPort),
		"collect_statistics_interval": "1000",
		"log.console.use_colors":      "off",
	}
	if index > 0 {
		config["cluster_formation.peer_discovery_backend"] = "classic_config"
		for i, peer := range r.Nodes[:index+1] {
			config[fmt.Sprint("cluster_formation.classic_config.nodes.", i+1)] = peer.NodeName
		}
	}
	return config
}

// StreamAddr is the host and port of the stream protocol.
func (r *RabbitMQ) StreamAddr() string { return r.streamAddr }

// AMQPURL is the URL for AMQP 0-9-1 and 1.0, with the credentials.
func (r *RabbitMQ) AMQPURL() string { return r.amqpURL }

// ManagementURL is the root of the management server, without credentials or a final slash.
func (r *RabbitMQ) ManagementURL() string { return r.managementURL }

// Stop kills the nodes and deletes their data.
func (r *RabbitMQ) Stop() {
	for _, node := range r.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
	if r.epmd != nil {
		r.epmd.Kill()
	}
	if r.dir != nil {
		r.dir.Remove()
	}
}

// StreamAddr is the host and port of the node's stream listener.
func (n *RabbitMQNode) StreamAddr() string { return loopback(n.streamPort) }

// AMQPURL is the node's URL for AMQP 0-9-1 and 1.0, with the credentials.
func (n *RabbitMQNode) AMQPURL() string { return "amqp://guest:guest@" + loopback(n.amqpPort) + "/" }

// ManagementURL is the root of the node's management server.
func (n *RabbitMQNode) ManagementURL() string { return "http://" + loopback(n.managementPort) }

// Restart kills the node, if it runs, starts it on its old data and waits until it is ready.
// That takes a quorum: to bring back several dead nodes, call Process.Restart on each and then WaitReady.
func (n *RabbitMQNode) Restart(ctx context.Context) error {
	if err := n.Process.Restart(); err != nil {
		return err
	}
	return n.WaitReady(ctx)
}

// WaitReady waits until the node has started its plugins and opened its listeners.
func (n *RabbitMQNode) WaitReady(ctx context.Context) error {
	if err := n.WaitForLog(ctx, "Server startup complete"); err != nil {
		return err
	}
	// 3.10 opens the AMQP listener after that line.
	return n.WaitForLog(ctx, "started TCP listener on "+loopback(n.amqpPort))
}
