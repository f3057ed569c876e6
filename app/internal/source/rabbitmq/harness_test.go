package rabbitmq

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	officialamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	official "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/test/stack"
)

const (
	batchBytes = 256 << 10
	patience   = time.Minute
	poll       = 20 * time.Millisecond
)

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// broker fills a real RabbitMQ through the official client and the management API.
type broker struct {
	*stack.RabbitMQ
	t   *testing.T
	env *official.Environment
}

func sharedBroker(t *testing.T) broker { return connect(t, stack.SharedRabbitMQ(t)) }

func startBroker(t *testing.T, options stack.RabbitMQOptions) *stack.RabbitMQ {
	server, err := stack.StartRabbitMQ(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server
}

func connect(t *testing.T, server *stack.RabbitMQ) broker {
	host, portText, err := net.SplitHostPort(server.StreamAddr())
	require.NoError(t, err)
	port, err := strconv.Atoi(portText)
	require.NoError(t, err)
	options := official.NewEnvironmentOptions().SetHost(host).SetPort(port).SetReadBuffer(1 << 20).SetWriteBuffer(1 << 20)
	if len(server.Nodes) < 2 {
		options.SetAddressResolver(official.AddressResolver{Host: host, Port: port})
	}
	env, err := official.NewEnvironment(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = env.Close() })
	return broker{server, t, env}
}

func (b broker) newStream() string {
	name := stack.Name(b.t)
	b.declare(name, &official.StreamOptions{})
	return name
}

func (b broker) declare(name string, options *official.StreamOptions) {
	require.NoError(b.t, b.env.DeclareStream(name, options))
	b.t.Cleanup(func() { b.request(http.MethodDelete, "queues/%2F/"+name, nil) })
}

func (b broker) recreate(name string) {
	require.NoError(b.t, b.env.DeleteStream(name))
	require.NoError(b.t, b.env.DeclareStream(name, &official.StreamOptions{}))
}

func (b broker) request(method, path string, body any) (status int, reply []byte) {
	encoded, err := json.Marshal(body)
	require.NoError(b.t, err)
	request, err := http.NewRequest(method, b.ManagementURL()+"/api/"+path, bytes.NewReader(encoded))
	require.NoError(b.t, err)
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return response.StatusCode, reply
}

func (b broker) manage(method, path string, body any) {
	status, reply := b.request(method, path, body)
	require.Equal(b.t, 2, status/100, "%s %s: %s", method, path, reply)
}

func (b broker) addUser(name, password, readable string) {
	b.manage(http.MethodPut, "users/"+name, map[string]string{"password": password, "tags": ""})
	b.manage(http.MethodPut, "permissions/%2F/"+name, map[string]string{"configure": "^$", "write": "^$", "read": readable})
	b.t.Cleanup(func() { b.request(http.MethodDelete, "users/"+name, nil) })
}

// publisher writes one chunk for each call of send, and waits until it is confirmed.
type publisher struct {
	t         *testing.T
	producer  *official.Producer
	confirmed official.ChannelPublishConfirm
}

func (b broker) publisher(name string, options *official.ProducerOptions) publisher {
	producer, err := b.env.NewProducer(name, options)
	require.NoError(b.t, err)
	return publisher{b.t, producer, producer.NotifyPublishConfirmation()}
}

func (p publisher) send(messages ...message.StreamMessage) {
	require.NoError(p.t, p.producer.BatchSend(messages))
	for waiting := len(messages); waiting > 0; {
		select {
		case statuses := <-p.confirmed:
			for _, status := range statuses {
				require.True(p.t, status.IsConfirmed(), "%v", status.GetError())
				waiting--
			}
		case <-time.After(patience):
			require.FailNow(p.t, "the broker confirmed nothing")
		}
	}
}

func (p publisher) close() { require.NoError(p.t, p.producer.Close()) }

func messages(bodies ...string) (all []message.StreamMessage) {
	for _, body := range bodies {
		all = append(all, officialamqp.NewMessage([]byte(body)))
	}
	return all
}

// publish writes each list of bodies as one chunk.
func (b broker) publish(name string, chunks ...[]string) {
	p := b.publisher(name, nil)
	defer p.close()
	for _, bodies := range chunks {
		p.send(messages(bodies...)...)
	}
}

