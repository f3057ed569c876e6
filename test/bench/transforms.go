package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/stack"
)

func init() { addJob("transforms", compareTransforms) }

const (
	transformsRecords = 1_500_000
	transformsGoal    = 3
	transformsKeyTime = "1644439200000"
	transformsSteps   = "keyToField: {field: primaryKey, delimiter: _}, rename: {customer: buyer}, select: [n, buyer, cents, token, primaryKey]"
)

// compareTransforms copies a topic of orders through keyToField, rename and select, exactly once.
func compareTransforms(ctx context.Context, a *arena, o options) (_ []row, err error) {
	java, err := startTransformer(ctx, a)
	if err != nil {
		return nil, err
	}
	defer java.Kill()
	from, err := a.deal(ctx, o.scaled(transformsRecords), partitions, func(r *kgo.Record, n int) {
		r.Key, r.Value = transformsKey(n), appendBody(r.Value[:0], n)
	})
	defer func() { err = errors.Join(err, removeAll(ctx, from)) }()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := a.raceCopies(ctx, o, copying{copier{arena: a, transforms: transformsSteps}, from, isTransformed}, copying{java, from, isTransformed})
	if err != nil {
		return nil, err
	}
	const beside = "Connect's JsonConverter and ReplaceField in a tuned transactional Java loop"
	return []row{rateRow("Copy with keyToField, rename and select", ours, beside, theirs, transformsGoal)}, nil
}

func transformsKey(n int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"timestamp":%s}`, n, transformsKeyTime)
}

// isTransformed takes the fields in any order, since Connect keeps none.
func isTransformed(r *kgo.Record, n int) bool {
	had := bytes.Split(bytes.Trim(appendBody(nil, n), "{}"), []byte(","))
	buyer := bytes.Replace(had[1], []byte("customer"), []byte("buyer"), 1)
	size := len("{")
	for _, field := range [][]byte{had[0], buyer, had[3], had[5], fmt.Appendf(nil, `"primaryKey":"%d_%s"`, n, transformsKeyTime)} {
		if size += len(field) + 1; !bytes.Contains(r.Value, field) {
			return false
		}
	}
	return len(r.Value) == size && bytes.Equal(r.Key, transformsKey(n))
}

// transformer is the JVM of transforms/Transformer.java.
type transformer struct{ worker }

func startTransformer(ctx context.Context, a *arena) (*transformer, error) {
	root, err := stack.Root()
	if err != nil {
		return nil, err
	}
	classPath, err := stack.ClassPath(ctx, "connect", "test/bench/connect/pom.xml")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(stack.FreePort())
	t := &transformer{worker{url: "http://" + net.JoinHostPort("127.0.0.1", port)}}
	t.Process, err = stack.StartProcess(stack.Command{
		Path: "java",
		Args: []string{
			"-Xms1G", "-Xmx2G", "-XX:+UseParallelGC", "-cp", classPath, filepath.Join(root, "test", "bench", "transforms", "Transformer.java"),
			a.Kafka.Brokers(), port, strconv.Itoa(partitions),
		},
		LogFile: filepath.Join(a.dir, "transformer.log"),
	})
	return t, err
}

func (t *transformer) start(ctx context.Context, from, to string) (job, error) {
	stop := func(ctx context.Context) error { return t.call(ctx, http.MethodPost, "/stop", nil) }
	return job{processes: []*stack.Process{t.Process}, stop: stop}, t.call(ctx, http.MethodPost, "/start/"+from+"/"+to, nil)
}
