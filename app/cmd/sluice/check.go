package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/preflight"
)

type checkFlags struct {
	resourceFlags
	output  outputFormat
	connect bool
	timeout time.Duration
}

type checkReport struct {
	OK        bool              `json:"ok"`
	Mistakes  []checkMistake    `json:"mistakes"`
	Pipelines []checkedPipeline `json:"pipelines"`
}

type checkMistake struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Setting string `json:"setting,omitempty"`
	Problem string `json:"problem"`
}

type checkedPipeline struct {
	Name      string              `json:"name"`
	Guarantee string              `json:"guarantee,omitempty"`
	Checks    []preflight.Finding `json:"checks,omitempty"`
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate a resources folder, and with --connect its connections",
		Long: `Check reads the Components and Pipelines of a resources folder, as "sluice run" does.

If all is well, it prints each pipeline with its guarantee. Otherwise it prints every
mistake with its file, line, setting and remedy, and exits with status 1.

By itself it connects to nothing and resolves no secretKeyRef, envRef or fileRef, so it
needs no credentials. With --connect it also tries logins, TLS, streams, topics and ACLs,
and gives the remedy for each failure. That writes nothing and disturbs no running sluice.`,
		Example: `  sluice check
  sluice check --connect -o json
  sluice check --resources-path ./dapr --resources-path ./pipelines --app-id bridge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			pipelines, mistakes := flags.check(cmd.Context())
			report := newCheckReport(pipelines, mistakes)
			err := printAs(flags.output, cmd, report, report.print)
			if err = cmp.Or(mistakes, err); err == nil && !report.OK {
				return errors.New("a connection check failed")
			}
			return err
		},
	}
	flags.register(cmd)
	registerOutput(cmd, &flags.output)
	cmd.Flags().BoolVar(&flags.connect, "connect", false, "also resolve references and try every connection")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 15*time.Second, "longest wait for each step of --connect")
	return cmd
}

func (f *checkFlags) check(ctx context.Context) ([]checkedPipeline, error) {
	resources, err := f.load()
	if err == nil {
		err = assemble.CheckSchemas(resources)
	}
	if err != nil {
		return nil, err
	}
	checked := make([]checkedPipeline, len(resources.Outlines))
	for i, outline := range resources.Outlines {
		checked[i] = checkedPipeline{Name: outline.Name, Guarantee: outline.Guarantee}
	}
	if !f.connect {
		return checked, nil
	}
	runtime, err := f.runtime(ctx, resources)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	pipelines, err := resources.Pipelines(ctx, runtime)
	if err != nil {
		return nil, err
	}
	// What would be logged is in the findings.
	env := assemble.Env{Runtime: runtime, Resources: resources, AppID: f.appID, Replica: "check", Log: slog.New(slog.DiscardHandler)}
	var checking errgroup.Group
	checking.SetLimit(8)
	for i, settings := range pipelines {
		checking.Go(func() error {
			checked[i].Checks = preflight.Check(ctx, settings, env, f.timeout)
			return ctx.Err()
		})
	}
	return checked, checking.Wait()
}

// runtime is the sidecar if there is one, since only that can reach Dapr's secret stores.
func (f *checkFlags) runtime(ctx context.Context, resources *config.Resources) (dapr.Runtime, error) {
	endpoint := dapr.SidecarEndpoint()
	if endpoint == "" {
		return dapr.NewEmbedded(resources, f.appID, slog.Default()), nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	return dapr.ConnectSidecar(ctx, endpoint, slog.Default())
}

func newCheckReport(pipelines []checkedPipeline, err error) checkReport {
	report := checkReport{OK: err == nil, Mistakes: []checkMistake{}, Pipelines: append([]checkedPipeline{}, pipelines...)}
	mistakes, located := errors.AsType[config.Mistakes](err)
	if err != nil && !located {
		mistakes = config.Mistakes{{Problem: err.Error()}}
	}
	for _, m := range mistakes {
		report.Mistakes = append(report.Mistakes, checkMistake{m.File, m.Line, m.Setting, m.Problem})
	}
	for _, p := range pipelines {
		report.OK = report.OK && !slices.ContainsFunc(p.Checks, func(f preflight.Finding) bool { return f.Result == preflight.Failed })
	}
	return report
}

func (r checkReport) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, p := range r.Pipelines {
		fmt.Fprintf(table, "%s: %s\n", p.Name, cmp.Or(p.Guarantee, "guarantee decided at start (its Components are referenced, or not in the folder)"))
		for _, f := range p.Checks {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", f.Result, inert(f.Subject), inert(strings.ReplaceAll(f.Detail, "\n", "; ")))
		}
	}
	if r.OK && len(r.Pipelines) == 0 {
		fmt.Fprintln(table, "the Components are valid; there is no Pipeline")
	}
	return table.Flush()
}
