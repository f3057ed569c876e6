package rebus

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"sluice/test/harness"
	"sluice/test/replica"
)

// billing is a function that notes the events that it gets, by id.
type billing struct {
	*world
	mended atomic.Bool
	events sync.Map
}

var longText = strings.Repeat("x", 2000)

func (b *billing) ServeHTTP(answer http.ResponseWriter, r *http.Request) {
	var event map[string]any
	assert.NoError(b.T, json.NewDecoder(r.Body).Decode(&event))
	if inSaga, ok := event["event"].(map[string]any); ok {
		event = inSaga
	}
	if event["type"] == "Shop.Poison, Shop" && !b.mended.Load() {
		http.Error(answer, "no such account", http.StatusInternalServerError)
		return
	}
	b.events.Store(event["id"], event)
	if event["type"] == "Shop.Charge, Shop" {
		fmt.Fprint(answer, b.own(`{
			"reply": {"type": "Shop.Charged, Shop", "data": {"Cents":9007199254740993}},
			"publish": [{"type": "@Paid, Shop", "key": "A-17"}],
			"send": [
				{"type": "Mail.Receipt, Mail", "data": "`+longText+`", "headers": {"kafka-key": "ann", "rbs2-time-to-be-received": "01:00:00"}},
				{"type": "Mail.Survey, Mail", "data": {}, "after": "300ms"}]}`))
	}
}

func (b *billing) await(id string) (event map[string]any) {
	b.T.Helper()
	harness.Eventually(b.T, func(t *assert.CollectT) {
		found, _ := b.events.Load(id)
		event, _ = found.(map[string]any)
		assert.NotNil(t, event, id)
	})
	return event
}

func TestFunctionsShareTopicsWithDotNet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "@billing", "@orders", "@mail", "@error", "@later", "---Topic---.@Paid_Shop", "---Topic---.@Placed_Shop",
		"@sagas", "@sagas.error", "@copied", "@copied.error", "@events", "@back", "@framed")
	b := &billing{world: w}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	call := fmt.Sprintf("format: rebus, url: %q, attempts: 2, backoff: 0s", server.URL)
	w.add("billing", "source: {kafka: {component: kafka, topics: [@billing], lanes: 1}}", "deadLetter: {topic: @error}",
		"sink: {function: {"+call+", subscribe: ['@Placed, Shop'], output: {routes: {Mail.*: @mail}, gzip: true}}}")
	w.add("sagas", "source: {kafka: {component: kafka, topics: [@sagas], lanes: 1}}", "deadLetter: {topic: @sagas.error}",
		"sink: {function: {"+call+", saga: {correlate: {Shop.*: data.OrderId}, startedBy: [Shop.*], lanes: 1}}}")
	w.add("out", "source: {kafka: {component: kafka, topics: [@copied], lanes: 1, format: rebus}}", "deadLetter: {topic: @copied.error}",
		"transforms: [{rename: {Old: New}}]", "sink: {pubsub: {component: kafka, topic: @events, format: cloudevents}}")
	w.add("back", "source: {kafka: {component: kafka, topics: [@events], lanes: 1}}", "sink: {pubsub: {component: kafka, topic: @back, format: rebus}}")
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("Shop.Framed", 1, 7, sr.Schema{Type: sr.TypeJSON, Schema: `{"type": "object", "properties": {"OrderId": {"type": "string"}}}`})
	w.add("framed", "sink: {function: {"+call+"}}", "onBadRecord: stop",
		"source: {kafka: {component: kafka, topics: [@framed], lanes: 1, valueFormat: {type: json-schema, registry: {url: '"+registry.URL()+"'}}}}")
	r := w.start(replica.Embedded)

	b.converse()
	b.holdDeferred()
	b.failAndReturn(r)
	b.inASaga(r)
	b.thereAndBack()
	b.withASchemaRegistry()
}

