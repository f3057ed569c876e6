package api

import (
	"fmt"
	"net/http"

	"sluice/app/internal/pipeline"
)

func (s *Server) addHealthRoutes() {
	s.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	s.routes.HandleFunc("GET /healthz/started", func(w http.ResponseWriter, _ *http.Request) {
		if s.pipelines.Load() == nil {
			starting.write(w)
			return
		}
		fmt.Fprintln(w, "started")
	})
	s.routes.HandleFunc("GET /readyz", s.ready)
}

// outline is what anyone may know of a pipeline.
type outline struct {
	Name  string             `json:"name"`
	State pipeline.Condition `json:"state"`
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	pipelines := s.pipelines.Load()
	answer := struct {
		Ready     bool  `json:"ready"`
		Pipelines []any `json:"pipelines"`
	}{pipelines != nil, []any{}}
	if pipelines != nil {
		trusted := s.guard.admit(r, s.guard.admin) == nil
		for _, p := range pipelines.Pipelines() {
			status := p.Status()
			answer.Ready = answer.Ready && status.State.Healthy()
			if trusted {
				answer.Pipelines = append(answer.Pipelines, status)
			} else {
				answer.Pipelines = append(answer.Pipelines, outline{status.Name, status.State})
			}
		}
	}
	code := http.StatusOK
	if !answer.Ready {
		code = http.StatusServiceUnavailable
	}
	writeJSON(w, code, answer)
}
