package telemetry

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

func TestOnlyTheOwnerReportsLagAndEachPartitionHasItsState(t *testing.T) {
	lane := func(name string, owned bool, state pipeline.Condition) pipeline.LaneStatus {
		return pipeline.LaneStatus{Name: name, Owned: owned, Standing: pipeline.Standing{State: state}, Rest: pipeline.Standing{State: state}}
	}
	mine := lane("mine", true, pipeline.Running)
	mine.Held = map[string]pipeline.Standing{"t-1": {State: pipeline.Stopped}}
	local := supervisor.Status{Name: "p", Status: pipeline.Status{State: pipeline.Stopped, Lanes: []pipeline.LaneStatus{
		mine, lane("theirs", false, pipeline.Standby), lane("fenced", true, pipeline.Standby), lane("failing\xff", false, pipeline.Retrying),
	}}}
	collector := prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		samples(to).pipeline(local, []operate.Partition{
			{Name: "t-0", Lane: "mine", Lag: new(int64(0))},
			{Name: "t-1", Lane: "mine", Lag: new(int64(5)), OldestWaitingSeconds: new(2.5)},
			{Name: "t-2", Lane: "theirs", Lag: new(int64(7)), OldestWaitingSeconds: new(1.0)},
			{Name: "t-3", Lane: "fenced", Lag: new(int64(9))},
		})
	})
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	require.NoError(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "sluice_")
			for _, label := range metric.Label {
				name += " " + label.GetValue()
			}
			if value := metric.Gauge.GetValue(); metric.Gauge != nil && (value != 0 || !strings.Contains(name, "_state")) {
				got[name] = value
			}
		}
	}
	require.Equal(t, map[string]float64{
		"lag_records t-0 p": 0, "oldest_waiting_age_seconds t-0 p": 0, "lag_records t-1 p": 5, "oldest_waiting_age_seconds t-1 p": 2.5,
		"partition_state t-0 p running": 1, "partition_state t-1 p stopped": 1, "partition_state t-2 p standby": 1, "partition_state t-3 p standby": 1,
		"partition_state failing\ufffd p retrying": 1, "pipeline_state p stopped": 1,
	}, got)
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	require.Empty(t, problems)
}
