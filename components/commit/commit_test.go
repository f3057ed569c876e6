package commit_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/components/commit"
)

func unpackRecords(packed []byte) ([]commit.Record, error) {
	var records []commit.Record
	err := commit.EachRecord(packed, func(r *commit.Record) error {
		records = append(records, *r)
		records[len(records)-1].Headers = append([]commit.Header{}, r.Headers...)
		return nil
	})
	return records, err
}

func TestRecordsSurvivePacking(t *testing.T) {
	nullable := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.Byte(), 0, 300))
	header := rapid.Custom(func(t *rapid.T) commit.Header {
		return commit.Header{Key: nullable.Draw(t, "name"), Value: nullable.Draw(t, "value")}
	})
	record := rapid.Custom(func(t *rapid.T) commit.Record {
		return commit.Record{
			Topic: rapid.IntRange(0, 5000).Draw(t, "topic"), Partition: rapid.Int32Range(commit.ByKey, math.MaxInt32).Draw(t, "partition"),
			Time: rapid.Int64().Draw(t, "time"), Key: nullable.Draw(t, "key"), Value: nullable.Draw(t, "value"),
			Headers: rapid.SliceOfN(header, 0, 5).Draw(t, "headers"),
		}
	})
	for seed := range 200 {
		records := rapid.SliceOfN(record, 1, 5).Example(seed)
		call := commit.Call{Kind: commit.KindCommit, Claim: "c", Number: seed, Expect: "a", ETag: "b", Value: []byte{0xff}, More: true}
		for _, r := range records {
			call.Records = commit.AppendRecord(call.Records, &r)
		}
		packed, err := call.Pack()
		require.NoError(t, err)
		got, err := commit.Unpack(packed)
		require.NoError(t, err)
		require.Equal(t, &call, got)
		gotRecords, err := unpackRecords(got.Records)
		require.NoError(t, err)
		require.Equal(t, records, gotRecords)
	}
}

func TestCutRecordsAreRefused(t *testing.T) {
	packed := commit.AppendRecord(nil, &commit.Record{Key: []byte("k"), Value: []byte("value"), Headers: []commit.Header{{Key: []byte("h")}}})
	for end := 1; end < len(packed); end++ {
		_, err := unpackRecords(packed[:end])
		require.ErrorContains(t, err, "malformed", "cut at %d", end)
	}
}

func TestErrorsSurviveAsText(t *testing.T) {
	throughDaprd := func(err error) error {
		return commit.ParseError(fmt.Errorf("rpc error: code = Internal desc = error when publishing: %s", err.Error()))
	}
	require.ErrorIs(t, throughDaprd(commit.ErrFenced), commit.ErrFenced)
	require.ErrorIs(t, throughDaprd(commit.ErrUninitialized), commit.ErrUninitialized)
	refused := throughDaprd(commit.Refuse(errors.New("no ACL")))
	require.ErrorIs(t, refused, commit.ErrRefused)
	require.EqualError(t, refused, "[kafka-txn refused] no ACL")
	require.Equal(t, &commit.TooLargeError{Topic: 3, Limit: 1000}, throughDaprd(&commit.TooLargeError{Topic: 3, Limit: 1000}))
	require.NotErrorIs(t, throughDaprd(errors.New("timeout")), commit.ErrFenced)
}

func FuzzUnpack(f *testing.F) {
	call := commit.Call{Kind: commit.KindCommit, Records: commit.AppendRecord(nil, &commit.Record{Value: []byte("v"), Headers: []commit.Header{{Key: []byte("h")}}})}
	packed, err := call.Pack()
	require.NoError(f, err)
	f.Add(packed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		if call, err := commit.Unpack(payload); err == nil {
			payload = call.Records
		}
		records, err := unpackRecords(payload)
		if err != nil {
			return
		}
		var repacked []byte
		for r := range slices.Values(records) {
			require.GreaterOrEqual(t, r.Partition, int32(commit.ByKey))
			repacked = commit.AppendRecord(repacked, &r)
		}
		again, err := unpackRecords(repacked)
		require.NoError(t, err)
		require.Equal(t, records, again)
	})
}
