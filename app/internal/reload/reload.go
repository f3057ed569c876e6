// Package reload keeps the running pipelines in step with the resources folders.
package reload

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/supervisor"
	"sluice/components/wait"
)

const (
	origin     = "files"
	pollPeriod = 500 * time.Millisecond
	// settleTime is how long the files must stand still. Half of a file can be a valid Pipeline.
	settleTime = time.Second
	// removalTime is the same for an edit that removes a pipeline, as the middle of a slow copy does.
	removalTime = 5 * time.Second
	// retryPeriod is how often a refused edit is tried again, since what it refers to may have arrived.
	retryPeriod = 5 * time.Second
)

// Pipelines is what runs the definitions.
type Pipelines interface {
	Apply(ctx context.Context, origin string, definitions []supervisor.Definition) error
	Report(origin string, err error)
}

// Files are the resources folders of a running sluice.
type Files struct {
	Dirs  []string
	AppID string
	// Initial is what sluice started with.
	Initial *config.Resources
	// FixedComponents says that the Components of Initial are loaded for good, as without a sidecar.
	FixedComponents bool
	Secrets         config.SecretStores
	Pipelines       Pipelines
	Log             *slog.Logger

	running map[string]string // digests by name
	applied snapshot
	problem string
}

// Start runs the initial Pipelines.
func (f *Files) Start(ctx context.Context) error {
	f.applied = takeSnapshot(f.Dirs)
	return f.apply(ctx, f.Initial)
}

// Watch applies edits until ctx ends.
func (f *Files) Watch(ctx context.Context) {
	var seen snapshot // nil at first, as the files may have changed between Initial and Start
	var since, due time.Time
	for wait.For(ctx, pollPeriod) == nil {
		if current := takeSnapshot(f.Dirs); seen == nil || !maps.Equal(current, seen) {
			seen, since = current, time.Now()
			due = since.Add(settleTime)
		}
		if due.IsZero() || time.Now().Before(due) {
			continue
		}
		switch err := f.reload(ctx, seen, time.Since(since)); {
		case ctx.Err() != nil, errors.Is(err, errUnsettled):
		case err != nil:
			f.report(err)
			due = time.Now().Add(retryPeriod)
		default:
			f.applied, due = seen, time.Time{}
			if f.problem != "" {
				f.problem = ""
				f.Log.Info("the resources have no more mistakes")
			}
		}
	}
}

var errUnsettled = errors.New("the files may still be changing")

func (f *Files) reload(ctx context.Context, seen snapshot, stillFor time.Duration) error {
	resources, err := config.Load(f.Dirs, f.AppID)
	if !maps.Equal(takeSnapshot(f.Dirs), seen) {
		return errUnsettled
	}
	if err != nil {
		return err
	}
	if f.removesAny(resources) {
		for _, path := range slices.Sorted(maps.Keys(seen)) {
			if before, existed := f.applied[path]; existed && before != emptyFile && seen[path] == emptyFile {
				return fmt.Errorf("%s: the file is empty, as if writing it had failed; write it again, or delete it to remove its pipelines", path)
			}
		}
		if stillFor < removalTime {
			return errUnsettled
		}
	}
	if changed := resources.ChangedComponents(f.Initial); f.FixedComponents && len(changed) > 0 {
		return fmt.Errorf("new or changed Components (%s) are loaded only at start when there is no sidecar; restart sluice, or undo that edit", strings.Join(changed, ", "))
	}
	before := f.running
	if err := f.apply(ctx, resources); err != nil {
		return err
	}
	f.logChanges(before)
	return nil
}

func (f *Files) removesAny(resources *config.Resources) bool {
	missing := maps.Clone(f.running)
	for _, outline := range resources.Outlines {
		delete(missing, outline.Name)
	}
	return len(missing) > 0
}

func (f *Files) apply(ctx context.Context, resources *config.Resources) error {
	all, err := resources.Pipelines(ctx, f.Secrets)
	if err != nil {
		return err
	}
	definitions, digests := make([]supervisor.Definition, len(all)), map[string]string{}
	for i, settings := range all {
		// A source or a format keeps the settings that it borrowed from a Component until it is built anew.
		settings.Digest = resources.DigestWithComponents(settings)
		definitions[i], digests[settings.Name] = supervisor.Definition{Settings: settings, Resources: resources}, settings.Digest
	}
	if err := f.Pipelines.Apply(ctx, origin, definitions); err != nil {
		return err
	}
	f.running = digests
	return nil
}

func (f *Files) logChanges(before map[string]string) {
	for name, digest := range f.running {
		if old, existed := before[name]; !existed {
			f.Log.Info("reloaded: pipeline added", "pipeline", name)
		} else if old != digest {
			f.Log.Info("reloaded: pipeline changed", "pipeline", name)
		}
	}
	for name := range before {
		if _, kept := f.running[name]; !kept {
			f.Log.Info("reloaded: pipeline removed; its positions are kept", "pipeline", name)
		}
	}
}

func (f *Files) report(err error) {
	f.Pipelines.Report(origin, err)
	if err.Error() != f.problem {
		f.problem = err.Error()
		f.Log.Error("the edited resources are not applied; the pipelines run on as they were", "error", err)
	}
}
