package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pollInterval = 10 * time.Millisecond
	// quiet is how long a topic that looks full must stay as it is, because commit markers inflate its size.
	quiet = 600 * time.Millisecond
)

// throughput is the result of a run.
type throughput struct {
	records    int
	elapsed    time.Duration
	cpu        cpuTimes
	peakMemory int64
}

func (t throughput) rate() float64 { return float64(t.records) / t.elapsed.Seconds() }

func (t throughput) String() string {
	return fmt.Sprintf("%.0f records/s (%d in %.2f s), %d MB, CPU µs a record: own %.2f, Kafka %.2f, RabbitMQ %.2f",
		t.rate(), t.records, t.elapsed.Seconds(), t.peakMemory/1e6, t.micros(t.cpu.own), t.micros(t.cpu.kafka), t.micros(t.cpu.rabbitMQ))
}

func (t throughput) ownMicros() float64 { return t.micros(t.cpu.own) }

// micros is a CPU time in microseconds a record.
func (t throughput) micros(cpu time.Duration) float64 {
	return cpu.Seconds() * 1e6 / float64(t.records)
}

// measure moves a workload once and audits the topic. inspect, unless nil, sees the topic before it is deleted.
func (a *arena) measure(ctx context.Context, c contender, stream string, w workload, inspect func(*topic) error) (result throughput, err error) {
	t, err := a.newDestination(ctx, w)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, t.remove(ctx)) }()
	j, err := c.start(ctx, stream, t.name)
	if err != nil {
		return result, err
	}
	first, last, err := a.watch(ctx, j, t, w.records)
	if err == nil {
		result, err = j.between(first, last, w.records)
	}
	if err != nil {
		return result, errors.Join(j.explain(err), j.stop(ctx))
	}
	var ending errgroup.Group
	ending.Go(func() error { return j.stop(ctx) })
	ending.Go(func() error { return t.audit(ctx, w, func(int, time.Time) {}) })
	if err := ending.Wait(); err != nil {
		return result, err
	}
	if size, err := t.size(ctx, committed); err != nil || size != last.size {
		return result, errors.Join(errors.New("the topic grew after the clock had stopped"), err)
	}
	if inspect != nil {
		err = inspect(t)
	}
	return result, err
}

// moment is a reading of the topic and the clocks.
type moment struct {
	at   time.Time
	size int64
	cpu  cpuTimes
}

// between gives the result of a job that moved so many records between two moments.
func (j job) between(first, last moment, records int) (result throughput, err error) {
	result.records, result.elapsed = records, last.at.Sub(first.at)
	result.cpu.add(first.cpu, last.cpu)
	result.peakMemory, err = j.peakMemory()
	return result, err
}

// watch polls the topic for its first written record and its last commit.
func (a *arena) watch(ctx context.Context, j job, t *topic, records int) (first, last moment, err error) {
	level := written
	last.at = time.Now()
	for err == nil {
		var now moment
		if now.size, err = t.size(ctx, level); err != nil {
			break
		}
		now.at = time.Now()
		switch still := now.at.Sub(last.at); {
		case level == written && now.size > 0:
			now.cpu, err = a.readCPU(j)
			first, level = now, committed
		case now.size > last.size:
			if now.size >= int64(records) {
				now.cpu, err = a.readCPU(j)
			}
			last = now
		case last.size >= int64(records) && still > quiet:
			return first, last, nil
		case still > patience:
			err = fmt.Errorf("stuck at about %d of %d records", last.size, records)
		}
		// Each look at many partitions costs the broker milliseconds.
		err = errors.Join(err, pause(ctx, pollInterval*time.Duration(max(1, t.partitions/200))))
	}
	return first, last, err
}
