package connect

import (
	"context"
	"net/http"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/draft"
	"sluice/app/internal/pipeline"
)

func (s *Server) pause(pause bool) rest.Handler {
	return s.read(func(r *http.Request, c item) (any, error) {
		_, err := s.setPaused(r.Context(), c, pause)
		return reply{code: http.StatusAccepted}, err
	})
}

// setPaused also ends a stop. A pause is the pipeline's own, so that sluice's commands see it too, and
// holds for a connector that cannot run until it is mended.
func (s *Server) setPaused(ctx context.Context, c item, pause bool) (item, error) {
	if err := s.checkName(c.name); err != nil {
		return c, err
	}
	change := func(controls *pipeline.Controls) { controls.Paused = pause }
	if err := s.Pipelines.Control(ctx, s.Documents, draft.PipelineName(c.name), change); err != nil || !c.Entry.Stopped {
		return c, err
	}
	return s.setStopped(ctx, c.name, false)
}

func (s *Server) setStopped(ctx context.Context, name string, stop bool) (item, error) {
	return s.edit(ctx, name, func(c *connector) error {
		c.Stopped = stop
		return nil
	})
}

func (s *Server) stop(r *http.Request) (any, error) {
	_, err := s.setStopped(r.Context(), r.PathValue("name"), true)
	return reply{code: http.StatusNoContent}, err
}

// startAgain has every replica resolve the references anew, and try stopped partitions at once.
func (s *Server) startAgain(ctx context.Context, name string) error {
	c, err := s.edit(ctx, name, func(*connector) error { return nil })
	if err != nil || c.Pipeline == nil {
		return err
	}
	return c.Pipeline.Restart(ctx)
}

func (s *Server) restart(r *http.Request, c item) (any, error) {
	withTasks, onlyFailed := isTrue(r, "includeTasks"), isTrue(r, "onlyFailed")
	if !withTasks && !onlyFailed {
		return reply{code: http.StatusNoContent}, s.startAgain(r.Context(), c.name)
	}
	status, marked := s.status(c, s.standingOf(r.Context(), c)), false
	mark := func(w *workStatus) {
		if w.State != stopped && (!onlyFailed || w.State == failed) {
			w.State, w.Trace, marked = restarting, "", true
		}
	}
	mark(&status.Connector)
	for i := range status.Tasks {
		if withTasks {
			mark(&status.Tasks[i].workStatus)
		}
	}
	if !marked {
		return reply{code: http.StatusAccepted, body: status}, nil
	}
	return reply{code: http.StatusAccepted, body: status}, s.startAgain(r.Context(), c.name)
}

func (s *Server) restartTask(r *http.Request, c item) (any, error) {
	if _, err := taskOf(r, c); err != nil {
		return nil, err
	}
	return reply{code: http.StatusNoContent}, s.startAgain(r.Context(), c.name)
}
