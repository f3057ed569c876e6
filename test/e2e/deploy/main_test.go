package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	patience = 2 * time.Minute
	tick     = 50 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

// installHelm shares its folder with the Makefile.
func installHelm(t *testing.T) string {
	const version = "4.2.0"
	dir, err := stack.Cached("kubernetes-helm-"+version, func(dir string) error {
		return stack.Run(t.Context(), stack.Command{Path: "micromamba", Args: []string{"create", "-q", "-y", "-p", dir, "-c", "conda-forge", "kubernetes-helm=" + version}})
	})
	require.NoError(t, err)
	return filepath.Join(dir, "bin", "helm")
}

// unpackPrometheus needs no root and starts no service. conda-forge's package lacks promtool.
const unpackPrometheus = `
mkdir -p "$1/apt/partial" && cd "$1/apt"
apt="apt-get -qq -o Dir::State::Lists=$PWD -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
$apt update
$apt download prometheus
dpkg -x prometheus*.deb .
mv usr/bin/promtool .. && cd .. && rm -r apt
`

func installPromtool(t *testing.T) string {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path
	}
	dir, err := stack.Cached("promtool", func(dir string) error {
		return stack.Run(t.Context(), stack.Command{Path: "sh", Args: []string{"-ec", unpackPrometheus, "unpack", dir}})
	})
	require.NoError(t, err, "put promtool on PATH")
	return filepath.Join(dir, "promtool")
}

func sluiceBinary(t *testing.T) string {
	path, err := replica.Build(t.Context())
	require.NoError(t, err)
	return path
}

// runIn gives a program's standard output. Its error holds the rest.
func runIn(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s%s", err, out, &stderr)
	}
	return string(out), err
}

func writeFile(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// newStream gives the name of a new stream, and a function that publishes to it.
func newStream(t *testing.T) (name string, publish func(bodies ...string)) {
	name = stack.Name(t)
	conn, err := amqp091.Dial(stack.SharedRabbitMQ(t).AMQPURL())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Confirm(false))
	_, err = channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = channel.QueueDelete(name, false, false, false) })
	return name, func(bodies ...string) {
		for _, body := range bodies {
			confirm, err := channel.PublishWithDeferredConfirm("", name, true, false, amqp091.Publishing{Body: []byte(body)})
			require.NoError(t, err)
			require.True(t, confirm.Wait())
		}
	}
}

func kafkaClient(t *testing.T, brokers string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.MetadataMinAge(tick))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// followTopic makes a topic of one partition, and gives a function that waits until it holds that many values.
func followTopic(t *testing.T, topic string) func(count int) []string {
	client := kafkaClient(t, stack.SharedKafka(t).Brokers(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(tick))
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, -1, nil, topic)
	require.NoError(t, err)
	client.AddConsumeTopics(topic)
	var values []string
	return func(count int) []string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		for len(values) < count {
			require.NoError(t, ctx.Err(), "%s holds %q", topic, values)
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
		}
		return values
	}
}

func eventually(t *testing.T, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, tick)
}