func (b *billing) converse() {
	t := b.T
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(`{"OrderId":"A-17"}`))
	require.NoError(t, zipper.Close())
	expired := b.fromDotNet("@billing", "expired", "Shop.Charge, Shop", "{}", "rbs2-time-to-be-received", "00:01:00")
	expired.Millis = time.Now().Add(-2 * time.Minute).UnixMilli()
	b.write(expired, b.fromDotNet("---Topic---.@Placed_Shop", "placed", "@Placed, Shop", "{}", "rbs2-time-to-be-received", "1.00:00:00"),
		b.fromDotNet("@billing", "charge", "Shop.Charge, Shop", zipped.String(), "rbs2-content-encoding", "gzip", "tenant", "acme", "kafka-topic", "elsewhere"))

	require.Equal(t, b.own("@Placed, Shop"), b.await("placed")["type"])
	charge := b.await("charge")
	require.Equal(t, map[string]any{
		"specversion": "1.0", "id": "charge", "source": charge["source"], "type": "Shop.Charge, Shop", "time": "2026-03-01T15:00:00.1234567+03:00",
		"correlationid": "first", "replyto": b.own("@orders"), "partitionkey": "charge", "datacontenttype": jsonType, "data": map[string]any{"OrderId": "A-17"},
		"rbs2intent": "p2p", "rbs2corrseq": "2", "rbs2senderaddress": b.own("@orders"), "tenant": "acme",
	}, charge)

	flowed := func(more ...string) []string {
		return append(more, "rbs2-return-address", "@billing", "rbs2-sender-address", "@billing", "rbs2-corr-id", "first", "rbs2-corr-seq", "3", "tenant", "acme")
	}
	reply, paid, mail := b.read("@orders", 1)[0], b.read("---Topic---.@Paid_Shop", 1)[0], b.read("@mail", 2)
	b.requireForm(reply, "Shop.Charged, Shop", "p2p", flowed("rbs2-in-reply-to", "charge")...)
	require.Equal(t, []string{reply.header("rbs2-msg-id"), `{"Cents":9007199254740993}`}, []string{reply.Key, string(reply.Value)})
	b.requireForm(paid, "@Paid, Shop", "pub", flowed()...)
	require.Equal(t, []string{"A-17", "{}"}, []string{paid.Key, string(paid.Value)})

	b.requireForm(mail[0], "Mail.Receipt, Mail", "p2p", flowed("rbs2-content-encoding", "gzip", "rbs2-time-to-be-received", "01:00:00")...)
	unzipper, err := gzip.NewReader(bytes.NewReader(mail[0].Value))
	require.NoError(t, err)
	body, err := io.ReadAll(unzipper)
	require.NoError(t, err)
	require.Equal(t, []string{"ann", `"` + longText + `"`}, []string{mail[0].Key, string(body)})
	b.requireForm(mail[1], "Mail.Survey, Mail", "p2p", flowed("rbs2-defer-recipient", "@mail", "rbs2-defer-count", "1")...)
	require.GreaterOrEqual(t, mail[1].Millis-mail[0].Millis, int64(300))

	_, called := b.events.Load("expired")
	require.False(t, called)
}

func (b *billing) deferred(topic, id, messageType, recipient string, due time.Time) message {
	return b.fromDotNet(topic, id, messageType, `{"OrderId":"A-1"}`, "X-Tenant", "acme",
		"rbs2-defer-recipient", recipient, "rbs2-defer-count", "4", "rbs2-deferred-until", due.In(time.FixedZone("", -5*3600)).Format(dotNetTime))
}

func (b *billing) requireReleased(sent, got message, due time.Time) {
	b.T.Helper()
	require.ElementsMatch(b.T, sent.Headers[:len(sent.Headers)-1], got.Headers)
	require.Equal(b.T, []string{sent.Key, string(sent.Value)}, []string{got.Key, string(got.Value)})
	require.GreaterOrEqual(b.T, got.Millis, due.UnixMilli())
}

func (b *billing) holdDeferred() {
	due := time.Now().Add(700 * time.Millisecond)
	other := b.deferred("@billing", "other", "Shop.Remind, Shop", "@later", due)
	other.Key = "its own"
	b.write(other, b.deferred("@billing", "local", "Shop.Remind, Shop", "@billing", due))
	require.Equal(b.T, "4", b.await("local")["rbs2defercount"])
	require.False(b.T, time.Now().Before(due))
	b.requireReleased(other, b.read("@later", 1)[0], due)
	_, called := b.events.Load("other")
	require.False(b.T, called)
}

func (b *billing) requireLetter(sent, letter message, queue, cause string) {
	b.T.Helper()
	require.Contains(b.T, letter.header("rbs2-error-details"), cause)
	require.Equal(b.T, []string{b.own(queue), string(sent.Value)}, []string{letter.header("rbs2-source-queue"), string(letter.Value)})
	require.ElementsMatch(b.T, sent.Headers, slices.DeleteFunc(slices.Clone(letter.Headers), func(h [2]any) bool {
		name := h[0].(string)
		return name == "rbs2-error-details" || name == "rbs2-source-queue" || strings.HasPrefix(name, "sluice-") || strings.HasPrefix(name, "knativeerror")
	}))
}

