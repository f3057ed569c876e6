package reload

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/supervisor"
	"sluice/test/replica"
)

// world is a watched folder and a supervisor that remembers each set that it was given.
type world struct {
	t   *testing.T
	dir string

	mu      sync.Mutex
	sets    []string // such as "a>x b>y", for names and topics
	digests map[string]string
	problem error
	log     strings.Builder
}

func (w *world) Apply(_ context.Context, _ string, definitions []supervisor.Definition) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var set []string
	for _, d := range definitions {
		set, w.digests[d.Settings.Name] = append(set, d.Settings.Name+">"+d.Settings.Sink.PubSub.Topic), d.Settings.Digest
	}
	if text := strings.Join(set, " "); len(w.sets) == 0 || w.sets[len(w.sets)-1] != text {
		w.sets = append(w.sets, text)
	}
	w.problem = nil
	return nil
}

func (w *world) Report(_ string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problem = err
}

func (w *world) write(name, text string) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func pipelineTo(name, topic string, more ...string) string {
	return replica.Pipeline(name, "streams: [s]", "topic: "+topic, more...)
}

func components(brokers string) string {
	return replica.Components(replica.Embedded, brokers, "state", "")
}

func watch(t *testing.T, fixedComponents bool, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, dir: t.TempDir(), digests: map[string]string{}}
		w.write("components.yaml", components("kafka:9092"))
		w.write("p.yaml", pipelineTo("a", "x")+pipelineTo("b", "y"))
		initial, err := config.Load([]string{w.dir}, "sluice")
		require.NoError(t, err)
		files := &Files{
			Dirs: []string{w.dir}, AppID: "sluice", Initial: initial, FixedComponents: fixedComponents,
			Pipelines: w, Log: slog.New(slog.NewTextHandler(&w.log, nil)),
		}
		require.NoError(t, files.Start(t.Context()))
		go files.Watch(t.Context())
		test(w)
	})
}

func TestEditsAreAppliedAndLeaveTheRestAlone(t *testing.T) {
	watch(t, true, func(w *world) {
		untouched := w.digests["a"]
		w.write("p.yaml", "# a comment\n"+pipelineTo("a", "x")+pipelineTo("b", "z"))
		w.write("q.YML", pipelineTo("c", "x"))
		w.write("components.yaml", "# moved down a line\n"+components("kafka:9092"))
		w.pass(2 * time.Second)
		require.NoError(w.t, os.Remove(filepath.Join(w.dir, "q.YML")))
		w.pass(time.Minute)
		require.Equal(w.t, []string{"a>x b>y", "a>x b>z c>x", "a>x b>z"}, w.sets)
		require.Equal(w.t, untouched, w.digests["a"])
		require.Equal(w.t, 3, strings.Count(w.log.String(), "\n"), w.log.String())
	})
}

func TestABrokenEditIsReportedOnceUntilItIsUndone(t *testing.T) {
	watch(t, true, func(w *world) {
		w.write("p.yaml", pipelineTo("a", "x", "onGpa: stop")+pipelineTo("b", "z"))
		w.pass(time.Minute)
		require.ErrorContains(w.t, w.problem, "p.yaml:9: spec.onGpa: unknown setting")
		require.Equal(w.t, 1, strings.Count(w.log.String(), "level=ERROR"))
		w.write("p.yaml", pipelineTo("a", "x")+pipelineTo("b", "y"))
		w.pass(2 * time.Second)
		require.NoError(w.t, w.problem)
		require.Equal(w.t, []string{"a>x b>y"}, w.sets)
	})
}

func TestAFileThatIsBeingWrittenDropsNothing(t *testing.T) {
	watch(t, true, func(w *world) {
		whole := pipelineTo("a", "x") + pipelineTo("b", "y")
		for end := 0; end < len(whole); end += 7 {
			w.write("p.yaml", whole[:end])
			w.pass(3 * time.Second)
		}
		w.write("p.yaml", pipelineTo("a", "x"))
		w.pass(4 * time.Second)
		w.write("p.yaml", pipelineTo("a", "half")+pipelineTo("b", "y"))
		w.pass(900 * time.Millisecond)
		w.write("p.yaml", "")
		w.pass(time.Hour)
		require.ErrorContains(w.t, w.problem, "p.yaml")
		require.Equal(w.t, []string{"a>x b>y"}, w.sets)
	})
}

func TestAnEmptiedFileIsNoRemoval(t *testing.T) {
	watch(t, true, func(w *world) {
		w.write("q.yaml", pipelineTo("c", "x"))
		w.pass(2 * time.Second)
		w.write("q.yaml", "")
		w.pass(time.Hour)
		require.ErrorContains(w.t, w.problem, "q.yaml: the file is empty")
		require.Equal(w.t, []string{"a>x b>y", "a>x b>y c>x"}, w.sets)
	})
}

func TestAConfigMapIsFollowedThroughItsLinks(t *testing.T) {
	watch(t, true, func(w *world) {
		require.NoError(w.t, os.Symlink("..data/q.yaml", filepath.Join(w.dir, "q.yaml")))
		for i, topic := range []string{"one", "two"} {
			version := fmt.Sprint("..version", i)
			require.NoError(w.t, os.Mkdir(filepath.Join(w.dir, version), 0o700))
			w.write(version+"/q.yaml", pipelineTo("c", topic))
			require.NoError(w.t, os.Chtimes(filepath.Join(w.dir, version, "q.yaml"), time.Unix(1, 0), time.Unix(1, 0)))
			require.NoError(w.t, os.Symlink(version, filepath.Join(w.dir, "..data_tmp")))
			require.NoError(w.t, os.Rename(filepath.Join(w.dir, "..data_tmp"), filepath.Join(w.dir, "..data")))
			w.pass(2 * time.Second)
		}
		require.Equal(w.t, []string{"a>x b>y", "a>x b>y c>one", "a>x b>y c>two"}, w.sets)
	})
}

func TestAnEditWaitsForWhatItRefersTo(t *testing.T) {
	watch(t, true, func(w *world) {
		w.write("q.yaml", pipelineTo("c", "{fileRef: topic.txt}"))
		w.pass(time.Minute)
		require.ErrorContains(w.t, w.problem, "topic.txt")
		w.write("topic.txt", "late")
		w.pass(6 * time.Second)
		require.NoError(w.t, w.problem)
		require.Equal(w.t, []string{"a>x b>y", "a>x b>y c>late"}, w.sets)
	})
}

func TestAChangedComponent(t *testing.T) {
	edit := func(w *world) (rebuilt bool) {
		before := w.digests["a"]
		w.write("components.yaml", components("other:9092"))
		w.pass(2 * time.Second)
		return w.digests["a"] != before
	}
	watch(t, true, func(w *world) {
		require.False(w.t, edit(w))
		require.ErrorContains(w.t, w.problem, "(kafka, offsets) are loaded only at start when there is no sidecar; restart sluice")
	})
	watch(t, false, func(w *world) {
		require.True(w.t, edit(w))
		require.NoError(w.t, w.problem)
	})
}
