package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/kafkatest"
	"sluice/test/stack"
)

func TestThroughDaprd(t *testing.T) {
	t.Parallel()
	app := &daprApp{}
	// In order: the last test stops the component process.
	orders, parallel := app.subscribe(newTopic(t, 1, nil)), app.subscribe(newTopic(t, 8, nil))
	app.start(t)
	t.Run("state", func(t *testing.T) { testState(t, app) })
	t.Run("state transactions and bulk", func(t *testing.T) { testStateTransactions(t, app) })
	t.Run("publish", func(t *testing.T) { testPublish(t, app) })
	t.Run("subscribe", func(t *testing.T) { testSubscribe(t, app, orders) })
	t.Run("partitions in parallel", func(t *testing.T) { testPartitionsInParallel(t, parallel) })
	t.Run("SIGTERM and restart", func(t *testing.T) { testComponentRestart(t, app) })
}

const statePath = "/v1.0/state/store"

func testState(t *testing.T, app *daprApp) {
	save := func(status int, value int, more string) {
		t.Helper()
		app.expect(t, status, http.MethodPost, statePath, fmt.Sprintf(`[{"key":"a","value":{"n":%d}%s}]`, value, more))
	}
	const firstWrite = `,"options":{"concurrency":"first-write"}`
	app.expect(t, http.StatusNoContent, http.MethodGet, statePath+"/a", "")
	save(http.StatusNoContent, 1, firstWrite)
	save(http.StatusConflict, 2, firstWrite)
	first := app.expect(t, http.StatusOK, http.MethodGet, statePath+"/a", "")
	assert.JSONEq(t, `{"n":1}`, first.body)

	save(http.StatusNoContent, 3, `,"etag":"`+first.etag+`"`)
	save(http.StatusConflict, 4, `,"etag":"`+first.etag+`"`)
	second := app.expect(t, http.StatusOK, http.MethodGet, statePath+"/a", "")
	assert.JSONEq(t, `{"n":3}`, second.body)

	app.expect(t, http.StatusConflict, http.MethodDelete, statePath+"/a", "", "If-Match", first.etag)
	app.expect(t, http.StatusNoContent, http.MethodDelete, statePath+"/a", "", "If-Match", second.etag)
	app.expect(t, http.StatusNoContent, http.MethodGet, statePath+"/a", "")
}

func testStateTransactions(t *testing.T, app *daprApp) {
	values := func() string {
		var items []struct{ Data json.RawMessage }
		got := app.expect(t, http.StatusOK, http.MethodPost, statePath+"/bulk", `{"keys":["x","y","z"]}`)
		require.NoError(t, json.Unmarshal([]byte(got.body), &items))
		return fmt.Sprintf("%s", items)
	}
	app.expect(t, http.StatusNoContent, http.MethodPost, statePath, `[{"key":"x","value":1},{"key":"y","value":2}]`)
	app.expect(t, http.StatusConflict, http.MethodPost, statePath, `[{"key":"x","value":9,"etag":"stale"},{"key":"y","value":9,"etag":"stale"}]`)
	assert.Equal(t, "[{1} {2} {}]", values())

	const transaction = `{"operations":[{"operation":"upsert","request":{"key":"z","value":3}},{"operation":"delete","request":{"key":"x","etag":%q}}]}`
	refused := app.expect(t, http.StatusInternalServerError, http.MethodPost, statePath+"/transaction", fmt.Sprintf(transaction, "stale"))
	assert.Contains(t, refused.body, "etag mismatch")
	assert.Equal(t, "[{1} {2} {}]", values())

	etag := app.expect(t, http.StatusOK, http.MethodGet, statePath+"/x", "").etag
	app.expect(t, http.StatusNoContent, http.MethodPost, statePath+"/transaction", fmt.Sprintf(transaction, etag))
	assert.Equal(t, "[{} {2} {3}]", values())
}

func testPublish(t *testing.T, app *daprApp) {
	topic := newTopic(t, 1, nil)
	app.expect(t, http.StatusNoContent, http.MethodPost, "/v1.0/publish/kafka/"+topic+"?metadata.partitionKey=k", `{"n":0}`)
	app.expect(t, http.StatusNoContent, http.MethodPost, "/v1.0/publish/kafka/"+topic+"?metadata.rawPayload=true", `{"n":1}`)
	const entry = `{"entryId":"%[1]d","event":{"n":%[1]d},"contentType":"application/json","metadata":{"partitionNumber":"%d"}}`
	bulk := "/v1.0-alpha1/publish/bulk/kafka/" + topic
	app.expect(t, http.StatusNoContent, http.MethodPost, bulk, "["+fmt.Sprintf(entry, 2, 0)+","+fmt.Sprintf(entry, 3, 0)+"]")
	partial := app.expect(t, http.StatusInternalServerError, http.MethodPost, bulk, "["+fmt.Sprintf(entry, 99, 5)+","+fmt.Sprintf(entry, 4, 0)+"]")
	assert.Contains(t, partial.body, `1 of 2 entries failed, first entry \"99\"`)

	records := kafkatest.Shared(t).ReadExactly(topic, 5)
	assert.Equal(t, "k", string(records[0].Key))
	for n, record := range records {
		data, contentType := record.Value, kafkatest.Headers(record)["content-type"]
		if n == 1 {
			assert.NotEqual(t, event.ApplicationCloudEventsJSON, contentType)
		} else {
			var e event.Event
			require.NoError(t, json.Unmarshal(data, &e))
			assert.Equal(t, event.ApplicationCloudEventsJSON, contentType)
			data = e.Data()
		}
		assert.JSONEq(t, fmt.Sprintf(`{"n":%d}`, n), string(data))
	}
}

