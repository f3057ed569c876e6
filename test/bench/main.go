// Command bench runs sluice beside Kafka Connect on the same brokers, and prints the results as Markdown. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	connectName  = "connect"
	sidecarName  = string(replica.Sidecar)
	embeddedName = string(replica.Embedded)

	throughputPart = "throughput"
	latencyPart    = "latency"
)

var allContenders = []string{connectName, sidecarName, embeddedName}

type options struct {
	records, rounds   int
	least             time.Duration
	scale             float64
	contenders, parts []string
}

func main() {
	o := options{contenders: allContenders, parts: append([]string{throughputPart, latencyPart}, slices.Sorted(maps.Keys(jobs))...)}
	flag.IntVar(&o.records, "records", 4_000_000, "records in the stream")
	flag.Float64Var(&o.scale, "scale", 1, "of the other jobs' inputs; under 1, a run shows only that a job works")
	flag.IntVar(&o.rounds, "rounds", 3, "measured runs of each contender")
	flag.DurationVar(&o.least, "least", 5*time.Second, "a throughput run repeats the stream until it has measured this long")
	subsetFlag(&o.contenders, "contenders")
	subsetFlag(&o.parts, "parts")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// subsetFlag defines a flag that narrows a list, and keeps its order.
func subsetFlag(list *[]string, name string) {
	all := *list
	flag.Func(name, "some of "+strings.Join(all, ",")+" (default all)", func(value string) error {
		chosen := strings.Split(value, ",")
		*list = slices.DeleteFunc(slices.Clone(all), func(item string) bool { return !slices.Contains(chosen, item) })
		if len(*list) != len(chosen) {
			return errors.New("choose from " + strings.Join(all, ","))
		}
		return nil
	})
}

func run(ctx context.Context, o options) error {
	if o.records < 1 || o.rounds < 1 || flag.NArg() > 0 {
		return errors.New("bench takes only flags, with -records and -rounds of 1 or more; see -help")
	}
	if _, err := replica.Build(ctx); err != nil {
		return err
	}
	dir, err := stack.NewDir("bench")
	if err != nil {
		return err
	}
	defer dir.Remove()
	a, err := startArena(ctx)
	if err != nil {
		return err
	}
	defer a.Stop()
	a.dir = dir.Path
	if slices.Contains(o.parts, throughputPart) || slices.Contains(o.parts, latencyPart) {
		if err := a.compareBridges(ctx, o); err != nil {
			return err
		}
	}
	return a.runJobs(ctx, o)
}

func (a *arena) compareBridges(ctx context.Context, o options) (err error) {
	var peer *worker
	if slices.Contains(o.contenders, connectName) {
		if peer, err = startWorker(ctx, a.Brokers, a.dir); err != nil {
			return err
		}
		defer peer.Kill()
	}
	contenders := func(connectSettings map[string]string) map[string]contender {
		return map[string]contender{
			connectName:  connect{peer, connectSettings},
			sidecarName:  sluice{replica.Sidecar, a},
			embeddedName: sluice{replica.Embedded, a},
		}
	}

	var r results
	if slices.Contains(o.parts, throughputPart) {
		if r.throughput, err = a.compareThroughput(ctx, o, contenders(handTuned)); err != nil {
			return err
		}
	}
	if slices.Contains(o.parts, latencyPart) {
		if r.latency, err = a.compareLatency(ctx, o, contenders(nil)); err != nil {
			return err
		}
	}
	fmt.Printf("One stream of %d keyed JSON records of %d B into %d partitions, as structured CloudEvents, exactly once.\n", o.records, bodyBytes, partitions)
	fmt.Printf("Medians of %d alternating rounds; memory is the highest of them.\nHardware, shared with both brokers: %s.\n", o.rounds, hardware())
	r.printTargets(os.Stdout)
	r.printDetails(os.Stdout)
	return nil
}
