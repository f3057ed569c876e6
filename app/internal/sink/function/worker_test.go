package function

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/effect"
)

// dueSagas is a State of sagas whose timers are all due.
type dueSagas struct {
	count int
	state string
}

func (s dueSagas) Get(context.Context, string) ([]byte, error) {
	return fmt.Appendf(nil, `{"v":1,"due":1,"state":"%s","timers":[{"id":"1","name":"t"}]}`, s.state), nil
}

func (s dueSagas) Scan(ctx context.Context, prefix string, visit func(string, []byte) error) (err error) {
	value, _ := s.Get(ctx, "")
	for i := 0; i < s.count && prefix == effect.SagaPrefix && err == nil; i++ {
		err = visit(effect.SagaKey(fmt.Sprint(i)), value)
	}
	return err
}

func TestCallsWaitWhileStatesOrAnswersFillTheirMemory(t *testing.T) {
	const sagas, fit = 40, 32
	large := strings.Repeat("x", 512<<10)
	for name, c := range map[string]struct{ state, answer string }{
		"states":  {large, `{"complete": true}`},
		"answers": {"", `{"complete": true, "state": "` + large + `"}`},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = io.WriteString(w, c.answer)
			}))
			defer server.Close()
			output := &config.FunctionOutput{Format: "cloudevents"}
			f, err := New(t.Context(), &config.Function{
				AppID: "app", Order: "key", Parallelism: 1, Batch: 1, Attempts: 1, Timeout: time.Minute, Output: output,
			}, Options{
				Effects:    effect.Settings{Source: "/s", Sagas: true, Output: output},
				Invocation: func(string, string) (string, map[string]string, error) { return server.URL, nil, nil },
			})
			require.NoError(t, err)
			defer f.Close()
			started, err := f.NewWorker(t.Context(), &pipeline.Session{State: dueSagas{sagas, c.state}, Trouble: func(error) {}, Log: slog.Default()})
			require.NoError(t, err)
			defer started.Close()
			w := started.(*worker)

			// While a commit hangs, the loop collects nothing.
			for _, want := range []int64{fit, sagas, sagas} {
				_, err = w.Collect(pipeline.NewEffects(1<<30), nil)
				require.NoError(t, err)
				w.callers.running.Wait()
				require.Equal(t, want, calls.Load())
			}
			require.Zero(t, w.dueTasks)
			require.Zero(t, w.loadedBytes)
			require.Zero(t, w.callers.answerBytes)
		})
	}
}
