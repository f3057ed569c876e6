package functions

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/replica"
)

func TestAShutdownDuringABackOffGivesUpNothing(t *testing.T) {
	t.Parallel()
	var failed atomic.Bool
	f := newFunction(t, func(w http.ResponseWriter, c call) {
		if c.ID == "2" && !failed.Swap(true) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}).start()
	w := newWorld(t, replica.Embedded)
	w.add("in", f.url()+", attempts: 2, backoff: 1h", "deadLetter: {topic: @errors}")
	w.start()
	for _, id := range []string{"1", "2", "3"} {
		w.produce(t, "in", "same", "t", id)
	}
	w.produce(t, "in", "other", "t", "4")
	f.await(t, 3)
	w.Terminate(w.Replica)
	require.ElementsMatch(t, []string{"1", "2", "4"}, f.ids())

	w.start()
	w.awaitOffset(t, "in", 4)
	require.Equal(t, []string{"2", "3"}, f.ids()[3:])
}