func eventRecord(partition int32, id string) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"/test","type":"t"}`, id)}
}

func testSubscribe(t *testing.T, app *daprApp, orders *route) {
	writer := kafkatest.Shared(t).Client(kgo.TransactionalID(stack.Name(t)), kgo.DefaultProduceTopic(orders.topic))
	transact := func(id string, end kgo.TransactionEndTry) {
		require.NoError(t, writer.BeginTransaction())
		require.NoError(t, writer.ProduceSync(t.Context(), eventRecord(0, id)).FirstErr())
		require.NoError(t, writer.EndTransaction(t.Context(), end))
	}
	transact("aborted", kgo.TryAbort)
	transact("committed", kgo.TryCommit)
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusOK} {
		delivered := next(t, orders.deliveries)
		assert.Equal(t, "committed", delivered.ID())
		delivered.answer <- status
	}
	require.Eventually(t, func() bool { return committed(t, app.group, orders.topic, 0) == 4 }, patience, 100*time.Millisecond,
		"the offset passes the transaction's marker, so the group shows no lag")

	kafkatest.Shared(t).Produce(orders.topic, &kgo.Record{
		Key: []byte("\xff\x00"), Value: []byte(`{"total":5}`),
		Headers: asHeaders(merged(binaryEvent, settings{"content-type": "application/json", "trace": "line\n\xfe"})),
	})
	delivered := next(t, orders.deliveries)
	delivered.answer <- http.StatusOK
	assert.Equal(t, []any{"7", "order", "acme"}, []any{delivered.ID(), delivered.Type(), delivered.Extensions()["tenant"]})
	assert.JSONEq(t, `{"total":5}`, string(delivered.Data()))

	app.expect(t, http.StatusNoContent, http.MethodPost, "/v1.0/publish/kafka/"+orders.topic, `{"total":6}`)
	delivered = next(t, orders.deliveries)
	delivered.answer <- http.StatusOK
	assert.JSONEq(t, `{"total":6}`, string(delivered.Data()))
}

func testPartitionsInParallel(t *testing.T, route *route) {
	const partitions, each, handling = 8, 10, 100 * time.Millisecond
	var records []*kgo.Record
	for n := range partitions * each {
		records = append(records, eventRecord(int32(n%partitions), strconv.Itoa(n)))
	}
	kafkatest.Shared(t).Produce(route.topic, records...)

	var mu sync.Mutex
	var busy, mostBusy int
	var answered [partitions]int
	var start time.Time
	for i := range records {
		delivered := next(t, route.deliveries)
		n, err := strconv.Atoi(delivered.ID())
		require.NoError(t, err)
		if i == 0 {
			start = time.Now()
		}
		mu.Lock()
		assert.Equal(t, answered[n%partitions], n/partitions, "a message comes only after the one before it is answered")
		busy++
		mostBusy = max(mostBusy, busy)
		mu.Unlock()
		time.AfterFunc(handling, func() {
			mu.Lock()
			defer mu.Unlock()
			answered[n%partitions]++
			busy--
			delivered.answer <- http.StatusOK
		})
	}
	t.Logf("%d messages took %v", len(records), time.Since(start))
	assert.Equal(t, partitions, mostBusy)
	assert.Less(t, time.Since(start), partitions*each*handling/2)
}

func testComponentRestart(t *testing.T, app *daprApp) {
	exited := make(chan int, 1)
	go func() {
		code, _ := app.components.Terminate(t.Context())
		exited <- code
	}()
	require.NoError(t, app.components.WaitForLog(t.Context(), "stopping once daprd hangs up"))
	app.expect(t, http.StatusNoContent, http.MethodPost, statePath, `[{"key":"draining","value":1}]`)
	assert.Zero(t, next(t, exited))

	require.NoError(t, app.components.Restart())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, app.call(t, http.MethodGet, statePath+"/draining", "").body, "restart daprd")
	}, patience, 50*time.Millisecond)

	require.NoError(t, app.daprd.Restart())
	app.awaitReady(t)
	assert.Equal(t, "1", app.expect(t, http.StatusOK, http.MethodGet, statePath+"/draining", "").body)
}
