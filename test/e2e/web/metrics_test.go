package web

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

// scrape is the text of /metrics.
type scrape string

func (s *site) metrics(t require.TestingT) scrape {
	status, text := harness.Call(s.Ctx, http.MethodGet, s.URL+"/metrics", "")
	require.Equal(t, http.StatusOK, status, text)
	return scrape(text)
}

// sum adds up the series of a metric that have all the labels.
func (s scrape) sum(name string, labels ...string) (total float64) {
	for line := range strings.SplitSeq(string(s), "\n") {
		if strings.HasPrefix(line, name+"{") && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, _ := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			total += value
		}
	}
	return total
}

// poison is too large for a topic.
var poison = strings.Repeat("x", 1100<<10)

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	resources := s.streamPipeline("orders")
	for _, body := range []string{"12", "345", poison, "6"} {
		s.publish("orders", body, nil)
	}
	s.start(replica.Options{Mode: replica.Embedded}, resources)

	var m scrape
	partition := `partition="` + s.topic("orders") + `",pipeline="orders"`
	harness.Eventually(t, func(t *assert.CollectT) {
		m = s.metrics(t)
		require.EqualValues(t, 1, m.sum("sluice_partition_state", partition, `state="stopped"`))
		require.EqualValues(t, 2, m.sum("sluice_lag_records", partition))
		require.Positive(t, m.sum("sluice_oldest_waiting_age_seconds", partition))
	})
	assert.EqualValues(t, 1, m.sum("sluice_partition_state"))
	assert.EqualValues(t, 1, m.sum("sluice_pipeline_state", `state="stopped"`))
	assert.EqualValues(t, 2, m.sum("sluice_records_total", partition))
	assert.EqualValues(t, 5, m.sum("sluice_record_bytes_total", partition))
	assert.Positive(t, m.sum("sluice_errors_total", partition))
	assert.Positive(t, m.sum("sluice_commit_duration_seconds_sum"))
	assert.Equal(t, m.sum("sluice_commits_total"), m.sum("sluice_commit_duration_seconds_count", `pipeline="orders"`))

	problems, err := promlint.New(strings.NewReader(string(m))).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
	for _, folder := range []string{"deploy/grafana", "deploy/helm"} {
		names := metricsNamedIn(t, folder)
		require.NotEmpty(t, names, folder)
		for _, name := range names {
			assert.Regexp(t, `(?m)^`+name+`[{ ]`, m, "%s uses a metric that is not served", folder)
		}
	}
}

var metricName = regexp.MustCompile(`\b(sluice|process)_[a-z_]+\b`)

func metricsNamedIn(t *testing.T, folder string) (names []string) {
	root, err := stack.Root()
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".json", ".yaml", ".tpl"}, filepath.Ext(path)) {
			return err
		}
		text, err := os.ReadFile(path)
		names = append(names, metricName.FindAllString(string(text), -1)...)
		return err
	}))
	return names
}
