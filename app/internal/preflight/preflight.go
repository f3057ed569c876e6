// Package preflight tries a pipeline's connections and permissions. It writes nothing, and takes
// nothing from a sluice that runs.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

// Result is how a check ended.
type Result string

// The results.
const (
	OK        Result = "ok"
	Failed    Result = "failed"
	Unchecked Result = "unchecked"
)

// Finding is the outcome of one check. The Detail of a failure holds its remedy.
type Finding struct {
	Subject string `json:"subject"`
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
}

// inspection gathers the findings of one pipeline.
type inspection struct {
	settings *config.Pipeline
	env      assemble.Env
	timeout  time.Duration
	findings []Finding
}

// Check gives each step up to timeout.
func Check(ctx context.Context, settings *config.Pipeline, env assemble.Env, timeout time.Duration) []Finding {
	env.Runtime, env.Budget = inert{env.Runtime}, pipeline.NewBudget()
	in := &inspection{settings: settings, env: env, timeout: timeout}
	assembly, err := assemble.Build(ctx, settings, env)
	if err != nil {
		return []Finding{{"settings", Failed, err.Error()}}
	}
	defer assembly.Close()
	partitions := in.checkSource(ctx, assembly.Stages[0].Source)
	in.checkKafka(ctx, assembly.StageOptions("").Group, in.sourceNames(partitions))
	for _, check := range assembly.Checks {
		in.try(ctx, "sink", func(ctx context.Context) (string, error) { return "connected", check(ctx) })
	}
	if settings.Sink.Function != nil {
		in.skip("sink", "a function cannot be tried without calling it")
	}
	if settings.Sink.Bus != nil {
		in.skip("sink", "its topics are tried only when it runs")
	} else if len(assembly.Stages) > 1 {
		in.skip("saga", "its own topic and group are tried only when it runs")
	}
	return in.findings
}

// uncertain is the outcome of a check that can tell neither way.
type uncertain string

func (u uncertain) Error() string { return string(u) }

// try notes the outcome of a check.
func (in *inspection) try(ctx context.Context, subject string, check func(context.Context) (string, error)) {
	ctx, cancel := context.WithTimeout(ctx, in.timeout)
	defer cancel()
	detail, err := check(ctx)
	in.note(subject, detail, err)
}

func (in *inspection) note(subject, detail string, err error) {
	finding := Finding{subject, OK, detail}
	if err != nil {
		finding.Result, finding.Detail = Failed, err.Error()
	}
	if errors.As(err, new(uncertain)) {
		finding.Result = Unchecked
	}
	if errors.Is(err, context.DeadlineExceeded) {
		finding.Detail += fmt.Sprintf("; nothing answered in %s: check the addresses that are set and that the brokers advertise, or raise --timeout", in.timeout)
	}
	// A refused login fails each stream alike.
	if !slices.Contains(in.findings, finding) {
		in.findings = append(in.findings, finding)
	}
}

func (in *inspection) skip(subject, reason string) {
	in.findings = append(in.findings, Finding{subject, Unchecked, reason})
}

// checkSource gives the partitions that it could reach.
func (in *inspection) checkSource(ctx context.Context, source pipeline.Source) []string {
	if http := in.settings.Source.HTTP; http != nil {
		in.note("source", "takes events at "+http.Path, nil)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, in.timeout)
	defer cancel()
	lanes, listErr := source.Lanes(ctx)
	found, failures := make([][]string, len(lanes)), make([]error, len(lanes))
	var asking errgroup.Group
	asking.SetLimit(16)
	for i, lane := range lanes {
		asking.Go(func() error {
			ends, err := lane.End(ctx)
			found[i], failures[i] = slices.Collect(maps.Keys(ends)), err
			return err
		})
	}
	if cmp.Or(asking.Wait(), listErr) == nil {
		in.note("source", fmt.Sprintf("partitions found: %d", len(slices.Concat(found...))), nil)
	}
	for _, err := range append(failures, listErr) {
		if err != nil && !pipeline.IsStop(err) && !errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w; check that the broker runs, and the address and TLS settings of the source", err)
		}
		if err != nil {
			in.note("source", "", err)
		}
	}
	return slices.Concat(found...)
}

// sourceNames gives what $source stands for.
func (in *inspection) sourceNames(partitions []string) (names []string) {
	names = in.settings.Source.Names()
	if in.settings.Source.Kafka != nil { // whose pattern names none
		for _, partition := range partitions {
			topic, _, _ := config.SplitPartition(partition)
			names = append(names, topic)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
