package mongodb

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/test/proxy"
	"sluice/test/stack"
)

func startServer(t *testing.T, options stack.MongoDBOptions) *stack.MongoDB {
	server, err := stack.StartMongoDB(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server
}

// overtake holds back an old owner's write in a proxy until its successor has gone past it.
func overtake(t *testing.T, server *stack.MongoDB, write string, guarded bool, history ...string) (f *fixture, oldOwner error) {
	f, between := newFixture(t, server, "_id"), proxy.New()
	defer between.Close()
	address, held, release := between.Hold(server.Addr(), "stale")
	defer release()
	f.Write = write
	direct := f.MongoDB
	f.URI, f.WriteTimeout = config.Literal("mongodb://"+address+"/?directConnection=true"), time.Second
	old, _, err := f.open("lane")
	require.NoError(t, err)
	if !guarded {
		old.lease.guard, old.lease.renewedAt, old.lease.term = must(bson.Marshal(bson.M{})), time.Now(), time.Hour
	}
	result := make(chan error, 1)
	go func() { _, err := old.Write(t.Context(), records(history[0]), nil); result <- err }()
	<-held

	f.MongoDB = direct
	require.Empty(t, f.write(records(history...)))
	release()
	return f, <-result
}

func testOldOwners(t *testing.T, server *stack.MongoDB) {
	for name, history := range map[string][]string{
		"older value":      {`{"_id":1,"v":"stale"}`, `{"_id":1,"v":"new"}`},
		"deleted document": {`{"_id":2,"v":"stale"}`, `-2`, `{"_id":1,"v":"new"}`},
		"older delete":     {`-"stale"`, `{"_id":"stale","v":"new"}`},
	} {
		for _, write := range []string{"merge", "replace"} { // The second begins with inserts.
			t.Run(name+", "+write, func(t *testing.T) {
				t.Parallel()
				want := history[len(history)-1:]
				f, err := overtake(t, server, write, true, history...)
				require.ErrorIs(t, err, errLeaseTaken)
				f.requireDocuments(want...)

				// The same without the guard shows that the write did arrive.
				f, err = overtake(t, server, write, false, history...)
				require.NoError(t, err)
				require.NotEqual(t, want, f.documents("orders"))
			})
		}
	}
}

func TestAnOldOwnerLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	testOldOwners(t, stack.SharedMongoDB(t))
}

func TestAReplicaSet(t *testing.T) {
	t.Parallel()
	server := startServer(t, stack.MongoDBOptions{Members: 3})
	t.Run("old owners", func(t *testing.T) { testOldOwners(t, server) })

	f := newFixture(t, server, "id")
	f.WriteTimeout = time.Second
	sink, stop, err := f.open("lane")
	require.NoError(t, err)
	all := records(`{"id":1,"v":1}`, `{"id":2,"v":1}`, `{"id":1,"v":2}`)
	must(sink.Write(t.Context(), all[:2], nil))
	server.Nodes[0].Kill()
	require.Eventually(t, func() bool {
		if sink != nil {
			_, err = sink.Write(t.Context(), all[2:], nil)
		}
		if err == nil {
			return true
		}
		require.False(t, pipeline.IsStop(err) || errors.As(err, new(*pipeline.BadRecordError)), "an outage gave %v", err)
		stop()
		sink, stop, err = f.open("lane")
		return false
	}, 2*time.Minute, 100*time.Millisecond)
	f.requireDocuments(`{"id":1,"v":2}`, `{"id":2,"v":1}`)
}

func TestARewindWritesAgainWithoutAWait(t *testing.T) {
	f := shared(t, "id")
	f.WriteTimeout = time.Hour // Each session would wait for two, had the last not given up its lease.
	require.Empty(t, f.write(records(`{"id":1,"v":1}`, `{"id":1,"v":2}`)))
	require.Empty(t, f.write(records(`{"id":1,"v":1}`)))
	f.requireDocuments(`{"id":1,"v":1}`)
}

func TestAnOwnerThatLostItsClaimGetsNoSink(t *testing.T) {
	f := shared(t, "id")
	f.claimErr = errors.New("fenced")
	_, _, err := f.open("lane")
	require.ErrorIs(t, err, f.claimErr)
}

func TestFaultsOfTheServerAreNoBadRecords(t *testing.T) {
	t.Parallel()
	server := startServer(t, stack.MongoDBOptions{Args: []string{"--setParameter", "enableTestCommands=1"}})
	f, command := newFixture(t, server, "id"), "update"
	write := func(times int, fault bson.M, all []record.Record) (int, error) {
		fault["failCommands"] = bson.A{command}
		require.NoError(t, f.database.Client().Database("admin").RunCommand(t.Context(),
			bson.D{{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: bson.M{"times": times}}, {Key: "data", Value: fault}}).Err())
		sink, _, err := f.open(stack.Name(t))
		require.NoError(t, err)
		return sink.Write(t.Context(), all, nil)
	}
	for _, fault := range []bson.M{
		{"closeConnection": true}, {"errorCode": 2}, {"errorCode": 14031},
		{"writeConcernError": bson.M{"code": 64, "errmsg": "waiting for replication timed out"}},
	} {
		n, err := write(1, fault, records(`{"id":1}`))
		require.Zero(t, n)
		require.Error(t, err)
		require.False(t, pipeline.IsStop(err) || errors.As(err, new(*pipeline.BadRecordError)), err)
	}

	// A slow server gets shorter writes.
	f.BatchSize = 4
	n, err := write(2, bson.M{"errorCode": codeTimeLimit}, records(`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`))
	require.NoError(t, err)
	require.Equal(t, 4, n)
	require.Len(t, f.documents("orders"), 4)
	_, err = write(3, bson.M{"errorCode": codeTimeLimit}, records(`{"id":1}`))
	require.ErrorContains(t, err, "raise writeTimeout")

	// Inserts that stand in for upserts are not acknowledged by less, and are given up where the server lacks them.
	f, command = newFixture(t, server, "_id"), "bulkWrite"
	f.Write = "replace"
	n, err = write(1, bson.M{"writeConcernError": bson.M{"code": 64, "errmsg": "waiting for replication timed out"}}, records(`{"_id":1}`))
	require.Zero(t, n)
	require.ErrorContains(t, err, "replication timed out")
	_, err = write(100, bson.M{"errorCode": 115}, records(`{"_id":2}`))
	require.NoError(t, err)
	f.requireDocuments(`{"_id":1}`, `{"_id":2}`)
}
