package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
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
	patience = 90 * time.Second
	tick     = 100 * time.Millisecond
	token    = "an-operators-token"
)

func TestMain(m *testing.M) { stack.Main(m) }

// world is one app on the shared brokers. Its streams and topics begin with its name.
type world struct {
	t                       *testing.T
	ctx                     context.Context
	name, binary, resources string
	brokers                 string
	kafka                   *kgo.Client
	admin                   *kadm.Client
	answered                sync.Map
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, name: stack.Name(t), brokers: stack.SharedKafka(t).Brokers()}
	var err error
	w.binary, err = replica.Build(t.Context())
	require.NoError(t, err)
	var cancel func()
	w.ctx, cancel = context.WithTimeout(t.Context(), 5*patience)
	t.Cleanup(cancel)
	w.kafka = w.kafkaClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.admin = kadm.NewClient(w.kafka)
	return w
}

func (w *world) kafkaClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(w.brokers, ",")...), kgo.MetadataMinAge(tick), kgo.UnknownTopicRetries(int(patience/tick)))...)
	require.NoError(w.t, err)
	w.t.Cleanup(client.Close)
	return client
}

func (w *world) createTopic(name string, partitions int32, configs map[string]*string) {
	_, err := w.admin.CreateTopic(w.ctx, partitions, -1, configs, name)
	require.NoError(w.t, err)
}

// stream makes one, and gives a function that publishes to it.
func (w *world) stream(name string) (publish func(bodies ...string)) {
	conn, err := amqp091.Dial(stack.SharedRabbitMQ(w.t).AMQPURL())
	require.NoError(w.t, err)
	channel, err := conn.Channel()
	require.NoError(w.t, err)
	require.NoError(w.t, channel.Confirm(false))
	_, err = channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		_, _ = channel.QueueDelete(name, false, false, false)
		conn.Close()
	})
	return func(bodies ...string) {
		for _, body := range bodies {
			confirm, err := channel.PublishWithDeferredConfirm("", name, true, false, amqp091.Publishing{Body: []byte(body), Headers: amqp091.Table{"tenant": "acme"}})
			require.NoError(w.t, err)
			require.True(w.t, confirm.Wait())
		}
	}
}

func (w *world) configure(pipelines string) {
	var err error
	w.resources, err = replica.WriteResources(w.t.TempDir(), replica.Components(replica.Embedded, w.brokers, w.name+".state", "")+pipelines)
	require.NoError(w.t, err)
}

// console runs commands against one replica.
type console struct {
	*world
	replica  *replica.Replica
	contract *contract
}

func (w *world) start(mode replica.Mode, args ...string) *console {
	r, err := replica.Start(w.ctx, replica.Options{Mode: mode, Resources: w.resources, Args: args, Env: []string{"SLUICE_TOKEN=" + token}})
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		assert.NotContains(w.t, r.App.Log(), "DATA RACE")
		assert.NotContains(w.t, r.App.Log(), token)
		if w.t.Failed() {
			w.t.Log(r.Logs())
		}
		r.Stop()
	})
	c := &console{world: w, replica: r}
	c.contract = newContract(w.t, r.URL, []byte(c.awaitStart()), &w.answered)
	return c
}

// awaitStart gives the OpenAPI document.
func (c *console) awaitStart() (document string) {
	c.eventually(func(t *assert.CollectT) {
		var code int
		code, document = c.fetch("GET", c.replica.URL+"/api/v1/openapi.yaml", "", "Authorization", "Bearer "+token)
		require.Equal(t, http.StatusOK, code, document)
	})
	return document
}

// fetch gives status 0 for no answer.
func (w *world) fetch(method, url, body string, headers ...string) (status int, text string) {
	req, err := http.NewRequestWithContext(w.ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(answer)
}

func (w *world) eventually(check func(*assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, patience, tick)
}

func (c *console) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.ctx, c.binary, append(args, "--server", c.contract.URL)...)
	// A binary with the race detector would otherwise sleep for a second at its exit.
	cmd.Env = append(os.Environ(), "SLUICE_TOKEN="+token, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (c *console) run(args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(c.t, err, "%q: %s", args, &stderr)
	return string(out)
}

func (c *console) refused(args ...string) string {
	c.t.Helper()
	out, err := c.command(args...).CombinedOutput()
	require.Error(c.t, err, "%q: %s", args, out)
	return string(out)
}

func asJSON[T any](c *console, args ...string) (answer T) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.run(append(args, "-o", "json")...)), &answer))
	return answer
}

type partitionStatus struct {
	Name, Owner, State, Error, WaitsOn string
	Position, Lag                      *int64
	OldestWaitingSeconds               float64
	BadRecord                          *struct{ Offset int64 }
}

type status struct {
	Replica   string
	Pipelines []struct {
		Partitions []partitionStatus
		Unknown    []string
	}
}

type shownRecord struct {
	Partition string
	Offset    int64
	Value     struct{ Text string }
}

type progress struct{ Done, Total, Records, BadRecords int64 }

// await polls the API, which costs less than the command, until a partition has an owner, a state and a position.
func (c *console) await(pipeline, partition, state string, position int64) (found partitionStatus, replica string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		_, text := c.fetch("GET", c.contract.URL+"/api/v1/status?pipeline="+pipeline, "", "Authorization", "Bearer "+token)
		var s status
		require.NoError(t, json.Unmarshal([]byte(text), &s), text)
		require.Len(t, s.Pipelines, 1, text)
		for _, p := range s.Pipelines[0].Partitions {
			if p.Name == partition {
				found, replica = p, s.Replica
			}
		}
		require.Equal(t, []any{state, &position, true}, []any{found.State, found.Position, found.Owner != ""}, text)
		require.Empty(t, s.Pipelines[0].Unknown)
		require.True(t, state != "stopped" || found.OldestWaitingSeconds > 0, text)
	})
	return found, replica
}

// records reads all that is committed to a topic, once it has at least count.
func (w *world) records(topic string, count int) (records []*kgo.Record) {
	w.t.Helper()
	consumer := w.kafkaClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(tick))
	defer consumer.Close()
	next := map[int32]int64{}
	w.eventually(func(t *assert.CollectT) {
		ctx, cancel := context.WithTimeout(w.ctx, 2*tick)
		defer cancel()
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
		require.GreaterOrEqual(t, len(records), count)
		ends, err := w.admin.ListEndOffsets(w.ctx, topic)
		require.NoError(t, err)
		for partition, end := range ends[topic] {
			require.GreaterOrEqual(t, next[partition], end.Offset)
		}
	})
	return records
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func headerOf(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
