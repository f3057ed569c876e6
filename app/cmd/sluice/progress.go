package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
	"sluice/components/wait"
)

// bar is a progress bar that appears once its total is known.
type bar struct {
	out   io.Writer
	label string
	drawn *progressbar.ProgressBar
}

func (b *bar) set(done, total int64) {
	if total == 0 {
		return
	}
	if b.drawn == nil {
		b.drawn = progressbar.NewOptions64(total, progressbar.OptionSetWriter(b.out), progressbar.OptionSetDescription(b.label),
			progressbar.OptionShowCount(), progressbar.OptionSetWidth(30), progressbar.OptionSetRenderBlankState(true))
	}
	if b.drawn.GetMax64() != total {
		b.drawn.ChangeMax64(total)
	}
	_ = b.drawn.Set64(done) // A terminal that has gone needs no bar.
	// A log line then takes the bar's place, and does not follow it.
	fmt.Fprint(b.out, "\r")
}

func (b *bar) leave() {
	if b.drawn != nil {
		fmt.Fprintln(b.out)
	}
}

// followJob shows a replay or a redrive until it ends. As JSON, only the last report is printed.
func followJob(cmd *cobra.Command, remote *remoteFlags, r request, label string, summary func(operate.Progress) string) error {
	stderr := cmd.ErrOrStderr()
	progress := bar{out: stderr, label: label}
	var last operate.Progress
	begun := false
	err := followLines(cmd.Context(), remote, r, func(now operate.Progress) (bool, error) {
		if now.Waiting != "" && now.Waiting != last.Waiting {
			fmt.Fprintln(stderr, "waiting:", inertLines(now.Waiting))
		}
		if last, begun = now, true; isTerminal(stderr) {
			progress.set(now.Done, now.Total)
		}
		return !now.Finished && now.Error == "", nil
	})
	progress.leave()
	switch {
	case err != nil && begun:
		return fmt.Errorf("interrupted at %d of %d: %w; repeat the command to go on", last.Done, last.Total, err)
	case err != nil:
	case remote.wantsJSON():
		err = printJSON(cmd.OutOrStdout(), last, "  ")
	case last.Finished:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), summary(last))
	}
	if last.Error != "" {
		return errors.New(inertLines(last.Error))
	}
	return err
}

// showBacklog draws how much of what the sources held at first is committed, until hide is called.
func showBacklog(ctx context.Context, operator *operate.Operator, out io.Writer) (hide func()) {
	drawing, stop := context.WithCancel(ctx)
	progress, seen := bar{out: out, label: "committed"}, backlog{}
	var running sync.WaitGroup
	running.Go(func() {
		for wait.For(drawing, 200*time.Millisecond) == nil {
			progress.set(seen.measure(operator.Status(drawing)))
		}
	})
	return func() {
		stop()
		running.Wait()
		if progress.drawn != nil && ctx.Err() == nil {
			progress.set(seen.measure(operator.FreshStatus(ctx)))
		}
		progress.leave()
	}
}

// backlog remembers where each partition stood when it was first seen.
type backlog map[operate.Selection]*struct{ start, at, end int64 }

func (b backlog) measure(status operate.Status) (done, total int64) {
	for _, p := range status.Pipelines {
		for _, row := range p.Partitions {
			switch name := (operate.Selection{Pipeline: p.Name, Partition: row.Name}); {
			case b[name] != nil && row.Position != nil:
				b[name].at = min(max(*row.Position, b[name].start), b[name].end)
			case row.Lag != nil:
				b[name] = &struct{ start, at, end int64 }{*row.Position, *row.Position, *row.Position + *row.Lag}
			}
		}
	}
	for _, s := range b {
		done, total = done+s.at-s.start, total+s.end-s.start
	}
	return done, total
}
