package operator

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os/exec"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

const token = "an-operators-token"

func TestMain(m *testing.M) { stack.Main(m) }

// world is one app on the shared brokers. Its streams and topics begin with its name.
type world struct {
	*harness.World
	answered sync.Map
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{World: harness.New(t)}
	w.CommandEnv = []string{"SLUICE_TOKEN=" + token}
	return w
}

// stream makes one, and gives a function that publishes to it.
func (w *world) stream(name string) (publish func(bodies ...string)) {
	w.Rabbit().Create(name)
	return func(bodies ...string) {
		for _, body := range bodies {
			w.Rabbit().Publish(name, amqp091.Publishing{Body: []byte(body), Headers: amqp091.Table{"tenant": "acme"}})
		}
	}
}

// get asks with the token.
func (w *world) get(url string) (status int, text string) {
	return harness.Call(w.Ctx, http.MethodGet, url, "", "Authorization", "Bearer "+token)
}

// console runs commands against one replica.
type console struct {
	*world
	replica  *replica.Replica
	contract *contract
}

func (w *world) start(mode replica.Mode, args ...string) *console {
	r := w.Start(replica.Options{Mode: mode, Args: args, Env: w.CommandEnv})
	w.T.Cleanup(func() { assert.NotContains(w.T, r.App.Log(), token) })
	c := &console{world: w, replica: r}
	c.contract = newContract(w.T, r.URL, []byte(c.awaitStart()), &w.answered)
	return c
}

// awaitStart gives the OpenAPI document.
func (c *console) awaitStart() (document string) {
	harness.Eventually(c.T, func(t *assert.CollectT) {
		var code int
		code, document = c.get(c.replica.URL + "/api/v1/openapi.yaml")
		require.Equal(t, http.StatusOK, code, document)
	})
	return document
}

func (c *console) command(args ...string) *exec.Cmd {
	return c.Command(append(args, "--server", c.contract.URL)...)
}

func (c *console) run(args ...string) string {
	c.T.Helper()
	var stderr bytes.Buffer
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(c.T, err, "%q: %s", args, &stderr)
	return string(out)
}

func (c *console) refused(args ...string) string {
	c.T.Helper()
	out, err := c.command(args...).CombinedOutput()
	require.Error(c.T, err, "%q: %s", args, out)
	return string(out)
}

func asJSON[T any](c *console, args ...string) (answer T) {
	c.T.Helper()
	require.NoError(c.T, json.Unmarshal([]byte(c.run(append(args, "-o", "json")...)), &answer))
	return answer
}

type partitionStatus struct {
	Name, Owner, State, Error, WaitsOn string
	Position, Lag                      *int64
	OldestWaitingSeconds               float64
	BadRecord                          *struct{ Offset int64 }
}

type status struct {
	Replica   string
	Pipelines []struct {
		Partitions []partitionStatus
		Unknown    []string
	}
}

type shownRecord struct {
	Partition string
	Offset    int64
	Value     struct{ Text string }
}

type progress struct{ Done, Total, Records, BadRecords int64 }

// await polls the API, which costs less than the command, until a partition has an owner, a state and a position.
func (c *console) await(pipeline, partition, state string, position int64) (found partitionStatus, replica string) {
	c.T.Helper()
	harness.Eventually(c.T, func(t *assert.CollectT) {
		_, text := c.get(c.contract.URL + "/api/v1/status?pipeline=" + pipeline)
		var s status
		require.NoError(t, json.Unmarshal([]byte(text), &s), text)
		require.Len(t, s.Pipelines, 1, text)
		for _, p := range s.Pipelines[0].Partitions {
			if p.Name == partition {
				found, replica = p, s.Replica
			}
		}
		require.Equal(t, []any{state, &position, true}, []any{found.State, found.Position, found.Owner != ""}, text)
		require.Empty(t, s.Pipelines[0].Unknown)
		require.True(t, state != "stopped" || found.OldestWaitingSeconds > 0, text)
	})
	return found, replica
}
