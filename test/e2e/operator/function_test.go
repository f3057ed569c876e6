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

	"sluice/test/replica"
)

func TestLettersThatFailedOutOfOrderAreAllRedriven(t *testing.T) {
	w := newWorld(t)
	w.createTopic(w.name, 1, nil)
	for _, value := range []string{`{"a":"first"}`, `{"a":"second"}`} {
		require.NoError(t, w.kafka.ProduceSync(w.ctx, &kgo.Record{Topic: w.name, Value: []byte(value)}).FirstErr())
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
	w.configure(pipeline(w.name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s]}}, transforms: [{rename: {a: b}}], "+
		"sink: {function: {url: %q, order: none, attempts: 1, timeout: 5m}}, deadLetter: {topic: $source.errors}", w.name, function.URL)))
	c := w.start(replica.Embedded)
	w.records(w.name+".errors", 1)
	close(releaseFirst)
	require.Equal(t, []string{`{"a":"second"}`, `{"a":"first"}`}, valuesOf(w.records(w.name+".errors", 2)))

	require.Contains(t, c.run("preview", w.name, "--from", "first"), `value: {"b":"first"}`)
	require.Contains(t, c.run("errors", "redrive", w.name), "delivered 2 letters; 0")
	require.Contains(t, c.run("errors", "redrive", w.name), "delivered 0 letters; 0")
	c.run("replay", w.name, "--from", "1", "--topic", w.name+".copy")
	require.Equal(t, []string{`{"b":"second"}`}, valuesOf(w.records(w.name+".copy", 1)))
	mu.Lock()
	defer mu.Unlock()
	for _, name := range []string{"first", "second"} {
		require.Equal(t, []string{ids[name][0], ids[name][0]}, ids[name], "each is called once more, with its id")
	}
}

func TestASagasLetterIsNotTransformedTwice(t *testing.T) {
	w := newWorld(t)
	w.createTopic(w.name, 1, nil)
	require.NoError(t, w.kafka.ProduceSync(w.ctx, &kgo.Record{Topic: w.name, Value: []byte(`{"a":"order-7"}`)}).FirstErr())
	var mended atomic.Bool
	function := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			answer.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(function.Close)
	// A second pass would rename the saga's id away.
	w.configure(pipeline(w.name, fmt.Sprintf("source: {kafka: {component: kafka, topics: [%s]}}, transforms: [{rename: {b: c}}, {rename: {a: b}}], "+
		"sink: {function: {url: %q, attempts: 1, event: {type: placed}, output: {component: kafka}, "+
		"saga: {correlate: {placed: data.b}, startedBy: [placed], lanes: 1, topic: %[1]s.saga}}}, deadLetter: {topic: $source.errors}", w.name, function.URL)))
	c := w.start(replica.Embedded)
	w.records(w.name+".saga.errors", 1)
	require.Contains(t, c.run("peek", w.name, "--partition", w.name+".saga-0", "--from", "first"), `{"b":"order-7"}`)

	mended.Store(true)
	require.Contains(t, c.run("errors", "redrive", w.name), "delivered 1 letter; 0")
	for _, path := range []string{"saga?id=order-7&", "sagas?"} {
		w.eventually(func(t *assert.CollectT) {
			_, text := w.fetch("GET", c.contract.URL+"/api/v1/"+path+"pipeline="+w.name, "", "Authorization", "Bearer "+token)
			require.Contains(t, text, `"id":"order-7"`)
		})
	}
	c.contract.requireAllAnswered("sagas")
}
