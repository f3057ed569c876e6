// Package telemetry reports on running pipelines, as Prometheus metrics and OpenTelemetry traces.
package telemetry

import (
	"context"
	"runtime"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

var (
	recordsTotal    = describe("records_total", "Records committed.", "pipeline", "partition")
	bytesTotal      = describe("record_bytes_total", "Bytes in the values of the committed records.", "pipeline", "partition")
	badRecordsTotal = describe("bad_records_total", "Bad records put aside, skipped or refused.", "pipeline", "partition")
	commitsTotal    = describe("commits_total", "Commits that have landed.", "pipeline", "partition")
	errorsTotal     = describe("errors_total", "Failures that made a partition retry or stop.", "pipeline", "partition")
	lag             = describe("lag_records", "Offsets between the committed position and the end. Only the owner reports it.", "pipeline", "partition")
	oldestWaiting   = describe("oldest_waiting_age_seconds", "Age of the oldest record that is not committed. Only the owner reports it.", "pipeline", "partition")
	partitionState  = describe("partition_state", "1 for the state that the partition has in this replica, else 0.", "pipeline", "partition", "state")
	pipelineState   = describe("pipeline_state", "1 for the state that the pipeline has in this replica, else 0.", "pipeline", "state")
	configProblems  = describe("config_problems", "Origins, such as the files, whose latest definitions are not running.")
	buildInfo       = describe("build_info", "Always 1.", "version", "goversion", "mode")

	states = []pipeline.Condition{pipeline.Running, pipeline.Standby, pipeline.Paused, pipeline.Starting, pipeline.Retrying, pipeline.Stopped}
)

// Metrics is a prometheus.Collector. It reads status at each scrape, so a record costs it nothing.
type Metrics struct {
	pipelines     *supervisor.Supervisor
	status        func(context.Context) operate.Status
	version, mode string
	commitTimes   sync.Map // a *commitTimer by *supervisor.Pipeline
}

// NewMetrics reports on the pipelines that start from now on. status must bound its own wait.
func NewMetrics(pipelines *supervisor.Supervisor, status func(context.Context) operate.Status, version, mode string) *Metrics {
	m := &Metrics{pipelines: pipelines, status: status, version: version, mode: mode}
	pipelines.Watch(func(p *supervisor.Pipeline) func() {
		timer := newCommitTimer(p.Settings.Name)
		m.commitTimes.Store(p, timer)
		for _, stage := range p.Stages {
			stage.Observe(timer)
		}
		return func() { m.commitTimes.Delete(p) }
	})
	return m
}

type commitTimer struct{ prometheus.Histogram }

func newCommitTimer(pipelineName string) *commitTimer {
	return &commitTimer{prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "sluice_commit_duration_seconds", Help: "How long commits took to land.", ConstLabels: prometheus.Labels{"pipeline": pipelineName},
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})}
}

func (*commitTimer) Took(string, []record.Record) {}

func (t *commitTimer) Committed(_ string, commit *pipeline.Commit) { t.Observe(commit.Took.Seconds()) }

// Describe sends nothing, because the series come and go with the pipelines.
func (*Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(to chan<- prometheus.Metric) {
	out := samples(to)
	out.gauge(buildInfo, 1, m.version, runtime.Version(), m.mode)
	out.gauge(configProblems, float64(len(m.pipelines.Problems())))
	partitions := map[string][]operate.Partition{}
	for _, p := range m.status(context.Background()).Pipelines {
		partitions[p.Name] = p.Partitions
	}
	for _, p := range m.pipelines.Pipelines() {
		out.pipeline(p.Status(), partitions[p.Settings.Name])
		if timer, ok := m.commitTimes.Load(p); ok {
			to <- timer.(*commitTimer)
		}
	}
}

type samples chan<- prometheus.Metric

func (s samples) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	for i := range labels {
		labels[i] = strings.ToValidUTF8(labels[i], "\ufffd")
	}
	s <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
}

func (s samples) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.add(desc, prometheus.GaugeValue, value, labels...)
}

func (s samples) state(desc *prometheus.Desc, current pipeline.Condition, labels ...string) {
	for _, state := range states {
		value := 0.0
		if state == current {
			value = 1
		}
		s.gauge(desc, value, append(labels, string(state))...)
	}
}

func (s samples) pipeline(local supervisor.Status, partitions []operate.Partition) {
	s.state(pipelineState, local.State, local.Name)
	byLane := map[string][]operate.Partition{}
	for _, p := range partitions {
		byLane[p.Lane] = append(byLane[p.Lane], p)
	}
	for _, lane := range local.Lanes {
		for desc, count := range map[*prometheus.Desc]int64{
			recordsTotal: lane.Records, bytesTotal: lane.Bytes, badRecordsTotal: lane.BadRecords, commitsTotal: lane.Commits, errorsTotal: lane.Errors,
		} {
			s.add(desc, prometheus.CounterValue, float64(count), local.Name, lane.Name)
		}
		// A lane may fail before its partitions are known.
		if len(byLane[lane.Name]) == 0 && !lane.State.Healthy() {
			s.state(partitionState, lane.State, local.Name, lane.Name)
		}
		for _, p := range byLane[lane.Name] {
			s.partition(local.Name, &lane, &p)
		}
	}
}

func (s samples) partition(pipelineName string, lane *pipeline.LaneStatus, p *operate.Partition) {
	standing, held := lane.Held[p.Name]
	if !held {
		standing = lane.Rest
	}
	s.state(partitionState, standing.State, pipelineName, p.Name)
	// A lane that a rival has fenced still counts as owned.
	if !lane.Owned || lane.State == pipeline.Standby || p.Lag == nil {
		return
	}
	s.gauge(lag, float64(*p.Lag), pipelineName, p.Name)
	if p.OldestWaitingSeconds != nil {
		s.gauge(oldestWaiting, *p.OldestWaitingSeconds, pipelineName, p.Name)
	} else if *p.Lag == 0 {
		s.gauge(oldestWaiting, 0, pipelineName, p.Name)
	}
}
