package functions

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
	"sluice/test/replica"
)

// scenario adds its pipelines to a world, and gives the test to run once that has started.
type scenario func(*world) func(*testing.T)

func TestFunctions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replica.Embedded)
	tests := map[string]func(*testing.T){}
	for name, prepare := range map[string]scenario{
		"knative": knative, "retries": retries, "outage": outage, "keys": keys, "stop": stopAndSkip, "batches": batches,
		"conversation": conversation, "timers": timers, "redelivery": redelivery,
	} {
		tests[name] = prepare(w)
	}
	w.start()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func knative(w *world) func(*testing.T) {
	f := newFunction(w.T, func(answer http.ResponseWriter, _ call) { fmt.Fprint(answer, `{"ok": true}`) })
	server := httptest.NewTLSServer(f)
	w.T.Cleanup(server.Close)
	w.options.Env = append(w.options.Env, "K_SINK="+server.URL, `K_CE_OVERRIDES={"extensions":{"region":"eu"}}`,
		"K_CA_CERTS="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	w.add("knative", "format: cloudevents-binary")
	return func(t *testing.T) {
		w.produce(t, "knative", "k", "order.placed", "9007199254740993", "ce_region", "us", "ce_subject", "é 100%", "X-Tenant", "acme")
		w.send(t, &kgo.Record{Topic: w.topic("knative"), Key: []byte("k"), Value: []byte{0xff, 0xfe, 0}})
		w.awaitOffset(t, "knative", 2)
		calls := f.got()
		require.Len(t, calls, 2)
		for i, data := range []string{"9007199254740993", "\xff\xfe\x00"} {
			got, err := cehttp.NewEventFromHTTPRequest(&http.Request{Header: calls[i].header, Body: io.NopCloser(strings.NewReader(string(calls[i].body)))})
			require.NoError(t, err)
			require.NoError(t, got.Validate())
			require.Equal(t, data, string(got.Data()))
			require.Equal(t, "eu", got.Extensions()["region"])
		}
		require.Equal(t, "%C3%A9%20100%25", calls[0].header.Get("ce-subject"))
		require.Equal(t, "acme", calls[0].header.Get("ce-xtenant"))
		require.Empty(t, calls[0].header.Get("Prefer"))
	}
}

func retries(w *world) func(*testing.T) {
	f := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		status, _ := strconv.Atoi(c.ID)
		if status == http.StatusTooManyRequests {
			if c.header.Get("Sluice-Attempt") == "2" {
				return
			}
			answer.Header().Set("Retry-After", "1")
		}
		http.Error(answer, "no way, "+c.header.Get("Authorization"), status)
	}).start()
	w.add("retries", f.url()+", attempts: 3, backoff: 10ms, headers: {Authorization: Bearer hunter2}", "deadLetter: {topic: @retries.dead}")
	return func(t *testing.T) {
		for _, status := range []string{"500", "400", "429", "202"} {
			w.produce(t, "retries", "key-"+status, "t", status, "tenant", "acme")
		}
		w.awaitOffset(t, "retries", 4)
		for id, attempts := range map[string]int{"500": 3, "400": 1, "429": 2, "202": 1} {
			require.Len(t, f.got(id), attempts, id)
		}
		require.GreaterOrEqual(t, f.got("429")[1].at.Sub(f.got("429")[0].at), time.Second)
		letters := w.read(t, "retries.dead", 2)
		letter := letters[slices.IndexFunc(letters, func(r *kgo.Record) bool { return string(r.Value) == "500" })]
		require.Equal(t, "key-500", string(letter.Key))
		for name, value := range map[string]string{
			"tenant": "acme", "ce_id": "500", "sluice-offset": "0", "sluice-attempts": "3", "knativeerrorcode": "500", "knativeerrordest": "http://" + f.address,
			"knativeerrordata": base64.StdEncoding.EncodeToString([]byte("no way, Bearer [secret]\n")),
		} {
			require.Equal(t, value, kafkatest.Headers(letter)[name], name)
		}
		require.Contains(t, kafkatest.Headers(letter)["sluice-error"], "after 3 attempts")
		require.NotContains(t, w.App.Log(), "hunter2")
	}
}

