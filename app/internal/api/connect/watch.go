package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

const (
	watchPeriod = time.Second
	// depthEvery is how many periods pass between the source connector's lines about its queue.
	depthEvery = 30
)

// watcher notes the topics that a connector uses, and writes the log lines that alerts on the
// RabbitMQ connector look for.
type watcher struct {
	server *Server
	name   string
	*supervisor.Pipeline
	states map[string]pipeline.Condition // by stream

	mu     sync.Mutex
	topics map[string]bool  // used since they were last noted
	depths map[string]int64 // by lane, the records that are taken and not committed
}

func (s *Server) watch(p *supervisor.Pipeline) (stop func()) {
	name, isConnector := strings.CutPrefix(p.Origin, origin+"/")
	if !isConnector || p.Dormant() {
		return func() {}
	}
	w := &watcher{server: s, name: name, Pipeline: p, states: map[string]pipeline.Condition{}, topics: map[string]bool{}, depths: map[string]int64{}}
	p.Stages[0].Observe(w)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *watcher) isSource() bool { return w.Settings.Source.RabbitMQ != nil }

func (w *watcher) Took(lane string, records []record.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isSource() {
		w.depths[lane] += int64(len(records))
		return
	}
	var last *record.Origin
	for i := range records {
		r := records[i].AsRead()
		if r.Origin != last {
			last, w.topics[r.Origin.Name] = r.Origin, true
		}
	}
}

func (w *watcher) Committed(lane string, commit *pipeline.Commit) {
	if !w.isSource() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.depths[lane] = commit.Behind
	for _, topic := range commit.Topics {
		w.topics[topic] = true
	}
}

func (w *watcher) run(ctx context.Context) {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		w.mu.Lock()
		topics := slices.Collect(maps.Keys(w.topics))
		w.mu.Unlock()
		// After a failure they stay for the next tick.
		if len(topics) > 0 && w.server.noteTopics(ctx, w.name, topics) == nil {
			w.mu.Lock()
			for _, topic := range topics {
				delete(w.topics, topic)
			}
			w.mu.Unlock()
		}
		if w.isSource() {
			w.logConsumers()
		}
		if w.isSource() && tick%depthEvery == 0 {
			w.logDepth()
		}
	}
}

func (w *watcher) logConsumers() {
	for _, lane := range w.Status().Lanes {
		consumer, before := fmt.Sprintf("Consumer for '%s' ", lane.Name), w.states[lane.Name]
		switch {
		case lane.State == before || lane.State == pipeline.Starting:
			continue
		case lane.State == pipeline.Retrying:
			w.Env.Log.Warn(consumer+"is recovering", "error", lane.Error)
		case lane.State == pipeline.Stopped:
			w.Env.Log.Error(consumer+"closed unexpectedly", "error", lane.Error)
		case !before.Healthy():
			w.Env.Log.Info(consumer + "recovered successfully")
		}
		w.states[lane.Name] = lane.State
	}
}

func (w *watcher) logDepth() {
	var depth int64
	w.mu.Lock()
	for _, records := range w.depths {
		depth += records
	}
	w.mu.Unlock()
	w.Env.Log.Info(fmt.Sprintf("Internal message queue depth: %d / %s", depth, connect.BufferSize(w.server.connectors.Items()[w.name].Entry.Config)))
}
