package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/test/replica"
)

func init() { addJob("idle", onSite(measureIdle)) }

const (
	idleMegabytes = 400
	idleStart     = 10 * time.Second
	// idleShare is the percentage of a core that a pipeline may use.
	idleShare = 1
	// idleSettling outlasts the five seconds within which a replica shares its last counts.
	idleSettling = 7 * time.Second
	idleWatch    = 10 * time.Second
)

// idler is a sluice whose pipelines have nothing more to do.
type idler struct {
	installation
	name      string
	pipelines int
	// topics are its state topic and its sink's.
	topics []string

	shares  []float64 // percent of a core, in each round
	written int64     // records and markers, in all rounds
}

// measureIdle watches all its sluices in the same seconds.
func measureIdle(ctx context.Context, s *site, o options) ([]row, error) {
	count := o.scaled(manyPipelines)
	connectors, starts, err := restartConnectors(ctx, s, o, count)
	if err != nil {
		return nil, err
	}
	streams, streamErr := s.newStreams(ctx, 1, 1)
	source, topicErr := s.newFilledTopic(ctx, 1, 1)
	if err := errors.Join(streamErr, topicErr); err != nil {
		return nil, err
	}
	// An empty source stands for HTTP, where each pipeline needs a path of its own.
	stream, topic, mixed := s.streamSource("streams", streams[0]), topicSource(source.name), make([]string, count)
	for i := range mixed {
		mixed[i] = []string{stream, topic, ""}[i%3]
	}
	var idlers []*idler
	for _, kind := range []struct {
		name    string
		sources []string
	}{
		{"a pipeline from a stream", []string{stream}}, {"a pipeline from Kafka", []string{topic}}, {"a pipeline from HTTP", []string{""}},
		{fmt.Sprintf("%d pipelines of the three kinds", count), mixed},
	} {
		i, err := startIdler(ctx, s, kind.name, kind.sources)
		if err != nil {
			return nil, err
		}
		idlers = append(idlers, i)
	}
	idlers = append(idlers, connectors)
	err = pause(ctx, idleSettling)
	for round := 0; round < o.rounds && err == nil; round++ {
		err = watchIdlers(ctx, s.admin, idlers)
	}
	var rows []row
	for _, i := range idlers {
		peak, peakErr := i.peakMemory()
		if err = errors.Join(err, peakErr); err != nil {
			return nil, err
		}
		share := median(i.shares, func(share float64) float64 { return share })
		rows = append(rows, row{
			job: "Idle: " + i.name, ours: fmt.Sprintf("%.1f%% of a core", share), megabytes: peak / 1e6,
			result: fmt.Sprintf("%.2f%% each, %d records written", share/float64(i.pipelines), i.written),
			goal:   fmt.Sprintf("under %d%%, none", idleShare), met: share < float64(idleShare*i.pipelines) && i.written == 0,
		})
	}
	start := timeRow(connectors.name+": from exec until all run", starts[1:])
	start.goal, start.met = "within "+idleStart.String(), median(starts[1:], timing.seconds) <= idleStart.Seconds()
	megabytes := max(timeRow("", starts).megabytes, rows[len(rows)-1].megabytes)
	memory := fmt.Sprintf("%d MB", megabytes)
	return append(rows, start, row{
		job: connectors.name + ": peak memory", ours: memory, result: memory, megabytes: megabytes,
		goal: fmt.Sprintf("under %d MB", idleMegabytes), met: megabytes < idleMegabytes,
	}), nil
}

// restartConnectors makes connectors, each on an empty stream of its own. The first start is the one that made them.
func restartConnectors(ctx context.Context, s *site, o options, count int) (_ *idler, starts []timing, _ error) {
	streams, streamErr := s.newStreams(ctx, count, 0)
	stateTopic := s.newStateTopic()
	out, topicErr := s.newTopic(ctx, partitions)
	if err := errors.Join(streamErr, topicErr); err != nil {
		return nil, nil, err
	}
	for {
		began := time.Now()
		j, err := s.install(ctx, replica.Embedded, stateTopic, "")
		if err == nil && starts == nil {
			err = s.addConnectors(ctx, j, streams, out.name)
		}
		if err == nil {
			err = j.awaitRunning(ctx, count)
		}
		start, readErr := j.timingSince(began)
		if err = errors.Join(err, readErr); err != nil {
			return nil, nil, err
		}
		if starts = append(starts, start); len(starts) > o.rounds {
			return &idler{installation: j, name: fmt.Sprintf("%d connectors", count), pipelines: count, topics: []string{stateTopic, out.name}}, starts, nil
		}
		j.replica.Stop()
	}
}

// startIdler returns once each pipeline has moved one record.
func startIdler(ctx context.Context, s *site, name string, sources []string) (*idler, error) {
	out, err := s.newTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	var pipelines strings.Builder
	var paths []string
	for _, source := range sources {
		name := s.newName()
		if source == "" {
			source, paths = fmt.Sprintf("{http: {path: /%s}}", name), append(paths, "/"+name)
		}
		fmt.Fprintf(&pipelines, anyPipeline, name, source, out.name)
	}
	stateTopic := s.newStateTopic()
	j, err := s.install(ctx, replica.Embedded, stateTopic, pipelines.String())
	if err != nil {
		return nil, err
	}
	err = j.awaitRunning(ctx, len(sources))
	for _, path := range paths {
		_, posting := j.request(ctx, http.MethodPost, path, string(appendBody(nil, 0)), "Ce-Specversion", "1.0", "Ce-Id", "0", "Ce-Source", "/bench", "Ce-Type", "order")
		err = errors.Join(err, posting)
	}
	if err == nil {
		err = j.replica.App.WaitUntil(ctx, func(ctx context.Context) error {
			moved, err := recordsCommitted(ctx, []installation{j})
			if err == nil && moved[0] != len(sources) {
				err = fmt.Errorf("%d pipelines have moved %d records", len(sources), moved[0])
			}
			return err
		})
	}
	return &idler{installation: j, name: name, pipelines: len(sources), topics: []string{stateTopic, out.name}}, err
}

func watchIdlers(ctx context.Context, admin *kadm.Client, idlers []*idler) error {
	var before []moment
	for _, i := range idlers {
		now, err := i.read(ctx, admin)
		if err != nil {
			return err
		}
		before = append(before, now)
	}
	if err := pause(ctx, idleWatch); err != nil {
		return err
	}
	for n, i := range idlers {
		now, err := i.read(ctx, admin)
		if err != nil {
			return err
		}
		i.shares = append(i.shares, 100*(now.cpu.own-before[n].cpu.own).Seconds()/now.at.Sub(before[n].at).Seconds())
		i.written += now.size - before[n].size
	}
	return nil
}

func (i *idler) read(ctx context.Context, admin *kadm.Client) (now moment, _ error) {
	ends, listErr := admin.ListEndOffsets(ctx, i.topics...)
	ends.Each(func(end kadm.ListedOffset) { now.size += end.Offset })
	cpu, cpuErr := cpuTime(i.processes...)
	now.at, now.cpu.own = time.Now(), cpu
	return now, errors.Join(listErr, ends.Error(), cpuErr)
}
