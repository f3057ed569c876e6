package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/app/internal/catalog"
	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
	"sluice/components/wait"
)

const installRetry = 2 * time.Second

// Install creates or replaces connectors from the operator's own files, all or none, and runs all
// that are stored. It waits out an outage. A file's state counts only for a new connector.
func (s *Server) Install(ctx context.Context, files []connect.Connector, pauseNew bool) (err error) {
	if s.connectors == nil {
		return s.Unusable
	}
	byName := map[string]connect.Connector{}
	for _, file := range files {
		if pauseNew && file.State == running {
			file.State = paused
		}
		byName[file.Name()] = file
		if failure := s.admit(ctx, file.Name(), &connector{Config: file.Config, Trusted: true}); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", file.From, failure))
		}
	}
	toPause := map[string]bool{}
	for err == nil {
		failure := s.install(ctx, byName, toPause)
		if failure == nil || pipeline.IsStop(failure) {
			return failure
		}
		s.Pipelines.Env().Log.Warn("cannot store the connectors yet", "error", failure)
		err = wait.For(ctx, installRetry)
	}
	return err
}

// install keeps in toPause the new connectors that are stopped only until their pause is stored.
func (s *Server) install(ctx context.Context, files map[string]connect.Connector, toPause map[string]bool) error {
	if err := s.connectors.Store(ctx, slices.Sorted(maps.Keys(files)), func(name string, old *connector) (*connector, error) {
		file := files[name]
		switch {
		case old == nil:
			toPause[name] = file.State == paused
			return &connector{Config: file.Config, Stopped: file.State != running, Trusted: true}, nil
		case old.Trusted && maps.Equal(old.Config, file.Config):
			return nil, catalog.ErrUnchanged
		}
		return &connector{Config: file.Config, Stopped: old.Stopped, Trusted: true}, nil
	}); err != nil {
		return err
	}
	items, err := s.items(ctx)
	for name, pause := range toPause {
		if err == nil && pause {
			_, err = s.setPaused(ctx, item{items[name], name}, true)
		}
	}
	return err
}

// Failures says why stored connectors cannot run.
func (s *Server) Failures() (err error) {
	if s.connectors == nil {
		return nil
	}
	items := s.connectors.Items()
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if failure := items[name].Failure; failure != nil {
			err = errors.Join(err, fmt.Errorf("connector %s: %w", name, failure))
		}
	}
	return err
}
