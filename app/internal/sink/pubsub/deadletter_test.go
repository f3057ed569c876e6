package pubsub

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/commit"
)

func TestADeadLetterIsCutToFitWhicheverPartIsLarge(t *testing.T) {
	const limit = 2000
	small, large := []byte("small"), bytes.Repeat([]byte("x"), 2*limit)
	for name, c := range map[string]struct {
		key, value, header []byte
		keepsKey, keepsTag bool
	}{
		"value":  {small, large, small, true, true},
		"header": {small, small, large, true, false},
		"key":    {large, small, small, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			origin := &record.Origin{Name: "orders", Partition: "orders-0"}
			sink := NewDeadLetter("p", &config.DeadLetter{Topic: "$source.errors"}, new(pipeline.Topics))
			to, err := sink.topicFor(t.Context(), origin)
			require.NoError(t, err)
			to.Limit = limit
			var effects pipeline.Effects
			n, err := sink.Write(t.Context(), []record.Record{{
				Origin: origin, Offset: 7, Key: c.key, Value: c.value, Fault: errors.New("the cause"),
				Headers: []record.Header{{Key: []byte("tag"), Value: c.header}},
			}}, &effects)
			require.NoError(t, err)
			require.Equal(t, 1, n)
			require.Equal(t, "orders.errors", effects.Topics[0].Name)

			var letter commit.Record
			require.NoError(t, commit.EachRecord(effects.Records, func(r *commit.Record) error { letter = *r; return nil }))
			headers := map[string]string{}
			for _, h := range letter.Headers {
				headers[string(h.Key)] = string(h.Value)
			}
			require.LessOrEqual(t, letter.Size(), limit)
			require.Equal(t, []string{"the cause", "7"}, []string{headers["sluice-error"], headers["sluice-offset"]})
			require.Contains(t, headers, "sluice-truncated")
			require.Equal(t, []bool{c.keepsKey, c.keepsTag}, []bool{letter.Key != nil, headers["tag"] != ""})
			require.True(t, len(letter.Value) > 0 && bytes.HasPrefix(c.value, letter.Value))
		})
	}
}
