package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/replica"
)

func init() { addJob("sagas", compareSagas) }

const (
	sagaSteps = 100_000
	// sagaLength is how many steps each saga takes.
	sagaLength = 10
	openSagas  = 1_000_000
	// One saga in sagaProbeShare has a timer that fires every sagaProbePeriod. The others' is a day away.
	sagaProbeShare  = 1000
	sagaProbePeriod = 3 * time.Second

	sagaPipeline = `---
apiVersion: sluice/v1
kind: Pipeline
metadata: {name: %[1]s}
spec:
  source: {kafka: {component: kafka, topics: [%[2]s]}}
  sink: {function: {url: %[3]q, batch: %[4]d, output: {topic: %[1]s}, saga: {topic: %[1]s.saga, startedBy: [order], correlate: {order: key}}}}
  state: {component: offsets}
`
)

func compareSagas(ctx context.Context, a *arena, o options) ([]row, error) {
	steps, err := compareSagaSteps(ctx, a, o)
	if err != nil {
		return nil, err
	}
	open, err := measureOpenSagas(ctx, a, o)
	return append([]row{steps}, open...), err
}

// startSagas writes to a topic of its own, whose name the pipeline has too.
func (a *arena) startSagas(ctx context.Context, source, out *topic, url string, batch int) (job, error) {
	resources := replica.Components(replica.Embedded, source.brokers, out.name+".state", a.dir) + fmt.Sprintf(sagaPipeline, out.name, source.name, url, batch)
	j, err := a.startFunctionReplica(ctx, resources, replica.Options{Mode: replica.Embedded})
	stop := j.stop
	j.stop = func(ctx context.Context) error {
		stopped := stop(ctx)
		_, err := kadm.NewClient(out.client).DeleteTopics(ctx, out.name+".saga", out.name+".state", out.name+".state.guard")
		return errors.Join(stopped, err, out.remove(ctx))
	}
	return j, err
}

func compareSagaSteps(ctx context.Context, a *arena, o options) (_ row, err error) {
	sagas := max(o.scaled(sagaSteps)/sagaLength, 10)
	steps := sagas * sagaLength
	source, err := a.fillForFunction(ctx, steps, sagas, partitions)
	if err != nil {
		return row{}, err
	}
	defer func() { err = errors.Join(err, source.remove(ctx)) }()
	o.contenders = []string{"plain", "saga"}
	runs, err := alternate(o, func(name string) (callRate, error) {
		c := newCallee(steps, sagas, 0)
		if name == "plain" {
			return measureCalls(ctx, c, func(c *callee) (job, error) { return a.startCalling(ctx, source, c, functionParallelism) })
		}
		out, err := createTopic(ctx, source.brokers, a.newName())
		if err != nil {
			return 0, err
		}
		c.answer = func(w http.ResponseWriter, n int, body []byte) error {
			state := `"state":null}`
			if n >= sagas {
				state = fmt.Sprintf(`"state":{"last":%d}}`, n-sagas)
			}
			if !bytes.HasSuffix(body, []byte(state)) {
				return fmt.Errorf("step %d came without the state of the one before: %s", n, body)
			}
			_, err := fmt.Fprintf(w, `{"state":{"last":%[1]d},"send":[{"type":"step","data":%[1]d}]}`, n)
			return err
		}
		c.verify = func() error { return checkSagaSends(ctx, out, steps) }
		return measureCalls(ctx, c, func(c *callee) (job, error) { return a.startSagas(ctx, source, out, c.URL, 1) })
	})
	if err != nil {
		return row{}, err
	}
	ours, plain := medianCalls(runs["saga"]), medianCalls(runs["plain"])
	return row{"Saga steps, each with a state change and a send", "The plain function", ours.String(), plain.String(),
		fmt.Sprintf("%.0f%%", 100*ours/plain), "50%", ours >= plain/2, 0, 0}, nil
}

func checkSagaSends(ctx context.Context, out *topic, steps int) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(out.brokers), kgo.ConsumeTopics(out.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for seen := map[int]bool{}; len(seen) < steps; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d sends: %w", len(seen), steps, err)
		}
		for r := range fetches.RecordsAll() {
			var sent struct{ Data int }
			if err := json.Unmarshal(r.Value, &sent); err != nil || seen[sent.Data] {
				return fmt.Errorf("not a step's one send: %s", r.Value)
			}
			seen[sent.Data] = true
		}
	}
	return nil
}

