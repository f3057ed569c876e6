package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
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
	patience = 90 * time.Second
	tick     = 50 * time.Millisecond
)

func TestMain(m *testing.M) { stack.Main(m) }

// site is one sluice. The names of its topics and streams begin with its own.
type site struct {
	*replica.Replica
	t             *testing.T
	ctx           context.Context
	name, brokers string
	rabbit        *amqp091.Channel
}

func newSite(t *testing.T) *site {
	_, err := replica.Build(t.Context())
	require.NoError(t, err)
	s := &site{t: t, name: stack.Name(t), brokers: stack.SharedKafka(t).Brokers()}
	var cancel func()
	s.ctx, cancel = context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	return s
}

func (s *site) start(options replica.Options, resources string) {
	dir := s.t.TempDir()
	var err error
	options.Resources, err = replica.WriteResources(dir, replica.Components(options.Mode, s.brokers, s.name+".state", dir)+resources)
	require.NoError(s.t, err)
	s.Replica, err = replica.Start(s.ctx, options)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		assert.NotContains(s.t, s.App.Log(), "DATA RACE")
		if s.t.Failed() {
			s.t.Log(s.Logs())
		}
		s.Stop()
	})
}

func (s *site) topic(pipeline string) string { return s.name + "." + pipeline }

// httpPipeline takes events at /NAME.
func (s *site) httpPipeline(name string, more ...string) string {
	return strings.Replace(replica.Pipeline(name, "path: /"+name, "topic: "+s.topic(name), more...), "rabbitmq", "http", 1)
}

// streamPipeline makes a stream that is named like the pipeline's topic.
func (s *site) streamPipeline(name string, more ...string) string {
	rabbit := stack.SharedRabbitMQ(s.t)
	if s.rabbit == nil {
		conn, err := amqp091.Dial(rabbit.AMQPURL())
		require.NoError(s.t, err)
		s.t.Cleanup(func() { conn.Close() })
		s.rabbit, err = conn.Channel()
		require.NoError(s.t, err)
	}
	stream := s.topic(name)
	_, err := s.rabbit.QueueDeclare(stream, true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _, _ = s.rabbit.QueueDelete(stream, false, false, false) })
	return replica.Pipeline(name, fmt.Sprintf("streams: [%s], addresses: [%q]", stream, rabbit.StreamAddr()), "topic: "+stream, more...)
}

func (s *site) publish(pipeline, body string, headers amqp091.Table) {
	require.NoError(s.t, s.rabbit.Publish("", s.topic(pipeline), true, false, amqp091.Publishing{Body: []byte(body), Headers: headers}))
}

// call gives status 0 if there is no answer.
func (s *site) call(method, url, body string, headers ...string) (status int, answer string) {
	req, err := http.NewRequestWithContext(s.ctx, method, url, strings.NewReader(body))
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
	text, _ := io.ReadAll(resp.Body) // The status is the answer.
	return resp.StatusCode, string(text)
}

// post sends an event in binary mode.
func (s *site) post(pipeline, id, body string, headers ...string) (status int, answer string) {
	return s.call(http.MethodPost, s.URL+"/"+pipeline, body,
		append([]string{"content-type", "application/json", "ce-specversion", "1.0", "ce-id", id, "ce-source", "/test", "ce-type", "test"}, headers...)...)
}

func (s *site) createTopic(name string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(s.brokers, ",")...))
	require.NoError(s.t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(s.ctx, 1, -1, nil, s.topic(name))
	require.NoError(s.t, err)
}

// consume reads what is committed to a pipeline's topic, until it has had enough.
func (s *site) consume(pipeline string, enough func(*kgo.Record) bool) {
	s.t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(s.brokers, ",")...), kgo.ConsumeTopics(s.topic(pipeline)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(tick), kgo.FetchMaxWait(tick))
	require.NoError(s.t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	for {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if enough(r) {
				return
			}
		}
		require.NoError(s.t, ctx.Err(), "records are missing")
	}
}
