package functions

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/replica"
)

const traceParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// conversation has a shop send a command, billing reply as a Knative function, and two groups hear of it.
func conversation(w *world) func(*testing.T) {
	shop := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		switch c.Type {
		case "order":
			fmt.Fprint(answer, `{"send": [{"type": "billing.charge", "data": {"cents": 9007199254740993}}]}`)
		case "charged":
			fmt.Fprint(answer, `{"publish": [{"type": "paid", "data": 1}]}`)
		case "mischief":
			fmt.Fprintf(answer, `{"publish": [{"type": "paid", "data": 2}], "send": [{"type": "x", "topic": %q}]}`, w.topic("state"))
		}
	}).start()
	billing := newFunction(w.T, func(answer http.ResponseWriter, _ call) {
		for name, value := range map[string]string{"specversion": "1.0", "id": "receipt", "source": "/billing", "type": "charged"} {
			answer.Header().Set("ce-"+name, value)
		}
		fmt.Fprint(answer, "thanks")
	}).start()
	w.add("shop", shop.url()+", output: {routes: {billing.*: @billing}, eventTopic: @events.$type}", "deadLetter: {topic: @shop.dead}")
	w.add("billing", billing.url()+", output: {}")
	w.createTopic("events.paid", 1)
	var listeners []*function
	for _, name := range []string{"mail", "audit"} {
		listeners = append(listeners, newFunction(w.T, nil).start())
		w.add(name, listeners[len(listeners)-1].url()+", subscribe: [paid], output: {eventTopic: @events.$type}")
	}
	return func(t *testing.T) {
		w.produce(t, "shop", "A-1", "mischief", "0")
		w.produce(t, "shop", "A-1", "order", "1", "tenant", "acme", "traceparent", traceParent)
		require.Contains(t, kafkatest.Headers(w.read(t, "shop.dead", 1)[0])["sluice-error"], "belongs to Kafka or to sluice")

		charge := billing.await(t, 1)[0]
		require.Equal(t, `{"cents": 9007199254740993}`, string(charge.Data))
		require.Equal(t, []string{"1", "1", w.topic("shop")}, []string{charge.CorrelationID, charge.CausationID, charge.ReplyTo})
		require.Equal(t, "reply", charge.header.Get("Prefer"))
		require.Equal(t, traceParent, charge.header.Get("traceparent"))
		reply := shop.await(t, 3)[2]
		require.Equal(t, []string{"receipt", charge.ID, `"thanks"`}, []string{reply.ID, reply.InReplyTo, string(reply.Data)})
		for _, listener := range listeners {
			paid := listener.await(t, 1)[0]
			require.Equal(t, []string{"1", "1", "acme", traceParent}, []string{string(paid.Data), paid.CorrelationID, paid.Tenant, paid.TraceParent})
		}
		require.Equal(t, "A-1", string(w.read(t, "events.paid", 1)[0].Key))
	}
}

func timers(w *world) func(*testing.T) {
	f := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		switch c.Type {
		case "set":
			fmt.Fprintf(answer, `{"timers": [{"type": "ring", "after": "300ms", "data": %s}], "send": [{"type": "later", "after": "600ms"}]}`, c.Data)
		case "set for long":
			fmt.Fprint(answer, `{"timers": [{"type": "ring", "after": "1h"}]}`)
		case "poison":
			fmt.Fprint(answer, `{"timers": [{"type": "fail", "after": "0s"}]}`)
		case "ring":
			fmt.Fprintf(answer, `{"send": [{"type": "rang", "data": %s}]}`, c.Data)
		case "fail":
			answer.WriteHeader(http.StatusBadRequest)
		}
	}).start()
	w.add("timers", f.url()+", output: {topic: @timers.out}", "deadLetter: {topic: @timers.dead}")
	return func(t *testing.T) {
		w.produce(t, "timers", "a", "set for long", "0")
		w.produce(t, "timers", "a", "set", "1")
		w.produce(t, "timers", "b", "poison", "2")
		var types []string
		for _, r := range w.read(t, "timers.out", 2) {
			sent := eventOf(t, r)
			if types = append(types, sent.Type); sent.Type == "later" {
				require.GreaterOrEqual(t, r.Timestamp.Sub(f.got("1")[0].at), 599*time.Millisecond)
			}
		}
		require.ElementsMatch(t, []string{"rang", "later"}, types)
		rings := slices.DeleteFunc(f.got(), func(c call) bool { return c.Timer != "ring" })
		require.Len(t, rings, 1)
		require.False(t, rings[0].at.Before(rings[0].Time))
		require.Equal(t, "fail", eventOf(t, w.read(t, "timers.dead", 1)[0]).Type)
	}
}

func redelivery(w *world) func(*testing.T) {
	f := newFunction(w.T, func(answer http.ResponseWriter, c call) {
		if c.ID == "1" || c.ID == "2" && c.header.Get("Sluice-Attempt") != "3" {
			answer.WriteHeader(http.StatusInternalServerError)
		}
	}).start()
	w.add("redelivery", f.url()+", attempts: 2, backoff: 0s, redeliver: [200ms, 200ms]", "deadLetter: {topic: @redelivery.dead}")
	hopeless := newFunction(w.T, f.answer).start()
	w.add("hopeless", hopeless.url()+", attempts: 1, redeliver: [1ms]")
	return func(t *testing.T) {
		w.produce(t, "hopeless", "k", "t", "1")
		w.await(t, "hopeless", func(p replica.Partition) bool { return p.State == "stopped" })
		output, err := w.command("skip", w.topic("hopeless"))
		require.NoError(t, err, output)
		w.produce(t, "hopeless", "k", "t", "3")
		w.await(t, "hopeless", func(p replica.Partition) bool {
			return p.State == "running" && p.Offsets[w.topic("hopeless")+"-0"] == 2
		})

		w.produce(t, "redelivery", "k", "t", "2")
		w.produce(t, "redelivery", "k", "t", "1", "tenant", "acme")
		letter := w.read(t, "redelivery.dead", 1)[0]
		require.Equal(t, []string{"1", "k", "acme", "1", "6"},
			[]string{string(letter.Value), string(letter.Key), kafkatest.Headers(letter)["tenant"], kafkatest.Headers(letter)["sluice-offset"], kafkatest.Headers(letter)["sluice-attempts"]})
		require.Len(t, f.got("1"), 6)
		require.Len(t, f.got("2"), 3)
	}
}