func outage(w *world) func(*testing.T) {
	down, up := newFunction(w.T, nil), newFunction(w.T, nil).start()
	w.add("outage", down.url()+", attempts: 1, routes: [{types: [other.*], "+up.url()+"}]", "deadLetter: {topic: @outage.dead}")
	return func(t *testing.T) {
		for _, id := range []string{"1", "2", "3"} {
			w.produce(t, "outage", "", "t", id)
		}
		w.produce(t, "outage", "k", "other.thing", "4")
		failing := w.await(t, "outage", func(p replica.Partition) bool { return p.State == "retrying" })
		require.Contains(t, failing.Error, "cannot be reached")
		require.Zero(t, failing.Offsets[w.topic("outage")+"-0"])
		require.Equal(t, "4", up.await(t, 1)[0].ID)

		down.start()
		w.await(t, "outage", func(p replica.Partition) bool { return p.State == "running" && p.Offsets[w.topic("outage")+"-0"] == 4 })
		require.Equal(t, []string{"1", "2", "3"}, down.ids())
	}
}

func keys(w *world) func(*testing.T) {
	var running atomic.Int32
	release := make(chan struct{})
	f := newFunction(w.T, func(_ http.ResponseWriter, c call) {
		defer running.Add(-1)
		assert.LessOrEqual(w.T, running.Add(1), int32(4), "parallelism bounds all lanes together")
		if time.Sleep(time.Millisecond); c.ID == "0" {
			select {
			case <-release:
			case <-w.T.Context().Done():
			}
		}
	}).start()
	w.createTopic("keys", 3)
	w.addReading("keys", "topics: [@keys]", f.url()+", parallelism: 4, timeout: 5m")
	return func(t *testing.T) {
		const events, keys = 400, 20
		var records []*kgo.Record
		for n := range events {
			records = append(records, w.record("keys", fmt.Sprint(n%keys), "t", fmt.Sprint(n)))
		}
		w.send(t, records...)
		f.await(t, events-events/keys+1)
		require.Empty(t, f.got(fmt.Sprint(keys)), "the slow key waits, and no other")
		close(release)
		next := map[int]int{}
		for _, c := range f.await(t, events) {
			n, _ := strconv.Atoi(c.ID)
			require.Equal(t, next[n%keys], n/keys, "key %d", n%keys)
			next[n%keys]++
		}
	}
}

func stopAndSkip(w *world) func(*testing.T) {
	f := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		if c.ID == "3" {
			answer.WriteHeader(http.StatusUnprocessableEntity)
		} else if c.ID == "1" && c.header.Get("Sluice-Attempt") == "1" {
			answer.WriteHeader(http.StatusServiceUnavailable)
		}
	}).start()
	w.add("stop", f.url()+", backoff: 500ms")
	return func(t *testing.T) {
		w.send(t,
			w.record("stop", "a", "t", "1"), w.record("stop", "a", "t", "2"), w.record("stop", "b", "t", "3"), w.record("stop", "b", "t", "4"))
		stopped := w.await(t, "stop", func(p replica.Partition) bool { return p.State == "stopped" })
		require.Contains(t, stopped.Error, "offset 2")
		require.EqualValues(t, 2, stopped.Offsets[w.topic("stop")+"-0"], "what came before has finished")
		require.Empty(t, f.got("4"))

		output, err := w.command("skip", w.topic("stop"))
		require.NoError(t, err, output)
		w.awaitOffset(t, "stop", 4)
		require.Len(t, f.got("2", "4"), 2)
	}
}

func batches(w *world) func(*testing.T) {
	var largest atomic.Int32
	f := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		var events []event
		assert.NoError(w.T, json.Unmarshal(c.body, &events))
		assert.Equal(w.T, "application/cloudevents-batch+json", c.header.Get("Content-Type"))
		largest.Store(max(largest.Load(), int32(len(events))))
		var documents []string
		for _, e := range events {
			if e.ID == "13" {
				answer.WriteHeader(http.StatusBadRequest)
				return
			}
			documents = append(documents, fmt.Sprintf(`{"send": [{"type": "seen", "data": %s}]}`, e.Data))
		}
		fmt.Fprintf(answer, "[%s]", strings.Join(documents, ","))
	}).start()
	w.add("batches", f.url()+", batch: 10, order: partition, output: {topic: @batches.out}", "deadLetter: {topic: @batches.dead}")
	var records []*kgo.Record
	for n := range 40 {
		records = append(records, w.record("batches", fmt.Sprint(n%3), "t", fmt.Sprint(n)))
	}
	w.send(w.T, records...)
	return func(t *testing.T) {
		for i, r := range w.read(t, "batches.out", 39) {
			require.Equal(t, fmt.Sprint(i+min(i/13, 1)), string(eventOf(t, r).Data))
		}
		require.Equal(t, "13", string(w.read(t, "batches.dead", 1)[0].Value))
		require.EqualValues(t, 10, largest.Load())
	}
}
