package rabbitmq

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	streammessage "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
	"sluice/test/proxy"
	"sluice/test/stack"
)

// memoryState is a lane's committed state.
type memoryState map[string][]byte

func (m memoryState) Get(_ context.Context, key string) ([]byte, error) { return m[key], nil }

func (m memoryState) Scan(_ context.Context, prefix string, visit func(string, []byte) error) (err error) {
	for key, value := range m {
		if strings.HasPrefix(key, prefix) {
			err = errors.Join(err, visit(key, value))
		}
	}
	return err
}

func (m memoryState) commit(_ context.Context, add func(*pipeline.Effects) error) error {
	effects := pipeline.NewEffects(1 << 20)
	if err := add(effects); err != nil {
		return err
	}
	return commit.EachRecord(effects.Records, func(r *commit.Record) error {
		m[string(r.Key)] = bytes.Clone(r.Value)
		return nil
	})
}

type lane struct {
	Options
	t      *testing.T
	broker *stack.RabbitMQ
	state  memoryState
}

func newLane(t *testing.T) *lane {
	t.Parallel()
	return laneOn(t, stack.SharedRabbitMQ(t))
}

func laneOn(t *testing.T, broker *stack.RabbitMQ) *lane {
	return &lane{t: t, broker: broker, state: memoryState{}, Options: Options{
		Pipeline: "app.orders", Replays: true, OneStampPerLog: true, LoadTLS: func(context.Context) (*tls.Config, error) { return nil, nil },
		Settings: &config.RabbitMQSink{Stream: stack.Name(t), Key: config.Key{Kind: "messageId"}, RabbitMQBroker: config.RabbitMQBroker{
			Addresses: []string{stack.FreeAddr(), broker.StreamAddr()}, VHost: "/", Username: config.Literal("guest"), Password: config.Literal("guest"),
		}},
	}}
}

func (l *lane) open() *Sink {
	session := &pipeline.Session{Lane: "orders-0"}
	if l.state != nil {
		session.State, session.Commit = l.state, l.state.commit
	}
	sink, err := NewSink(l.t.Context(), &l.Options, session)
	require.NoError(l.t, err)
	return sink
}

// write commits nothing, as if the process then died.
func (l *lane) write(sink *Sink, records []record.Record) {
	l.t.Helper()
	n, err := sink.Write(l.t.Context(), records, pipeline.NewEffects(1<<20))
	require.NoError(l.t, err)
	require.Len(l.t, records, n)
}

// requireStream adds a last message, so that one too many shows.
func (l *lane) requireStream(name string, parts ...[]record.Record) {
	l.t.Helper()
	target := newTarget(l.t, l.broker)
	target.Stream = name
	_, err := SendLines(l.t.Context(), target, Lines{}, strings.NewReader("end"))
	require.NoError(l.t, err)
	var want, got []string
	for _, r := range slices.Concat(parts...) {
		want = append(want, string(r.Value))
	}
	next := readBack(l.t, l.broker, name)
	for body := string(next().Body); body != "end"; body = string(next().Body) {
		got = append(got, body)
	}
	require.Equal(l.t, want, got)
}

func logOf(partition int32, stamp string, count int) []record.Record {
	origin := &record.Origin{Name: "orders", Partition: fmt.Sprint("orders-", partition), Index: partition}
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Origin: origin, Offset: int64(i), Stamp: []byte(stamp), Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, stamp, partition, i)}
	}
	return records
}

func TestTheBrokerDropsReplaysAndNothingElse(t *testing.T) {
	l := newLane(t)
	first, second, recreated := logOf(0, "a", 2*roundMessages+10), logOf(1, "a", 5), logOf(0, "b", 3)
	old := l.open()
	l.write(old, first[:5])
	successor := l.open()
	l.write(successor, slices.Concat(first[:roundMessages+20], second))
	l.write(old, first[5:roundMessages+30]) // It wakes, and even gets ahead.
	l.write(successor, first[roundMessages+20:])
	l.write(successor, recreated)

	l.state["era/orders-1"] = []byte("rewound")
	l.write(l.open(), slices.Concat(second[3:], recreated))
	l.requireStream(l.Settings.Stream, first[:roundMessages+20], second, first[roundMessages+20:], recreated, second[3:])
}

func TestASourceStreamRecreatedBeforeItsFirstCommit(t *testing.T) {
	l := newLane(t)
	l.OneStampPerLog = false
	gone, records := logOf(0, "gone", 3), logOf(0, "a", 4)
	records[2].Stamp, records[3].Stamp = []byte("b"), []byte("c")
	l.write(l.open(), gone)
	sink := l.open()
	require.NoError(t, l.state.commit(t.Context(), func(effects *pipeline.Effects) error {
		_, err := sink.Write(t.Context(), records[:2], effects)
		return err
	}))
	l.write(sink, records[2:3])
	l.write(l.open(), records[2:])
	l.requireStream(l.Settings.Stream, gone, records)
}

