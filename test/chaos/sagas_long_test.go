//go:build long

package chaos

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

var (
	sagaCount  = flag.Int("sagas", 100_000, "how many sagas run through the faults")
	sagaRounds = flag.Int("saga-rounds", 4, "how often each fault meets the sagas")
)

const sagaPipelines = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: @}
spec:
  source: {kafka: {component: kafka, topics: [@.orders], lanes: 4}}
  sink:
    function:
      url: %[1]s/saga
      event: {type: open}
      output: {routes: {ping: @.pings}, eventTopic: @.ledger}
      saga: {topic: @.sorted, lanes: 4, startedBy: [open], correlate: {"*": key}}
  deadLetter: {topic: @.ledger}
  state: {component: offsets}
---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: @.echo}
spec:
  source: {kafka: {component: kafka, topics: [@.pings], lanes: 4}}
  sink: {function: {url: %[1]s/echo, output: {component: kafka}}}
  deadLetter: {topic: @.ledger}
  state: {component: offsets}
`

// sagaLedger are the types that each saga must publish once. A repeat of any step publishes another,
// or else comes after the end and lands in the ledger as a dead letter.
var sagaLedger = map[string]bool{"opened": true, "deferred": true, "finished": true}

// serveSaga opens with a request, a timer and a deferred message, and ends when it has had the reply and the timer.
func serveSaga(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Event struct{ Type string }
		State map[string]bool
	}
	if json.NewDecoder(r.Body).Decode(&call) != nil {
		return // The caller was killed.
	}
	switch step := call.Event.Type; {
	case r.URL.Path == "/echo":
		fmt.Fprint(w, `{"reply": {"type": "pong"}}`)
	case call.State == nil:
		fmt.Fprint(w, `{"state": {}, "send": [{"type": "ping"}], "publish": [{"type": "opened"}, {"type": "deferred", "after": "1s"}],
			"timers": [{"type": "timer", "after": "2s"}]}`)
	case step == "open" || call.State[step]:
		fmt.Fprintf(w, `{"publish": [{"type": "second %s"}]}`, step)
	case len(call.State) == 0:
		fmt.Fprintf(w, `{"state": {%q: true}}`, step)
	default:
		fmt.Fprint(w, `{"complete": true, "publish": [{"type": "finished"}]}`)
	}
}

func TestSagasFinishOnceThroughKillsAndTwoOwners(t *testing.T) {
	occupy(t)
	w, random := harness.New(t), rand.New(rand.NewPCG(*seed, 0))
	name, client := w.Name, w.Kafka.Client(kgo.DefaultProduceTopic(w.Name+".orders"))
	for _, topic := range []string{".orders", ".pings", ".ledger"} {
		w.Kafka.Create(name+topic, 4)
	}
	function := httptest.NewServer(http.HandlerFunc(serveSaga))
	t.Cleanup(function.Close)
	var replicas []*replica.Replica
	for _, mode := range []replica.Mode{replica.Embedded, replica.Sidecar} {
		w.Configure(mode, fmt.Sprintf(strings.ReplaceAll(sagaPipelines, "@", name), function.URL))
		replicas = append(replicas, w.Run(mode))
	}

	var entries atomic.Int64
	following, stopFollowing := context.WithCancel(t.Context())
	var follower sync.WaitGroup
	defer func() { stopFollowing(); follower.Wait() }()
	follower.Go(func() {
		client.AddConsumeTopics(name + ".ledger")
		for seen := map[[2]string]bool{}; following.Err() == nil && !t.Failed(); {
			for r := range client.PollFetches(following).RecordsAll() {
				var event struct{ Type string }
				_ = json.Unmarshal(r.Value, &event) // Without a type it fails below.
				entry := [2]string{string(r.Key), event.Type}
				if !assert.True(t, sagaLedger[event.Type] && !seen[entry], "unexpected or doubled: %s %s %s", r.Key, r.Value, r.Headers) {
					return
				}
				seen[entry] = true
				entries.Add(1)
			}
		}
	})
	sent := 0
	open := func(count int) {
		var records []*kgo.Record
		for end := sent + count; sent < end; sent++ {
			records = append(records, &kgo.Record{Key: fmt.Append(nil, "saga-", sent), Value: []byte("{}")})
		}
		require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	}
	await := func(wanted int) {
		require.Eventually(t, func() bool { return t.Failed() || entries.Load() >= int64(wanted) }, patience, 10*time.Millisecond)
		require.False(t, t.Failed())
	}
	finish := func() { await(sent * len(sagaLedger)) }

	deck := []func(victim *stack.Process){
		func(victim *stack.Process) { victim.Kill(); require.NoError(t, victim.Restart()) },
		func(victim *stack.Process) {
			_, err := victim.Terminate(t.Context())
			require.NoError(t, err)
			require.NoError(t, victim.Restart())
		},
		// The other takes its lanes over and finishes the sagas, and it wakes as their second owner.
		func(victim *stack.Process) { victim.Freeze(); defer victim.Thaw(); finish() },
	}
	faults := *sagaRounds * len(deck)
	share := *sagaCount / (faults + 1)
	for fault := range faults {
		before := int(entries.Load())
		open(share)
		await(before + 1 + random.IntN(2*share))
		deck[fault%len(deck)](replicas[random.IntN(len(replicas))].App)
	}
	// These take seconds, in which a late repeat of the others would show.
	finish()
	open(*sagaCount - sent)
	finish()
	require.EqualValues(t, *sagaCount*len(sagaLedger), entries.Load())

	_, left := harness.Call(t.Context(), http.MethodGet, replicas[0].URL+"/api/v1/sagas?pipeline="+name, "")
	require.JSONEq(t, `{"sagas": [], "more": false}`, left)
	t.Logf("seed %d: %d sagas through %d faults", *seed, sent, faults)
}
