package stack

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// KafkaOptions describe a cluster. The zero value is one plain node.
type KafkaOptions struct {
	Nodes              int               // with 3, topics have 3 replicas and need 2 in sync
	TransactionVersion int               // 1 or 2; by default the broker's own, 2
	Properties         map[string]string // added to each node's, or replacing them
	UsualPorts         bool              // 9092 for the first node
	FullSpeed          bool              // Kafka's own JVM settings, for measuring, in place of those that start fast
	// TLSPort, if set, adds a TLS listener to a single node. Properties must give its ssl.keystore.
	TLSPort int
	// Front, if set, adds a listener to each node and gives the address to advertise for it, such as a proxy's.
	Front func(listener string) string
}

// Kafka is a KRaft cluster whose every node is broker and controller.
type Kafka struct {
	Nodes []*KafkaNode // empty if another program started the cluster

	brokers string
	fronts  []string
	dir     *Dir
}

// KafkaNode is one broker. Its Process kills, freezes and thaws it.
type KafkaNode struct {
	*Process
	ID int32

	ports map[string]int // by listener name
	front string
}

const (
	clientListener     = "CLIENT"
	internalListener   = "INTERNAL"
	controllerListener = "CONTROLLER"
	frontedListener    = "FRONTED"
	tlsListener        = "TLS"
)

// StartKafka returns once every node serves clients.
func StartKafka(ctx context.Context, options KafkaOptions) (_ *Kafka, err error) {
	classPath, err := installKafka(ctx)
	if err != nil {
		return nil, err
	}
	k := &Kafka{}
	if k.dir, err = NewDir("kafka"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			k.Stop()
		}
	}()
	for i := range max(options.Nodes, 1) {
		port, err := portFor(options.UsualPorts && i == 0, 9092)
		if err != nil {
			return nil, err
		}
		ports := map[string]int{clientListener: port, internalListener: FreePort(), controllerListener: FreePort()}
		node := &KafkaNode{ID: int32(i + 1), ports: ports}
		if options.TLSPort != 0 {
			ports[tlsListener] = options.TLSPort
		}
		if options.Front != nil {
			ports[frontedListener] = FreePort()
			node.front = options.Front(loopback(ports[frontedListener]))
			k.fronts = append(k.fronts, node.front)
		}
		k.Nodes = append(k.Nodes, node)
	}
	k.brokers = k.addresses(clientListener)

	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range k.Nodes {
		group.Go(func() error { return k.startNode(ctx, node, options, classPath, clusterID) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *Kafka) startNode(ctx context.Context, node *KafkaNode, options KafkaOptions, classPath, clusterID string) (err error) {
	base := filepath.Join(k.dir.Path, fmt.Sprint("kafka-", node.ID))
	properties := k.properties(node, base)
	maps.Copy(properties, options.Properties)
	if err := writeSettings(base+".properties", properties); err != nil {
		return err
	}
	java := []string{"-cp", classPath, "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + k.dir.Path, "-XX:-UsePerfData", "-Dlog4j2.level=WARN"}
	fastStart := []string{"-Xms64m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

	format := []string{"kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", base + ".properties"}
	if options.TransactionVersion != 0 {
		format = append(format, "--feature", fmt.Sprint("transaction.version=", options.TransactionVersion))
	}
	if err := Run(ctx, Command{Path: "java", Args: slices.Concat(java, fastStart, format)}); err != nil {
		return err
	}

	tuning := fastStart
	if options.FullSpeed {
		tuning = []string{"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"}
	}
	args := slices.Concat(java, tuning, []string{"kafka.Kafka", base + ".properties"})
	if node.Process, err = StartProcess(Command{Path: "java", Args: args, LogFile: base + ".log"}); err != nil {
		return err
	}
	return node.WaitReady(ctx)
}

func (k *Kafka) properties(node *KafkaNode, dataDir string) map[string]string {
	var voters, listeners []string
	for _, voter := range k.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, loopback(voter.ports[controllerListener])))
	}
	for _, name := range slices.Sorted(maps.Keys(node.ports)) {
		listeners = append(listeners, name+"://"+loopback(node.ports[name]))
	}
	advertised := strings.Join(listeners, ",")
	if node.front != "" {
		advertised = strings.Replace(advertised, loopback(node.ports[frontedListener]), node.front, 1)
	}
	replicas := min(len(k.Nodes), 3)
	replication, inSync := strconv.Itoa(replicas), strconv.Itoa(replicas/2+1)
	return map[string]string{
		"node.id":                        fmt.Sprint(node.ID),
		"process.roles":                  "broker,controller",
		"log.dirs":                       dataDir,
		"controller.quorum.voters":       strings.Join(voters, ","),
		"listeners":                      strings.Join(listeners, ","),
		"listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,FRONTED:PLAINTEXT,TLS:SSL",
		"advertised.listeners":           advertised,
		"controller.listener.names":      controllerListener,
		"inter.broker.listener.name":     internalListener,

		"default.replication.factor":               replication,
		"offsets.topic.replication.factor":         replication,
		"transaction.state.log.replication.factor": replication,
		"min.insync.replicas":                      inSync,
		"transaction.state.log.min.isr":            inSync,

		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"group.initial.rebalance.delay.ms":     "0",
		"log.cleaner.backoff.ms":               "500",
		"log.cleaner.dedupe.buffer.size":       "16777216",
		"log.segment.delete.delay.ms":          "1000",
		"log.initial.task.delay.ms":            "1000",
		"log.index.size.max.bytes":             "1048576",
		// A killed node may register again only once its session has run out.
		"broker.heartbeat.interval.ms":                                "500",
		"broker.session.timeout.ms":                                   "4000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
	}
}

// writeSettings writes key=value lines, as Kafka and RabbitMQ both read them.
func writeSettings(path string, settings map[string]string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&text, "%s = %s\n", key, settings[key])
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

// Brokers returns the addresses of the plain listener, separated by commas.
func (k *Kafka) Brokers() string { return k.brokers }

// Fronts is Brokers for the addresses that KafkaOptions.Front gave.
func (k *Kafka) Fronts() string { return strings.Join(k.fronts, ",") }

func (k *Kafka) addresses(listener string) string {
	var all []string
	for _, node := range k.Nodes {
		all = append(all, loopback(node.ports[listener]))
	}
	return strings.Join(all, ",")
}

// Stop kills the nodes and deletes their data.
func (k *Kafka) Stop() {
	for _, node := range k.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
	if k.dir != nil {
		k.dir.Remove()
	}
}

// Restart kills the node, if it runs, starts it on its old data and waits until it is ready.
// That takes a quorum: to bring back several dead nodes, call Process.Restart on each and then WaitReady.
func (n *KafkaNode) Restart(ctx context.Context) error {
	if err := n.Process.Restart(); err != nil {
		return err
	}
	return n.WaitReady(ctx)
}

// WaitReady waits until the node answers and lists itself as a live broker.
func (n *KafkaNode) WaitReady(ctx context.Context) error {
	return n.WaitUntil(ctx, func(ctx context.Context) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(loopback(n.ports[internalListener])), kgo.RequestRetries(0))
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
		if err == nil && !slices.Contains(metadata.Brokers.NodeIDs(), n.ID) {
			err = fmt.Errorf("node %d is not among the live brokers", n.ID)
		}
		return err
	})
}
