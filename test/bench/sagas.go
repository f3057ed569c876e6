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

	"sluice/test/replica"
)

func init() { addJob("sagas", onSite(compareSagas)) }

const (
	sagaSteps = 100_000
	// sagaLength is how many steps each saga takes.
	sagaLength = 10
	openSagas  = 1_000_000
	// sagaBatch is how many are opened by one call.
	sagaBatch = 500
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

func compareSagas(ctx context.Context, s *site, o options) ([]row, error) {
	steps, err := compareSagaSteps(ctx, s, o)
	if err != nil {
		return nil, err
	}
	open, err := measureOpenSagas(ctx, s, o)
	return append([]row{steps}, open...), err
}

func (s *site) newSagaSource(ctx context.Context, steps, sagas int) (*topic, error) {
	t, err := s.fillForFunction(ctx, steps, sagas, partitions)
	if err == nil {
		s.topics, s.undo = append(s.topics, t.name), append(s.undo, t.client.Close)
	}
	return t, err
}

// startSagas writes to the topic out, whose name the pipeline has too.
func (s *site) startSagas(ctx context.Context, source *topic, out, url string, batch int) (job, error) {
	j, err := s.install(ctx, replica.Embedded, s.newStateTopic(), fmt.Sprintf(sagaPipeline, out, source.name, url, batch))
	return j.job, err
}

func compareSagaSteps(ctx context.Context, s *site, o options) (row, error) {
	sagas := max(o.scaled(sagaSteps)/sagaLength, 10)
	steps := sagas * sagaLength
	source, err := s.newSagaSource(ctx, steps, sagas)
	if err != nil {
		return row{}, err
	}
	o.contenders = []string{"plain", "saga"}
	runs, err := alternate(o, func(name string) (throughput, error) {
		c := newCallee(steps, sagas, 0)
		if name == "plain" {
			return s.timeCalls(ctx, c, func(c *callee) (job, error) { return s.startCalling(ctx, source, c, functionParallelism) })
		}
		out, err := s.newTopic(ctx, partitions)
		if err != nil {
			return throughput{}, err
		}
		consumer, err := s.follow(ctx, out)
		if err != nil {
			return throughput{}, err
		}
		defer consumer.Close()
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
		c.verify = func() error { return consumer.awaitEach(ctx, 0, steps, stepNumber) }
		return s.timeCalls(ctx, c, func(c *callee) (job, error) { return s.startSagas(ctx, source, out.name, c.URL, 1) })
	})
	if err != nil {
		return row{}, err
	}
	return rateRow("Saga steps, each with a state change and a send", runs["saga"], "The plain function", runs["plain"], 0.5), nil
}

func stepNumber(event []byte) (int, error) {
	var sent struct{ Data int }
	err := json.Unmarshal(event, &sent)
	return sent.Data, err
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

func newSagaKeeper() *sagaKeeper {
	return &sagaKeeper{opened: map[string]bool{}, fired: map[string]bool{}}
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
	err = k.await(ctx, func() bool {
		latest = k.latest
		return len(k.opened) == sagas && len(k.fired) == (sagas+sagaProbeShare-1)/sagaProbeShare && time.Since(began) > least
	})
	return latest, err
}

// await asks isDone under the keeper's lock.
func (k *sagaKeeper) await(ctx context.Context, isDone func() bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for done := false; !done && err == nil; {
		err = pause(ctx, pollInterval)
		k.mu.Lock()
		done, err = isDone(), errors.Join(err, k.err)
		k.mu.Unlock()
	}
	return err
}

// measureOpenSagas runs once, since it compares nothing.
func measureOpenSagas(ctx context.Context, s *site, o options) ([]row, error) {
	sagas := o.scaled(openSagas)
	source, err := s.newSagaSource(ctx, sagas, sagas)
	if err != nil {
		return nil, err
	}
	keeper := newSagaKeeper()
	function := httptest.NewServer(keeper)
	defer function.Close()
	j, err := s.startSagas(ctx, source, s.newTopicName(".saga"), function.URL, sagaBatch)
	if err != nil {
		return nil, err
	}
	defer j.replica.Stop()
	_, opening := keeper.observe(ctx, sagas, 0)
	before, holding := keeper.observe(ctx, sagas, 2*sagaProbePeriod)
	first, firstErr := j.timingSince(time.Now())
	if err := errors.Join(opening, holding, firstErr); err != nil {
		return nil, j.explain(err)
	}

	killed := time.Now()
	j.processes[0].Kill()
	restarting := j.processes[0].Restart()
	_, resuming := keeper.observe(ctx, sagas, 0)
	takeover, takeoverErr := j.timingSince(killed)
	after, holding := keeper.observe(ctx, sagas, 2*sagaProbePeriod)
	secondPeak, secondErr := j.peakMemory()
	if err := errors.Join(restarting, resuming, takeoverErr, holding, secondErr); err != nil {
		return nil, j.explain(err)
	}
	name, peak, latest := fmt.Sprintf("%d open sagas of 200 B, each with a timer: ", sagas), max(first.peak, secondPeak), max(before, after)
	memory, delay := fmt.Sprintf("%d MB", peak/1e6), latest.Round(time.Millisecond).String()
	resumed := timeRow(name+"takeover after a kill", []timing{takeover})
	resumed.goal, resumed.met, resumed.micros = "30 s", takeover.took <= 30*time.Second, microsEach([]timing{takeover}, sagas)
	return []row{
		{job: name + "peak memory", ours: memory, result: memory, goal: "under 1 GB", met: peak < 1e9, micros: microsEach([]timing{first}, sagas), megabytes: peak / 1e6},
		resumed,
		{job: name + "latest timer", ours: delay, result: delay, goal: "1 s", met: latest <= time.Second},
	}, nil
}
