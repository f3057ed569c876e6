package mongodb

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/test/stack"
)

func TestVersionsAndADeleteOfOneKeyEndAlikeOnAReplay(t *testing.T) {
	f := shared(t, "_id")
	for range 2 {
		require.Empty(t, f.write(records(`{"_id":1,"a":1,"v":1}`, `{"_id":1,"v":2}`, `-1`, `{"_id":1,"v":3}`)))
		f.requireDocuments(`{"_id":1,"v":3}`)
	}
}

// Each batch is written twice from an earlier place, as after a crash.
func TestRandomHistoriesEndAsTheirModel(t *testing.T) {
	t.Parallel()
	for i, mode := range []string{"merge", "replace", "merge", "replace", "replace"} {
		key := [...]string{"id", "id", "id", "id", "_id"}[i]
		f, random := newFixture(t, stack.SharedMongoDB(t), key), rand.New(rand.NewPCG(7, uint64(i)))
		if f.Write, f.BatchSize = mode, 25; i == 2 || i == 3 {
			f.run(`{"createIndexes":"orders","indexes":[{"key":{"id":1},"name":"own","unique":true}]}`)
		}
		var bodies []string
		model := map[int]map[string]int{}
		for n := range 200 {
			id, field := random.IntN(20), fmt.Sprint("v", random.IntN(3))
			if random.IntN(5) == 0 {
				bodies = append(bodies, fmt.Sprintf(`-{%q:%d.0}`, key, id))
				delete(model, id)
				continue
			}
			if model[id] == nil || mode == "replace" {
				model[id] = map[string]int{key: id}
			}
			bodies, model[id][field] = append(bodies, fmt.Sprintf(`{%q:%d,%q:%d}`, key, id, field, n)), n
		}
		require.Empty(t, f.write(slices.Concat(records(bodies[:150]...), records(bodies[100:]...))))
		var got []map[string]int
		require.NoError(t, json.Unmarshal([]byte("["+strings.Join(f.documents("orders"), ",")+"]"), &got))
		require.ElementsMatch(t, slices.Collect(maps.Values(model)), got, mode)
	}
}

func TestNewIDsAreInsertedAndOthersReplaced(t *testing.T) {
	f := shared(t, "_id")
	f.Write = "replace"
	f.run(`{"create":"orders","validator":{"v":{"$gte":0}}}`)
	sink, _, err := f.open("lane")
	require.NoError(t, err)
	for _, c := range []struct {
		bodies []string
		last   verb
	}{
		{[]string{`{"v":1,"_id":1}`, `{"_id":2,"v":1,"a":1}`}, create},
		{[]string{`{"_id":3,"v":1}`, `{"_id":2,"v":2}`, `{"_id":4,"v":1}`}, update},
		{[]string{`{"_id":5,"v":1}`}, update},
		{[]string{`{"_id":6,"v":1}`}, create},
	} {
		require.Equal(t, len(c.bodies), must(sink.Write(t.Context(), records(c.bodies...), nil)))
		require.Equal(t, c.last, sink.upserts.verb, c.bodies)
	}
	n, err := sink.Write(t.Context(), records(`{"_id":7,"v":1}`, `{"_id":8,"v":-1}`, `{"_id":8,"v":1}`), nil)
	require.Equal(t, 1, n)
	require.ErrorAs(t, err, new(*pipeline.BadRecordError))
	f.requireDocuments(`{"_id":1,"v":1}`, `{"_id":2,"v":2}`, `{"_id":3,"v":1}`, `{"_id":4,"v":1}`, `{"_id":5,"v":1}`, `{"_id":6,"v":1}`, `{"_id":7,"v":1}`)
}

