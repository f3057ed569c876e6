package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestEventsOverHTTP(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(replica.Options{Mode: replica.Embedded}, s.httpPipeline("forms")+s.httpPipeline("load"))
	require.NoError(t, s.WaitReady(s.Ctx))
	s.checkForms()
	s.checkRefusal()
	s.checkAnswersOutliveAKill()
}

// checkForms has the CloudEvents SDK send one event in each form, and read what arrives.
func (s *site) checkForms() {
	t, event := s.T, cloudevents.NewEvent()
	event.SetID("a 1")
	event.SetSource("/shop")
	event.SetType("shop.order")
	event.SetTime(time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC))
	event.SetExtension("partitionkey", "k")
	require.NoError(t, event.SetData(cloudevents.ApplicationJSON, map[string]int64{"n": 9007199254740993}))
	client, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(s.URL + "/forms"))
	require.NoError(t, err)
	require.True(t, cloudevents.IsACK(client.Send(cloudevents.WithEncodingBinary(s.Ctx), event)))
	require.True(t, cloudevents.IsACK(client.Send(cloudevents.WithEncodingStructured(s.Ctx), event)))
	batch, err := json.Marshal([]cloudevents.Event{event, event})
	require.NoError(t, err)
	status, answer := harness.Call(s.Ctx, http.MethodPost, s.URL+"/forms", string(batch), "content-type", cloudevents.ApplicationCloudEventsBatchJSON)
	require.Equal(t, http.StatusAccepted, status, answer)

	count := 0
	s.Kafka.ReadUntil(s.topic("forms"), func(r *kgo.Record) bool {
		var got cloudevents.Event
		require.NoError(t, json.Unmarshal(r.Value, &got))
		require.Equal(t, event.String(), got.String())
		require.Equal(t, "k", string(r.Key))
		count++
		return count == 4
	})
}

// checkRefusal sends the first event that is too large for the topic amid others, which must not suffer for it.
func (s *site) checkRefusal() {
	var (
		senders sync.WaitGroup
		refused atomic.Bool
		sent    atomic.Int64
	)
	for range 8 {
		senders.Go(func() {
			for !refused.Load() {
				status, answer := s.post("forms", fmt.Sprint(sent.Add(1)), "1")
				assert.Equal(s.T, http.StatusAccepted, status, answer)
			}
		})
	}
	status, answer := s.post("forms", "large", strconv.Quote(strings.Repeat("x", 2<<20)))
	refused.Store(true)
	senders.Wait()
	require.Equal(s.T, http.StatusUnprocessableEntity, status, answer)
	require.Contains(s.T, answer, "max.message.bytes")

	status, answer = s.post("forms", "last", "1")
	require.Equal(s.T, http.StatusAccepted, status, answer)
	var count int64
	s.Kafka.ReadUntil(s.topic("forms"), func(r *kgo.Record) bool {
		count++
		return strings.Contains(string(r.Value), `"id":"last"`)
	})
	require.Equal(s.T, 4+sent.Load()+1, count, "each event once")
}

func (s *site) checkAnswersOutliveAKill() {
	var (
		senders     sync.WaitGroup
		accepted    sync.Map
		sent, count atomic.Int64
	)
	for range 32 {
		senders.Go(func() {
			for status := http.StatusAccepted; status != 0; {
				id := fmt.Sprint(sent.Add(1))
				if status, _ = s.post("load", id, "{}"); status == http.StatusAccepted {
					accepted.Store(id, true)
					count.Add(1)
				}
			}
		})
	}
	assert.Eventually(s.T, func() bool { return count.Load() > 500 }, stack.Patience, time.Millisecond)
	metrics := s.metrics(s.T)
	s.App.Kill()
	senders.Wait()
	require.Less(s.T, 2*metrics.sum("sluice_commits_total", `pipeline="load"`), metrics.sum("sluice_records_total", `pipeline="load"`), "requests share commits")

	s.Kafka.ReadUntil(s.topic("load"), func(r *kgo.Record) bool {
		var event struct{ ID string }
		require.NoError(s.T, json.Unmarshal(r.Value, &event))
		_, wasAccepted := accepted.LoadAndDelete(event.ID)
		return wasAccepted && count.Add(-1) == 0
	})
}

const subscription = `---
apiVersion: dapr.io/v2alpha1
kind: Subscription
metadata: {name: hooks}
spec: {pubsubname: inbound, topic: %s, routes: {default: /hooks}}
`

func TestADaprSubscriptionDelivers(t *testing.T) {
	t.Parallel()
	s, port := newSite(t), strconv.Itoa(stack.FreePort())
	s.Kafka.Create(s.topic("in"), 1)
	s.start(replica.Options{
		Mode: replica.Sidecar, Args: []string{"--listen", "127.0.0.1:" + port}, DaprdArgs: []string{"--app-port", port}, Env: []string{"APP_API_TOKEN=" + s.Name},
	}, s.httpPipeline("hooks")+fmt.Sprintf(subscription, s.topic("in"))+
		replica.KafkaComponent("inbound", "pubsub.kafka", s.Kafka.Brokers(), "name: initialOffset, value: oldest", "name: consumerGroup, value: "+s.Name))

	// These are published as early as daprd takes them, so they may meet a sluice that is still starting.
	want := map[string]string{"application/json": `{"n":9007199254740993}`, "text/plain": "a\nb", "application/octet-stream": "\xff\xfe\x00"}
	for contentType, body := range want {
		harness.Eventually(t, func(t *assert.CollectT) {
			status, answer := harness.Call(s.Ctx, http.MethodPost, s.DaprURL+"/v1.0/publish/inbound/"+s.topic("in"), body, "content-type", contentType, "traceparent", sampledParent)
			require.Equal(t, http.StatusNoContent, status, answer)
		})
	}
	got := map[string]string{}
	s.Kafka.ReadUntil(s.topic("hooks"), func(r *kgo.Record) bool {
		var event cloudevents.Event
		require.NoError(t, json.Unmarshal(r.Value, &event))
		require.Equal(t, "com.dapr.event.sent", event.Type())
		require.Contains(t, event.Extensions()["traceparent"], traceID)
		require.NotContains(t, fmt.Sprintf("%s", r.Headers), s.Name, "the token stays behind")
		got[event.DataContentType()] = string(event.Data())
		return len(got) == len(want)
	})
	require.Equal(t, want, got)
}
