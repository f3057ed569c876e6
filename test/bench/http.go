package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/test/replica"
)

const (
	httpConnections = 256
	httpRequests    = 60_000
	httpGoal        = 20_000 // requests a second
)

func init() { addJob("http", compareHTTP) }

// compareHTTP has each connection post one event at a time, and wait for its commit.
func compareHTTP(ctx context.Context, a *arena, o options) (_ []row, err error) {
	requests := make([][]byte, o.scaled(httpRequests))
	for n := range requests {
		requests[n] = fmt.Appendf(nil, "POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
			"Ce-Specversion: 1.0\r\nCe-Id: %d\r\nCe-Source: /bench\r\nCe-Type: order\r\nCe-Partitionkey: %s\r\n\r\n%s", bodyBytes, n, appendKey(nil, n), appendBody(nil, n))
	}
	o.contenders = []string{embeddedName, sidecarName}
	if err := a.warmCommits(ctx, o); err != nil {
		return nil, err
	}
	var topics []*topic
	defer func() { err = errors.Join(err, removeTogether(ctx, topics...)) }()
	run := func(mode string) (throughput, error) {
		t, err := createTopic(ctx, a.Kafka.Brokers(), a.newName())
		if err != nil {
			return throughput{}, err
		}
		topics = append(topics, t)
		return a.measureHTTP(ctx, replica.Mode(mode), t, requests)
	}
	for _, mode := range o.contenders { // These warm up the broker's other paths.
		if _, err := run(mode); err != nil {
			return nil, err
		}
	}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, mode := range o.contenders {
		rate := median(runs[mode], throughput.rate)
		rows = append(rows, row{
			job: fmt.Sprintf("`source.http`, %s, %d connections", mode, httpConnections), ours: fmt.Sprintf("%.0f requests/s", rate),
			beside: "–", theirs: "–", result: fmt.Sprintf("%.0f requests/s", rate), goal: fmt.Sprintf("%d or more", httpGoal), met: rate >= httpGoal,
			micros: median(runs[mode], throughput.ownMicros), megabytes: peakMegabytes(runs[mode]),
		})
	}
	return rows, nil
}

func (a *arena) measureHTTP(ctx context.Context, mode replica.Mode, t *topic, requests [][]byte) (result throughput, err error) {
	j, err := a.startSluice(ctx, mode, strings.Replace(replica.Pipeline(t.name, "path: /events", "topic: "+t.name), "rabbitmq", "http", 1))
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, j.stop(ctx)) }()
	if err := j.replica.WaitReady(ctx); err != nil {
		return result, err
	}
	result, err = a.spend(j, func() (int, error) {
		return len(requests), httpPostAll(ctx, strings.TrimPrefix(j.replica.URL, "http://"), requests)
	})
	if err != nil {
		return result, err
	}
	return result, httpAudit(ctx, t, len(requests))
}

// httpPostAll uses bare connections, since it shares the processors with what it measures.
func httpPostAll(ctx context.Context, address string, requests [][]byte) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range httpConnections {
		group.Go(func() error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			answers := bufio.NewReader(conn)
			for n := next.Add(1); n <= int64(len(requests)) && err == nil; n = next.Add(1) {
				if _, err = conn.Write(requests[n-1]); err == nil {
					err = httpReadAccepted(answers)
				}
			}
			return err
		})
	}
	return group.Wait()
}

// httpReadAccepted reads an answer that must be 202, and so has no body.
func httpReadAccepted(answers *bufio.Reader) error {
	line, err := answers.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 202 ")) {
		return fmt.Errorf("a request was answered with %q", line)
	}
	for err == nil && len(line) > len("\r\n") {
		line, err = answers.ReadSlice('\n')
	}
	return err
}

// httpAudit checks that each order is committed, intact and only once. Connections race, so there is no order to check.
func httpAudit(ctx context.Context, t *topic, orders int) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.ConsumeTopics(t.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for audit := newAudit(orders); audit.missing > 0; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("%d of %d orders are missing: %w", audit.missing, orders, err)
		}
		for r := range fetches.RecordsAll() {
			audit.next[0][r.Partition] = 0
			if _, err := audit.enter(r); err != nil {
				return err
			}
		}
	}
	return nil
}