func TestAReplayedInsertMakesNoDuplicate(t *testing.T) {
	f := shared(t)
	f.OnTombstone = "skip"
	f.run(`{"createIndexes":"orders","indexes":[{"key":{"mail":1},"name":"mail","unique":true,"sparse":true}]}`)
	all := records(`{"n":0}`, `{"n":0}`, `-1`, `{"mail":"a"}`, `{"mail":"a"}`, `{"_id":"own","v":1}`, `{"_id":"own","v":2}`, `{"_id":null}`, `{"a.b":1}`)
	require.Empty(t, f.write(all[:2]))
	for range 2 {
		bad := f.write(all)
		require.Len(t, bad, 2)
		require.Contains(t, bad[4], "duplicate key")
		require.Contains(t, bad[7], `"_id" is null`)
		f.requireDocuments(`{"n":0}`, `{"n":0}`, `{"mail":"a"}`, `{"_id":"own","v":2}`, `{"a.b":1}`)
	}
	all[0].Stamp = []byte("recreated")
	require.Empty(t, f.write(all[:1]))
	require.Len(t, f.documents("orders"), 6)
}

func TestValuesAreNeverOperators(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"merge", "replace"} {
		f := newFixture(t, stack.SharedMongoDB(t), "id")
		f.Write = mode
		stored := []string{`{"id":1,"v":"$id"}`, `{"id":{"$ne":null},"v":{"$inc":{"a.b":1}}}`, `{"id":"$id","v":{"$literal":1}}`}
		for range 2 { // an insert, then an update
			bad := f.write(records(append(stored, `-{"id":{"$gt":0}}`, `{"id":1,"$set":{"v":2}}`, `{"id":null}`, `{"Id":1,"x":2}`, `{"id":[1]}`, `7`, `-null`, `-{"no":1}`)...))
			for place, cause := range []string{4: "as an operator", "is null", `the nearest that it has is "Id"`, "is an array", "not an object", "cannot be read", "lacks the key"} {
				require.Equal(t, cause == "", bad[place] == "", bad[place])
				require.Contains(t, bad[place], cause)
			}
			f.requireDocuments(stored...)
		}
		dotted := f.write(records(`{"id":2,"a.b":1}`, `{"id":2,"a.b":2}`))
		if mode == "merge" {
			require.Contains(t, dotted[0], "as a path")
		} else {
			f.requireDocuments(append(stored, `{"id":2,"a.b":2}`)...)
		}
	}
}

func TestNothingOvertakesARejectedDocument(t *testing.T) {
	f := shared(t, "id")
	f.run(`{"create":"orders","validator":{"v":{"$gte":0}}}`)
	sink, stop, err := f.open("lane")
	require.NoError(t, err)
	n, err := sink.Write(t.Context(), records(`{"id":1,"v":1}`, `{"id":2,"v":1}`, `{"id":1,"v":-1}`, `{"id":1,"v":3}`, `-1`), nil)
	require.Equal(t, 2, n)
	require.ErrorAs(t, err, new(*pipeline.BadRecordError))
	require.ErrorContains(t, err, "failed validation")
	f.requireDocuments(`{"id":1,"v":1}`, `{"id":2,"v":1}`)
	stop()

	half := strings.Repeat("x", 9<<20)
	deepest := strings.Repeat("[", maxDepth-1) + strings.Repeat("]", maxDepth-1)
	bad := f.write(records(`{"id":3,"v":1,"a":"`+half+`"}`, `{"id":3,"b":"`+half+`"}`, `{"id":4,"a":"`+half+half+`"}`, `{"id":2,"_id":5}`, `{"id":5,"v":1,"d":`+deepest+`}`))
	require.Len(t, bad, 3)
	require.Contains(t, bad[1], "MongoDB refuses it")
	require.Contains(t, bad[2], "MongoDB takes 16777216")
	require.Contains(t, bad[3], "immutable")
}

func TestWhereATombstoneFindsItsKey(t *testing.T) {
	f := shared(t, "id")
	all := records(`{"id":"1"}`, `{"id":2}`, `{"id":"a_b"}`, `{"id":"kept"}`, `{"id":3}`, `-1`, `-"2"`, `-{"id":"kept"}`, `-{"id":"3"}`)
	all[7].Decoded.Value = parse(`{"id":"a_b"}`) // as keyToField leaves it
	require.Empty(t, f.write(all))
	f.requireDocuments(`{"id":"kept"}`, `{"id":3}`)

	f.OnTombstone = "fail"
	require.Equal(t, map[int]string{0: errTombstone.Error()}, f.write(records(`-3`)))
}

