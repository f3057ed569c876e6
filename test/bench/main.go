// Command bench runs sluice beside its peers on the same brokers, and prints the results as one Markdown table. It needs Linux.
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
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/test/replica"
	"sluice/test/stack"
)

type options struct {
	rounds            int
	scale             float64
	contenders, parts []string
	only              regexp.Regexp
	docs              string
}

func main() {
	o := options{parts: inOrder(slices.Collect(maps.Keys(jobs)))}
	flag.Float64Var(&o.scale, "scale", 1, "of the inputs; under 1, a run shows only that a job works")
	flag.IntVar(&o.rounds, "rounds", 3, "measured runs of each contender")
	flag.TextVar(&o.only, "only", regexp.MustCompile(""), "of the bridge's workloads, those whose names match")
	flag.StringVar(&o.docs, "save", "", "a folder whose benchmark.md and benchmark.svg get the results")
	flag.Func("parts", "some of "+strings.Join(o.parts, ",")+" (default all)", func(value string) error {
		if o.parts = strings.Split(value, ","); slices.ContainsFunc(o.parts, func(part string) bool { return jobs[part] == nil }) {
			return errors.New("no such part")
		}
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	if o.rounds < 1 || o.scale <= 0 || flag.NArg() > 0 {
		return errors.New("bench takes only flags, with -rounds and -scale above 0; see -help")
	}
	if o.docs != "" && (o.scale != 1 || o.only.String() != "") {
		return errors.New("-save takes whole parts at full size: leave out -scale and -only")
	}
	if _, err := replica.Build(ctx); err != nil {
		return err
	}
	dir, err := stack.NewDir("bench")
	if err != nil {
		return err
	}
	defer dir.Remove()
	a, err := startArena(ctx, dir.Path)
	if err != nil {
		return err
	}
	defer a.close()
	return a.runJobs(ctx, o)
}

// runJobs goes on after a job that fails, so that one failure does not cost the others' figures.
func (a *arena) runJobs(ctx context.Context, o options) (failures error) {
	results := table{}
	defer func() { fmt.Print(results) }()
	for _, part := range o.parts {
		if ctx.Err() != nil {
			break
		}
		began := time.Now()
		rows, err := jobs[part](ctx, a, o)
		for _, r := range rows {
			results.add(part, o.rounds, r)
		}
		log.Printf("%s took %s\n%s", part, time.Since(began).Round(time.Second), strings.Join(results[part], ""))
		if err == nil && o.docs != "" {
			err = table{part: results[part]}.save(o.docs, a.headline)
		}
		if err != nil {
			log.Print(err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", part, err))
		}
	}
	return failures
}
