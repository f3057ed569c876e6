package operator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
)

func TestLettersThatFailedOutOfOrderAreAllRedriven(t *testing.T) {
	w := newWorld(t)
	w.Kafka.Create(w.Name, 1)
	for _, value := range []string{`{"a":"first"}`, `{"a":"second"}`} {
		w.Kafka.Produce(w.Name, &kgo.Record{Value: []byte(value)})
	}
	var mu sync.Mutex
	ids, releaseFirst := map[string][]string{}, make(chan struct{})
	function := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		var event struct {
			ID   string
			Data struct{ B string }
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&event))
		if event.Data.B == "first" {
			select {
			case <-releaseFirst:
			case <-r.Context().Done():
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if ids[event.Data.B] = append(ids[event.Data.B], event.ID); len(ids[event.Data.B]) == 1 {
			answer.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(function.Close)
	w.Configure(replica.Embedded, pipeline(w.Name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s]}}, transforms: [{rename: {a: b}}], "+
		"sink: {function: {url: %q, order: none, attempts: 1, timeout: 5m}}, deadLetter: {topic: $source.errors}", w.Name, function.URL)))
	c := w.start(replica.Embedded)
	w.Kafka.Read(w.Name+".errors", 1)
	close(releaseFirst)
	require.Equal(t, []string{`{"a":"second"}`, `{"a":"first"}`}, kafkatest.Values(w.Kafka.Read(w.Name+".errors", 2)))

	require.Contains(t, c.run("preview", w.Name, "--from", "first"), `value: {"b":"first"}`)
	require.Contains(t, c.run("errors", "redrive", w.Name), "delivered 2 letters; 0")
	require.Contains(t, c.run("errors", "redrive", w.Name), "delivered 0 letters; 0")
	c.run("replay", w.Name, "--from", "1", "--topic", w.Name+".copy")
	require.Equal(t, []string{`{"b":"second"}`}, kafkatest.Values(w.Kafka.Read(w.Name+".copy", 1)))
	mu.Lock()
	defer mu.Unlock()
	for _, name := range []string{"first", "second"} {
		require.Equal(t, []string{ids[name][0], ids[name][0]}, ids[name], "each is called once more, with its id")
	}
}

func TestASagasLetterIsNotTransformedTwice(t *testing.T) {
	w := newWorld(t)
	w.Kafka.Create(w.Name, 1)
	w.Kafka.Produce(w.Name, &kgo.Record{Value: []byte(`{"a":"order-7"}`)})
	var mended atomic.Bool
	function := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			answer.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(function.Close)
	// A second pass would rename the saga's id away.
	w.Configure(replica.Embedded, pipeline(w.Name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s]}}, transforms: [{rename: {b: c}}, {rename: {a: b}}], "+
		"sink: {function: {url: %q, attempts: 1, event: {type: placed}, output: {component: kafka}, "+
		"saga: {correlate: {placed: data.b}, startedBy: [placed], lanes: 1, topic: %[1]s.saga}}}, deadLetter: {topic: $source.errors}", w.Name, function.URL)))
	c := w.start(replica.Embedded)
	w.Kafka.Read(w.Name+".saga.errors", 1)
	require.Contains(t, c.run("peek", w.Name, "--partition", w.Name+".saga-0", "--from", "first"), `{"b":"order-7"}`)

	mended.Store(true)
	require.Contains(t, c.run("errors", "redrive", w.Name), "delivered 1 letter; 0")
	for _, path := range []string{"saga?id=order-7&", "sagas?"} {
		harness.Eventually(w.T, func(t *assert.CollectT) {
			_, text := w.get(c.contract.URL + "/api/v1/" + path + "pipeline=" + w.Name)
			require.Contains(t, text, `"id":"order-7"`)
		})
	}
	c.contract.requireAllAnswered("sagas")
}
