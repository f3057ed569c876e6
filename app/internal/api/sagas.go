package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/saga"
)

const (
	defaultSagas = 100
	maxSagas     = 10_000
)

type sagaQuery struct {
	stage      *pipeline.Pipeline
	id, prefix string
	count      int
}

// HandleSagas adds the routes that read sagas.
func (s *Server) HandleSagas() {
	s.handleOwn(http.MethodGet, "sagas", s.reader(call(s, s.sagaQuery, func(_ *operate.Operator, ctx context.Context, q sagaQuery) (saga.Page, error) {
		return saga.List(ctx, q.stage, q.prefix, q.count)
	})), "pipeline", "prefix", "count")
	s.handleOwn(http.MethodGet, "saga", call(s, s.sagaQuery, func(_ *operate.Operator, ctx context.Context, q sagaQuery) (*saga.Saga, error) {
		found, err := saga.Find(ctx, q.stage, q.id)
		if found == nil && err == nil {
			err = notOpenError(q.id)
		}
		return found, err
	}), "pipeline", "id")
}

type notOpenError string

func (id notOpenError) Error() string {
	return fmt.Sprintf("saga %.200q is not open: it has not begun, or is complete", string(id))
}
func (notOpenError) Unwrap() error { return operate.ErrNotFound }

func (s *Server) sagaQuery(r *http.Request) (sagaQuery, *failure) {
	query := r.URL.Query()
	q, name := sagaQuery{id: query.Get("id"), prefix: query.Get("prefix"), count: defaultSagas}, query.Get("pipeline")
	if text := query.Get("count"); text != "" {
		if q.count, _ = strconv.Atoi(text); q.count < 1 || q.count > maxSagas {
			return q, &failure{http.StatusBadRequest, fmt.Sprintf("count is %.40q; give a number from 1 to %d", text, maxSagas)}
		}
	}
	switch p := s.pipelines.Load().Pipeline(name); {
	case p == nil:
		return q, &failure{http.StatusNotFound, fmt.Sprintf(`there is no pipeline %.100q; "sluice status" lists them`, name)}
	case len(p.Stages) < 2 || p.Settings.Sink.Function == nil:
		return q, &failure{http.StatusConflict, fmt.Sprintf("pipeline %s has no sink.function.saga", name)}
	default:
		q.stage = p.Stages[1]
		return q, nil
	}
}