// sagaKeeper opens sagas, and notes when the timers of its probes were due and came.
type sagaKeeper struct {
	mu     sync.Mutex
	opened map[string]bool
	// since is when the observation began, and fired has the probes that have come since.
	since  time.Time
	fired  map[string]bool
	latest time.Duration
	err    error
}

var sagaState = `{"note":"` + strings.Repeat("x", bodyBytes-len(`{"note":""}`)) + `"}`

func (k *sagaKeeper) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var calls []struct {
		Saga  string
		State json.RawMessage
		Event struct {
			Timer string
			Time  time.Time
		}
	}
	now := time.Now()
	if json.NewDecoder(r.Body).Decode(&calls) != nil {
		return // The caller was killed.
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	answers := make([]string, len(calls))
	for i, call := range calls {
		after := 24 * time.Hour
		if n, _ := strconv.Atoi(strings.TrimPrefix(call.Saga, "order-")); n%sagaProbeShare == 0 {
			after = sagaProbePeriod
		}
		answers[i] = fmt.Sprintf(`{"state":%s,"timers":[{"type":"timeout","after":%q}]}`, sagaState, after)
		switch {
		case call.Event.Timer == "":
			k.opened[call.Saga] = true
		case string(call.State) != sagaState:
			k.err = fmt.Errorf("saga %s has lost its state: %s", call.Saga, call.State)
		case now.After(k.since):
			if k.fired[call.Saga] = true; call.Event.Time.After(k.since) {
				k.latest = max(k.latest, now.Sub(call.Event.Time))
			}
		}
	}
	fmt.Fprintf(w, "[%s]", strings.Join(answers, ","))
}

// observe waits until all sagas are open and each probe has fired again. It gives the worst delay of a timer that came due meanwhile.
func (k *sagaKeeper) observe(ctx context.Context, sagas int, least time.Duration) (latest time.Duration, err error) {
	began := time.Now()
	k.mu.Lock()
	k.since, k.fired, k.latest = began, map[string]bool{}, 0
	k.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for done := false; !done && err == nil; {
		err = pause(ctx, 50*time.Millisecond)
		k.mu.Lock()
		done = len(k.opened) == sagas && len(k.fired) == (sagas+sagaProbeShare-1)/sagaProbeShare && time.Since(began) > least
		latest, err = k.latest, errors.Join(err, k.err)
		k.mu.Unlock()
	}
	return latest, err
}

// measureOpenSagas runs once, since it compares nothing.
func measureOpenSagas(ctx context.Context, a *arena, o options) (_ []row, err error) {
	sagas := o.scaled(openSagas)
	source, err := a.fillForFunction(ctx, sagas, sagas, partitions)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, source.remove(ctx)) }()
	out, err := createTopic(ctx, source.brokers, a.newName())
	if err != nil {
		return nil, err
	}
	keeper := &sagaKeeper{opened: map[string]bool{}, fired: map[string]bool{}}
	function := httptest.NewServer(keeper)
	defer function.Close()
	j, err := a.startSagas(ctx, source, out, function.URL, 500)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.stop(ctx)) }()
	_, opening := keeper.observe(ctx, sagas, 0)
	before, holding := keeper.observe(ctx, sagas, 2*sagaProbePeriod)
	firstPeak, firstErr := j.peakMemory()
	if err := errors.Join(opening, holding, firstErr); err != nil {
		return nil, j.explain(err)
	}

	killed := time.Now()
	j.processes[0].Kill()
	restarting := j.processes[0].Restart()
	_, resuming := keeper.observe(ctx, sagas, 0)
	takeover := time.Since(killed)
	after, holding := keeper.observe(ctx, sagas, 2*sagaProbePeriod)
	secondPeak, secondErr := j.peakMemory()
	if err := errors.Join(restarting, resuming, holding, secondErr); err != nil {
		return nil, j.explain(err)
	}
	name, peak, latest := fmt.Sprintf("%d open sagas of 200 B, each with a timer", sagas), max(firstPeak, secondPeak), max(before, after)
	figure := func(what, ours, goal string, met bool) row {
		return row{name + ": " + what, "-", ours, "-", ours, goal, met, 0, 0}
	}
	return []row{
		figure("peak memory", fmt.Sprintf("%d MB", peak/1e6), "under 1 GB", peak < 1e9),
		figure("takeover after a kill", takeover.Round(100*time.Millisecond).String(), "30 s", takeover <= 30*time.Second),
		figure("latest timer", latest.Round(time.Millisecond).String(), "1 s", latest <= time.Second),
	}, nil
}
