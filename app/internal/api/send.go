package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sluice/app/internal/record"
	"sluice/app/internal/sink/function/bus"
	source "sluice/app/internal/source/http"
	"sluice/app/internal/source/http/inbox"
	"sluice/app/internal/supervisor"
)

// Sent is the answer to a request of the one-way client.
type Sent struct {
	Pipeline string `json:"pipeline"`
	Messages int    `json:"messages"`
}

func (s *Server) send(w http.ResponseWriter, r *http.Request) {
	sent, failed := s.submit(r)
	if failed == nil {
		writeJSON(w, http.StatusOK, sent)
		return
	}
	failed.write(w)
}

func (s *Server) submit(r *http.Request) (Sent, *failure) {
	name := r.URL.Query().Get("pipeline")
	p := s.pipelines.Load().Pipeline(name)
	if mistake := checkBus(p, name); mistake != nil {
		return Sent{}, mistake
	}
	text, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return Sent{}, tooLarge
	}
	document, parseErr := bus.Parse(text)
	if err := errors.Join(err, parseErr); err != nil {
		return Sent{}, &failure{http.StatusBadRequest, err.Error()}
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), callTimeout, fmt.Errorf("the brokers gave no answer within %s", callTimeout))
	defer cancel()
	request := record.Record{Time: time.Now().UnixMilli(), Value: text, Headers: source.TraceHeaders(r.Header)}
	switch err := p.Stages[0].Source.(*source.Source).Submit(ctx, []record.Record{request}); {
	case err == nil:
		return Sent{name, len(document.Send) + len(document.Publish)}, nil
	case errors.As(err, new(*inbox.RefusedError)):
		return Sent{}, &failure{http.StatusUnprocessableEntity, "nothing was sent: " + err.Error()}
	case errors.Is(err, inbox.ErrFull):
		return Sent{}, &failure{http.StatusTooManyRequests, "nothing was sent: " + err.Error()}
	default:
		return Sent{}, &failure{http.StatusServiceUnavailable, "either all messages were sent or none: " + err.Error()}
	}
}

func checkBus(p *supervisor.Pipeline, name string) *failure {
	switch {
	case p == nil:
		return &failure{http.StatusNotFound, fmt.Sprintf(`there is no pipeline %.100q; "sluice status" lists them`, name)}
	case p.Settings.Sink.Bus == nil:
		return &failure{http.StatusConflict, fmt.Sprintf("pipeline %s has no sink.bus; add a pipeline with source.http and that sink", name)}
	}
	return nil
}
