package saga

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

// sort gives the id under which a record is written.
func sort(t *testing.T, place, body string) (id string, _ error) {
	settings, effects := &config.Saga{Correlate: map[string]string{"order.*": place}, Lanes: 8}, pipeline.NewEffects(1<<20)
	sorter := NewSorter(settings, cloudevent.NewEncoder(cloudevent.Options{}), new(pipeline.Topics).Add(commit.Topic{}))
	_, err := sorter.Write(t.Context(), []record.Record{{
		Origin: &record.Origin{URI: "/s", EventType: "order.placed"}, Key: []byte("the key"), Value: []byte(body),
		Headers: []record.Header{{Key: []byte("Order-ID"), Value: []byte("the header")}},
	}}, effects)
	require.NoError(t, commit.EachRecord(effects.Records, func(r *commit.Record) error {
		id = string(r.Key)
		return nil
	}))
	return id, err
}

func TestWhereIDsAreFound(t *testing.T) {
	const body = `{"a": {"list": ["x"], "b\u0021": "\u00e9"}, "n": 9007199254740993, "null": null, "empty": "", "line": "a\nb"}`
	for place, want := range map[string]string{
		"data.a.b!": "é", "data.n": "9007199254740993", "key": "the key", "header.order-id": "the header", "source": "/s",
		"data.a": "", "data.a.list.x": "", "data.null": "", "data.empty": "", "data.line": "", "data.n.x": "", "subject": "", "header.other": "",
	} {
		id, err := sort(t, place, body)
		require.Equal(t, want, id, place)
		if want == "" {
			require.ErrorAs(t, err, new(*pipeline.BadRecordError), place)
		}
	}
	_, err := sort(t, "data", strings.Repeat("x", maxIDBytes+1))
	require.ErrorContains(t, err, "up to 1024 bytes")
}

func FuzzSort(f *testing.F) {
	f.Add("data.a.b", `{"a": {"b": -1}}`)
	f.Add("data", `{"specversion":"1.0","id":"1","source":"/","type":"order.x","data":"id"}`)
	f.Fuzz(func(t *testing.T, place, body string) {
		id, err := sort(t, place, body)
		require.Equal(t, id == "", err != nil)
	})
}
