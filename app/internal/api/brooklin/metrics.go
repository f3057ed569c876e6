package brooklin

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("brooklin_"+name, help, []string{"connector", "datastream"}, nil)
}

var (
	eventsTotal    = describe("events_processed_total", "Records that this replica has committed.")
	bytesTotal     = describe("events_byte_processed_total", "Bytes in the values of those records.")
	errorsTotal    = describe("errors_total", "Failures that made a partition retry or stop.")
	sinceLastEvent = describe("time_since_last_event_received_seconds", "Time since this replica last committed a record, or started the datastream.")
	numPartitions  = describe("num_partitions", "Partitions that this replica owns.")
	numTopics      = describe("num_topics", "Topics of which this replica owns a partition.")
	numStuck       = describe("stuck_partitions", "Owned partitions that wait out an outage, or for a person.")
	numPaused      = describe("num_config_paused_partitions", "Owned partitions that were paused on request.")
	numAutoPaused  = describe("num_auto_paused_partitions_on_error", "Owned partitions that pausePartitionOnError holds.")
)

// activity knows when a pipeline last committed a record.
type activity struct{ millis atomic.Int64 }

func (*activity) Took(string, []record.Record) {}

func (a *activity) Committed(_ string, commit *pipeline.Commit) {
	if commit.Records > 0 {
		a.millis.Store(time.Now().UnixMilli())
	}
}

func (s *Server) watchActivity(p *supervisor.Pipeline) (stop func()) {
	if _, isDatastream := p.Env.Runtime.(withSource); isDatastream {
		a := new(activity)
		a.millis.Store(time.Now().UnixMilli())
		p.Stages[0].Observe(a)
		s.activity.Store(p, a)
	}
	return func() { s.activity.Delete(p) }
}

// Describe sends nothing, because the series come and go with the datastreams.
func (*Server) Describe(chan<- *prometheus.Desc) {}

// Collect reads only this process's memory. A group reports under its oldest datastream.
func (s *Server) Collect(to chan<- prometheus.Metric) {
	for _, it := range s.known() {
		last, running := s.activity.Load(it.Pipeline)
		d := it.Entry.Lead()
		connector, err := s.Settings.Connector(d.Connector)
		if !running || err != nil {
			continue
		}
		counters, partitions := count(it.Pipeline.Status().Lanes)
		for desc, value := range counters {
			to <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), d.Connector, d.Name)
		}
		gauges := map[*prometheus.Desc]float64{
			sinceLastEvent: time.Since(time.UnixMilli(last.(*activity).millis.Load())).Seconds(),
			numStuck:       partitions[pipeline.Retrying] + partitions[pipeline.Stopped], numPaused: partitions[pipeline.Paused],
			numPartitions: 0, numTopics: 0, numAutoPaused: 0,
		}
		for _, n := range partitions {
			gauges[numPartitions], gauges[numTopics] = gauges[numPartitions]+n, 1
		}
		if connector.PausesOnError {
			gauges[numAutoPaused] = partitions[pipeline.Stopped]
		}
		for desc, value := range gauges {
			to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, d.Connector, d.Name)
		}
	}
}

// count sums the lanes' counters, and counts the owned partitions by their state.
func count(lanes []pipeline.LaneStatus) (map[*prometheus.Desc]int64, map[pipeline.Condition]float64) {
	counters, partitions := map[*prometheus.Desc]int64{eventsTotal: 0, bytesTotal: 0, errorsTotal: 0}, map[pipeline.Condition]float64{}
	for _, lane := range lanes {
		counters[eventsTotal] += lane.Records
		counters[bytesTotal] += lane.Bytes
		counters[errorsTotal] += lane.Errors
		for name := range lane.Offsets {
			standing, held := lane.Held[name]
			if !held {
				standing = lane.Rest
			}
			if lane.Owned {
				partitions[standing.State]++
			}
		}
	}
	return counters, partitions
}