func (b *billing) failAndReturn(r *replica.Replica) {
	noID := b.fromDotNet("@billing", "", "Shop.Charge, Shop", "{}")
	noID.Headers = slices.Delete(noID.Headers, 1, 2)
	bad := []message{
		noID,
		b.fromDotNet("@billing", "repeated", "Shop.Charge, Shop", "{}", "a", "1", "a", "2"),
		b.fromDotNet("@billing", "null", "Shop.Charge, Shop", "{}", "a", nil),
		b.fromDotNet("@billing", "plain", "Shop.Charge, Shop", "{}", "rbs2-content-encoding", "gzip"),
		b.deferred("@billing", "mischief", "Shop.Charge, Shop", "@state", time.Now()),
	}
	b.write(bad...)
	letters := b.read("@error", len(bad))
	for i, cause := range []string{"no rbs2-msg-id", `"a" is repeated`, `"a" is null`, "not gzip", "belongs to Kafka or to sluice"} {
		b.requireLetter(bad[i], letters[i], "@billing", cause)
	}

	// An event goes back to the endpoint's queue, as Rebus's tools return it, and fails there again.
	poison := b.fromDotNet("---Topic---.@Placed_Shop", "poison", "Shop.Poison, Shop", "{}")
	b.write(poison)
	returned := b.read("@error", len(bad)+1)[len(bad)]
	b.requireLetter(poison, returned, "@billing", "after 2 attempts")
	returned.Topic = returned.header("rbs2-source-queue")
	b.write(returned)
	again := b.read("@error", len(bad)+2)[len(bad)+1]
	b.requireLetter(poison, again, "@billing", "no such account")
	require.Equal(b.T, "poison", b.headers(again)["rbs2-msg-id"])

	b.mended.Store(true)
	b.Sluice(0, "errors", "redrive", b.own("@billing"), "--server", r.URL)
	require.Equal(b.T, "Shop.Poison, Shop", b.await("poison")["type"])
	b.mended.Store(false)
}

func (b *billing) inASaga(r *replica.Replica) {
	due := time.Now().Add(300 * time.Millisecond)
	foreign, poison := b.deferred("@sagas", "foreign", "Other.Type, Other", "@later", due), b.fromDotNet("@sagas", "step", "Shop.Poison, Shop", `{"OrderId":"A-2"}`)
	b.write(foreign, poison)
	b.requireReleased(foreign, b.read("@later", 2)[1], due)
	b.requireLetter(poison, b.read("@sagas.error", 1)[0], "@sagas", "no such account")

	b.mended.Store(true)
	b.Sluice(0, "errors", "redrive", b.own("@sagas"), "--server", r.URL)
	require.Equal(b.T, "Shop.Poison, Shop", b.await("step")["type"])
}

func (b *billing) thereAndBack() {
	sent := b.fromDotNet("@copied", "trip", "Shop.Placed, Shop", `{"Old":1}`, "rbs2-in-reply-to", "request", "tenant", "acme")
	broken := b.fromDotNet("@copied", "broken", "Shop.Placed, Shop", `{"Old"`)
	b.write(broken, sent)
	var event struct{ ID, Type, InReplyTo string }
	require.NoError(b.T, json.Unmarshal(b.read("@events", 1)[0].Value, &event))
	require.Equal(b.T, []string{"trip", "Shop.Placed, Shop", "request"}, []string{event.ID, event.Type, event.InReplyTo})
	back := b.read("@back", 1)[0]
	require.ElementsMatch(b.T, sent.Headers, back.Headers)
	require.Equal(b.T, []string{"trip", `{"New":1}`}, []string{back.Key, string(back.Value)})
	b.requireLetter(broken, b.read("@copied.error", 1)[0], "@copied", "cannot read the value")
}

// withASchemaRegistry sends what UseSchemaRegistryJson does, which has no content type.
func (b *billing) withASchemaRegistry() {
	framed := b.fromDotNet("@framed", "framed", "Shop.Framed, Shop", "\x00\x00\x00\x00\x07"+`{"OrderId":"A-3"}`)
	framed.Headers = framed.Headers[:len(framed.Headers)-1]
	b.write(framed)
	require.Equal(b.T, map[string]any{"OrderId": "A-3"}, b.await("framed")["data"])
}