// track writes one tracking chunk, which takes an offset.
func (b broker) track(name string) {
	consumer := stack.Name(b.t)
	require.NoError(b.t, b.env.StoreOffset(consumer, name, 0))
	require.Eventually(b.t, func() bool {
		_, err := b.env.QueryOffset(consumer, name)
		return err == nil
	}, patience, poll)
}

// numbered gives the bodies prefix+from to prefix+(to-1).
func numbered(prefix string, from, to int) (bodies []string) {
	for i := from; i < to; i++ {
		bodies = append(bodies, prefix+strconv.Itoa(i))
	}
	return bodies
}

func settingsFor(address string, streams ...string) *config.RabbitMQ {
	return &config.RabbitMQ{
		RabbitMQBroker: config.RabbitMQBroker{
			Addresses:     []string{address},
			VHost:         "/",
			Username:      config.Literal("guest"),
			Password:      config.Literal("guest"),
			SASLMechanism: "PLAIN",
		},
		Streams:   streams,
		Start:     config.Start{Kind: "first"},
		Key:       config.Key{Kind: "none"},
		Headers:   "application",
		Heartbeat: 10 * time.Second,
	}
}

func (b broker) settings(streams ...string) *config.RabbitMQ {
	return settingsFor(b.StreamAddr(), streams...)
}

func newSource(t testing.TB, settings *config.RabbitMQ) pipeline.Source {
	s := New(settings, "test", slog.New(slog.DiscardHandler))
	t.Cleanup(s.Close)
	return s
}

func onlyLane(t testing.TB, s pipeline.Source) pipeline.Lane {
	lanes, err := s.Lanes(testContext(t))
	require.NoError(t, err)
	require.Len(t, lanes, 1)
	return lanes[0]
}

func newLane(t testing.TB, settings *config.RabbitMQ) pipeline.Lane {
	return onlyLane(t, newSource(t, settings))
}

func startOfLane(t *testing.T, l pipeline.Lane) record.Position {
	at, err := l.Start(testContext(t))
	require.NoError(t, err)
	return at
}

func offsetOf(t testing.TB, encoded record.Position) int64 {
	at, err := decodePosition(encoded)
	require.NoError(t, err)
	return at.Offset
}

func endOfLane(t *testing.T, l pipeline.Lane) int64 {
	end, err := l.End(testContext(t))
	require.NoError(t, err)
	return end[l.Name()]
}

func open(t *testing.T, l pipeline.Lane, from record.Position) pipeline.Reader {
	r, err := l.Open(testContext(t), from)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

// haul is what has been read. Its batches are never released, so its records stay valid.
type haul struct {
	records  []record.Record
	position record.Position
}

func (h haul) bodies() (bodies []string) {
	for _, r := range h.records {
		bodies = append(bodies, string(r.Value))
	}
	return bodies
}

func (h haul) offsets() (offsets []int64) {
	for _, r := range h.records {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

// tryReadTo reads until the position reaches an offset, or Read fails.
func tryReadTo(t testing.TB, r pipeline.Reader, offset int64) (h haul, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for h.position == nil || offsetOf(t, h.position) < offset {
		b, err := r.Read(ctx, batchBytes)
		if err != nil {
			return h, err
		}
		h = haul{slices.Concat(h.records, b.Records()), b.PositionAfter(len(b.Records()))}
	}
	return h, nil
}

func readTo(t testing.TB, r pipeline.Reader, offset int64) haul {
	h, err := tryReadTo(t, r, offset)
	require.NoError(t, err)
	return h
}

// readRest reads from a position to the lane's present end.
func readRest(t *testing.T, l pipeline.Lane, from record.Position) haul {
	r := open(t, l, from)
	defer r.Close()
	return readTo(t, r, endOfLane(t, l))
}

func readAll(t *testing.T, l pipeline.Lane) haul { return readRest(t, l, startOfLane(t, l)) }

func requireGap(t *testing.T, err error) *pipeline.GapError {
	var gap *pipeline.GapError
	require.ErrorAs(t, err, &gap)
	return gap
}

func requireStop(t testing.TB, err error, mentions ...string) {
	require.Error(t, err)
	require.True(t, pipeline.IsStop(err), "not a Stop: %v", err)
	for _, text := range mentions {
		require.ErrorContains(t, err, text)
	}
}

func requireOutage(t testing.TB, err error) {
	require.Error(t, err)
	require.False(t, pipeline.IsStop(err), "a Stop: %v", err)
	require.NotErrorAs(t, err, new(*pipeline.GapError))
}