func TestADeleteKeepsItsPlaceUnderACollation(t *testing.T) {
	f := shared(t, "id")
	f.run(`{"create":"orders","collation":{"locale":"en","strength":2}}`)
	require.Empty(t, f.write(records(`{"id":"a"}`, `-"A"`, `{"id":"b"}`)))
	f.requireDocuments(`{"id":"b"}`)
}

func TestLanesThatShareAKeyMakeOneDocument(t *testing.T) {
	t.Parallel()
	var bodies []string
	for id := range 300 {
		bodies = append(bodies, fmt.Sprintf(`{"id":%d}`, id))
	}
	for _, mode := range []string{"merge", "replace"} {
		f := newFixture(t, stack.SharedMongoDB(t), "id")
		f.Write = mode
		f.run(`{"createIndexes":"orders","indexes":[{"key":{"id":1},"name":"own"}]}`)
		var sinks []*Sink
		for lane := range 4 {
			sink, _, err := f.open(fmt.Sprint(lane))
			require.NoError(t, err)
			sinks = append(sinks, sink)
		}
		var lanes errgroup.Group
		for _, sink := range sinks {
			lanes.Go(func() error { _, err := sink.Write(t.Context(), records(bodies...), nil); return err })
		}
		require.NoError(t, lanes.Wait())
		f.requireDocuments(bodies...)

		f.run(`{"update":"orders","updates":[{"q":{"id":0},"u":{"$set":{"id":"moved"}}}]}`)
		require.Empty(t, f.write(records(`{"id":0}`)))
		require.Len(t, f.documents("orders"), len(bodies)+1)
	}
}

func TestCollectionsAndTheirIndexes(t *testing.T) {
	f := shared(t, "tenant", "id")
	f.Collection, f.Collections = "from-$source", map[string]string{"b": "served", "c": "partly", "d": "series"}
	f.run(`{"createIndexes":"served","indexes":[{"key":{"id":1,"tenant":-1,"x":1},"name":"own"}]}`)
	f.run(`{"createIndexes":"partly","indexes":[{"key":{"tenant":1},"name":"own"}]}`)
	f.run(`{"create":"series","timeseries":{"timeField":"t"}}`)
	all := records(slices.Repeat([]string{`{"id":1,"tenant":"t"}`}, 4)...)
	for i, name := range []string{"a", "b", "c", "d"} {
		all[i].Origin = &record.Origin{Name: name}
	}
	sink, _, err := f.open("lane")
	require.NoError(t, err)
	n, err := sink.Write(t.Context(), all, nil)
	require.Equal(t, 3, n)
	require.True(t, pipeline.IsStop(err), err)
	require.ErrorContains(t, err, "timeseries")

	for name, want := range map[string][]string{"from-a": {"_id_", "tenant_1_id_1"}, "served": {"_id_", "own"}, "partly": {"_id_", "own", "tenant_1_id_1"}} {
		var names []string
		for _, index := range must(f.database.Collection(name).Indexes().ListSpecifications(t.Context())) {
			names = append(names, index.Name)
		}
		require.Equal(t, want, names)
		require.EqualValues(t, 1, must(f.database.Collection(name).CountDocuments(t.Context(), bson.M{"id": 1, "tenant": "t"})))
	}
}

func TestARouteToANameThatNoCollectionMayHaveIsABadRecord(t *testing.T) {
	f := shared(t)
	names := []string{"a$b", "system.js", ".a", leaseCollection, strings.Repeat("x", 249), "orders"}
	all := records(slices.Repeat([]string{`{"n":1}`}, len(names))...)
	for i, name := range names {
		all[i].Original, all[i].Origin = new(all[i]), &record.Origin{Name: name}
	}
	bad := f.write(all)
	require.Len(t, bad, len(names)-1)
	require.Contains(t, bad[1], `routed to "system.js"`)
	f.requireDocuments(`{"n":1}`)
}
