package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// site is one sluice. The names of its topics and streams begin with its own.
type site struct {
	*harness.World
	*replica.Replica
}

func newSite(t *testing.T) *site { return &site{World: harness.New(t)} }

func (s *site) start(options replica.Options, resources string) {
	s.Configure(options.Mode, resources)
	s.Replica = s.Start(options)
}

func (s *site) topic(pipeline string) string { return s.Name + "." + pipeline }

// httpPipeline takes events at /NAME.
func (s *site) httpPipeline(name string, more ...string) string {
	return strings.Replace(replica.Pipeline(name, "path: /"+name, "topic: "+s.topic(name), more...), "rabbitmq", "http", 1)
}

// streamPipeline makes a stream that is named like the pipeline's topic.
func (s *site) streamPipeline(name string, more ...string) string {
	stream := s.topic(name)
	s.Rabbit().Create(stream)
	return replica.Pipeline(name, fmt.Sprintf("streams: [%s], addresses: [%q]", stream, s.Rabbit().StreamAddr()), "topic: "+stream, more...)
}

// publish waits for no confirm, so that the screenshot's traffic keeps its pace.
func (s *site) publish(pipeline, body string, headers amqp091.Table) {
	require.NoError(s.T, s.Rabbit().Channel.Publish("", s.topic(pipeline), true, false, amqp091.Publishing{Body: []byte(body), Headers: headers}))
}

// post sends an event in binary mode.
func (s *site) post(pipeline, id, body string, headers ...string) (status int, answer string) {
	return harness.Call(s.Ctx, http.MethodPost, s.URL+"/"+pipeline, body,
		append([]string{"content-type", "application/json", "ce-specversion", "1.0", "ce-id", id, "ce-source", "/test", "ce-type", "test"}, headers...)...)
}