func TestWithoutStateNothingIsDropped(t *testing.T) {
	l, records := newLane(t), slices.Concat(logOf(0, "a", 3), logOf(1, "a", 3))
	l.state = nil
	l.write(l.open(), records)
	l.write(l.open(), records)
	l.requireStream(l.Settings.Stream, records, records)
}

func TestAMessageOverTheFrameSizeIsBadAndNotOvertaken(t *testing.T) {
	l, records := newLane(t), logOf(0, "a", 5)
	records[1].Value, records[2].Value = bytes.Repeat([]byte("x"), MaxLine), make([]byte, maxFrame)
	sink := l.open()
	n, err := sink.Write(t.Context(), records, nil)
	require.Equal(t, 2, n)
	require.ErrorAs(t, err, new(*pipeline.BadRecordError))
	require.ErrorContains(t, err, "frame")
	records[2].Value = []byte("cut by a transform")
	l.write(sink, records[2:])
	l.requireStream(l.Settings.Stream, records)
}

func TestASuperStreamIsRoutedAsTheOfficialProducerDoes(t *testing.T) {
	l, records := newLane(t), logOf(1, "a", 30)
	name := l.Settings.Stream
	l.Settings.Stream, l.Settings.SuperStream, l.Settings.CreateStream.Partitions = "", name+"-$source", 3
	records[7].Key = nil
	l.write(l.open(), records[:20])
	l.write(l.open(), records)

	streams := []string{name + "-orders-0", name + "-orders-1", name + "-orders-2"}
	want := map[string][]record.Record{}
	for _, r := range records {
		picked, err := stream.NewHashRoutingStrategy(func(streammessage.StreamMessage) string { return string(r.Key) }).Route(amqp.NewMessage(nil), streams)
		require.NoError(t, err)
		if r.Key == nil {
			picked[0] = streams[r.Origin.Index]
		}
		want[picked[0]] = append(want[picked[0]], r)
	}
	require.Len(t, want, len(streams))
	for name, records := range want {
		l.requireStream(name, records)
	}
}

func TestRefusalsStopAndOutagesDoNot(t *testing.T) {
	l, between, records := newLane(t), proxy.New(), logOf(0, "a", 4)
	defer between.Close()
	l.Settings.Addresses = []string{between.Balance(l.broker.StreamAddr())}
	sink := l.open()
	l.write(sink, records[:2])
	between.Cut()
	n, err := sink.Write(t.Context(), records[2:], nil)
	require.Zero(t, n)
	require.Error(t, err)
	require.False(t, pipeline.IsStop(err) || errors.As(err, new(*pipeline.BadRecordError)), err)
	l.write(l.open(), records)
	l.requireStream(l.Settings.Stream, records)

	l.Settings.CreateStream.Disabled = true
	for _, names := range [][2]string{{stack.Name(t), ""}, {"", stack.Name(t)}} {
		l.Settings.Stream, l.Settings.SuperStream = names[0], names[1]
		_, err = l.open().Write(t.Context(), records, nil)
		require.True(t, pipeline.IsStop(err), err)
		require.ErrorContains(t, err, "createStream: true")
	}
	l.Settings.Password = config.Literal("hunter2")
	err = l.Check(t.Context())
	require.True(t, pipeline.IsStop(err), err)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestOtherLibrariesReadTheMessages(t *testing.T) {
	long, at := strings.Repeat("v", 300), time.UnixMilli(1644439200123)
	r := &record.Record{
		Key: []byte("A-1"), Value: []byte(long), ContentType: []byte("text/plain"), Time: at.UnixMilli(),
		Headers:    []record.Header{{Key: []byte("long"), Value: []byte(long)}, {Key: []byte("bytes"), Value: []byte{0xff}}, {Key: []byte("none")}},
		Attributes: []record.Header{{Key: []byte("id"), Value: []byte("7")}},
	}
	read := func(key config.Key) (m azure.Message) {
		encoded, err := appendMessage(nil, r, &key)
		require.NoError(t, err)
		require.NoError(t, m.UnmarshalBinary(encoded))
		require.NoError(t, new(amqp.Message).UnmarshalBinary(encoded))
		return m
	}
	m := read(config.Key{Kind: "correlationId"})
	require.Equal(t, [][]byte{[]byte(long)}, m.Data)
	require.Equal(t, []any{nil, "A-1", "text/plain", true}, []any{m.Properties.MessageID, m.Properties.CorrelationID, *m.Properties.ContentType, m.Properties.CreationTime.Equal(at)})
	require.Equal(t, map[string]any{"long": long, "bytes": []byte{0xff}, "none": nil, "cloudEvents_id": "7"}, m.ApplicationProperties)

	r.Value = nil
	m = read(config.Key{Kind: "property", Property: "order"})
	require.Equal(t, "A-1", m.ApplicationProperties["order"])
	require.Nil(t, m.Data)
	_, err := appendMessage(nil, r, &config.Key{Kind: "property", Property: "long"})
	require.ErrorContains(t, err, "differs from its key")
}
