package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func init() {
	addJob("copy", compareCopying)
	addJob("partitions", comparePartitionCounts)
}

const (
	copyGoal = 2

	copyManyRecords    = 3_000_000
	copyManyPartitions = 1000
	copyManyGoal       = 0.5
	copyManyMegabytes  = 400
)

// copyScript makes values of whole orders, with a header and a time that a copy must keep.
func copyScript(valueBytes int) script {
	written, parts := time.Now().Truncate(time.Millisecond), valueBytes/bodyBytes
	return func(r *kgo.Record, n int) {
		r.Key, r.Value, r.Timestamp = appendKey(r.Key[:0], n), r.Value[:0], written
		for part := range parts {
			r.Value = appendBody(r.Value, n*parts+part)
		}
		r.Headers = append(r.Headers[:0], kgo.RecordHeader{Key: "n", Value: strconv.AppendInt(nil, int64(n), 10)})
	}
}

func compareCopying(ctx context.Context, a *arena, o options) (rows []row, err error) {
	mirror, err := startMirrorMaker(ctx, a)
	if err != nil {
		return nil, err
	}
	defer mirror.Kill()
	for _, size := range []struct{ records, valueBytes int }{{1_500_000, bodyBytes}, {60_000, 10_000}} {
		records := copyScript(size.valueBytes)
		from, err := a.deal(ctx, o.scaled(size.records), partitions, records)
		if err != nil {
			return rows, err
		}
		ours, theirs, err := a.raceCopies(ctx, o, copying{copier{arena: a}, from, exactly(records)}, copying{mirror, from, exactly(records)})
		if err = errors.Join(err, from.remove(ctx)); err != nil {
			return rows, err
		}
		rows = append(rows, rateRow(fmt.Sprintf("Copy %d B records, exactly once", size.valueBytes), ours, "MirrorMaker 2, tuned", theirs, copyGoal))
	}
	return rows, nil
}

func comparePartitionCounts(ctx context.Context, a *arena, o options) (_ []row, err error) {
	records := copyScript(bodyBytes)
	few, fewErr := a.deal(ctx, o.scaled(copyManyRecords), partitions, records)
	many, manyErr := a.deal(ctx, o.scaled(copyManyRecords), copyManyPartitions, records)
	defer func() { err = errors.Join(err, removeAll(ctx, few, many)) }()
	if err := errors.Join(fewErr, manyErr); err != nil {
		return nil, err
	}
	ours, theirs, err := a.raceCopies(ctx, o, copying{copier{arena: a}, many, exactly(records)}, copying{copier{arena: a}, few, exactly(records)})
	if err != nil {
		return nil, err
	}
	r := rateRow(fmt.Sprintf("Copy %d partitions", copyManyPartitions), ours, fmt.Sprintf("the same records in %d", partitions), theirs, copyManyGoal)
	r.goal += fmt.Sprintf(", under %d MB", copyManyMegabytes)
	r.met = r.met && r.megabytes < copyManyMegabytes
	return []row{r}, nil
}
