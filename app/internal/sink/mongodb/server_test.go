package mongodb

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

func TestAWriteIsDoneOnlyOnceItIsInTheJournal(t *testing.T) {
	t.Parallel()
	for members, options := range [][]string{{"", "?w=majority&journal=true", "?w=1"}, {""}} {
		server := startServer(t, stack.MongoDBOptions{Members: members, Args: []string{"--setParameter", "enableTestCommands=1"}})
		for _, option := range options {
			f := newFixture(t, server, "id")
			f.URI = config.Literal(server.URI() + option)
			admin := f.database.Client().Database("admin")
			const pause = "pauseJournalFlusherBeforeFlush"
			setPause := func(mode string) (entered int64) {
				reply := must(admin.RunCommand(t.Context(), bson.D{{Key: "configureFailPoint", Value: pause}, {Key: "mode", Value: mode}}).Raw())
				return reply.Lookup("count").AsInt64()
			}
			sink, stop, err := f.open("lane")
			require.NoError(t, err)
			must(sink.Write(t.Context(), records(`{"id":1}`), nil))

			require.NoError(t, admin.RunCommand(t.Context(), bson.D{
				{Key: "waitForFailPoint", Value: pause}, {Key: "timesEntered", Value: setPause("alwaysOn") + 1}, {Key: "maxTimeMS", Value: 10_000},
			}).Err())
			written := make(chan error, 1)
			go func() {
				_, err := sink.Write(t.Context(), records(`{"id":2}`), nil)
				written <- err
			}()
			time.Sleep(300 * time.Millisecond)
			early := len(written)
			setPause("off")
			require.NoError(t, <-written)
			require.Zero(t, early, "%d members, options %q", members, option)
			stop()
		}
	}
}
