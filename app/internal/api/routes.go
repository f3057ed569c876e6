package api

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"sluice/app/internal/operate"
)

const (
	prefix = "/api/v1/"
	// callTimeout bounds a call that is not a stream.
	callTimeout = 45 * time.Second
	// maxReaders is how many calls may read records at once, each with memory and connections of its own.
	maxReaders = 32
)

// OpenAPI describes the routes of this package.
//
//go:embed openapi.yaml
var OpenAPI []byte

var tooManyReaders = &failure{http.StatusTooManyRequests, fmt.Sprintf("%d calls are reading records already; end one, such as a tail", maxReaders)}

// PipelineName is the body of a call that takes nothing else.
type PipelineName struct {
	Pipeline string `json:"pipeline"`
}

func (s *Server) addOperatorRoutes() {
	type operator = operate.Operator
	handle, get, post := s.handleOwn, http.MethodGet, http.MethodPost
	handle(get, "openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(OpenAPI) // The caller has gone.
	})
	handle(get, "status", call(s, selection, func(o *operator, ctx context.Context, what operate.Selection) (operate.Status, error) {
		return o.StatusOf(ctx, what.Pipeline)
	}), "pipeline")
	handle(post, "pause", call(s, body[operate.Selection], (*operator).Pause))
	handle(post, "resume", call(s, body[operate.Selection], (*operator).Resume))
	handle(post, "send", s.send, "pipeline")
	handle(post, "skip", call(s, body[operate.Selection], (*operator).Skip))
	handle(get, "offsets", call(s, selection, (*operator).Offsets), "pipeline", "partition")
	handle(post, "offsets", call(s, body[operate.Move], (*operator).SetOffset))
	handle(get, "tail", s.reader(stream(s, selection, (*operator).Tail)), "pipeline", "partition")
	handle(get, "peek", s.reader(call(s, look, (*operator).Peek)), "pipeline", "partition", "from", "count")
	handle(post, "preview", s.reader(call(s, body[operate.Trial], (*operator).Preview)))
	handle(post, "replay", s.reader(stream(s, body[operate.Replay], (*operator).Replay)))
	handle(get, "errors", s.reader(call(s, look, func(o *operator, ctx context.Context, at operate.Look) (operate.Letters, error) {
		return o.ListLetters(ctx, at.Pipeline, at.Count)
	})), "pipeline", "count")
	handle(post, "errors/redrive", s.reader(stream(s, body[PipelineName], func(o *operator, ctx context.Context, name PipelineName, report func(operate.Progress) error) error {
		return o.Redrive(ctx, name.Pipeline, report)
	})))
}

func (s *Server) reader(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.readers <- struct{}{}:
			defer func() { <-s.readers }()
			next(w, r)
		default:
			tooManyReaders.write(w)
		}
	}
}

func call[In, Out any](s *Server, read func(*http.Request) (In, *failure), do func(*operate.Operator, context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, mistake := read(r)
		if mistake != nil {
			mistake.write(w)
			return
		}
		ctx, cancel := context.WithTimeoutCause(r.Context(), callTimeout, fmt.Errorf("the brokers gave no answer within %s", callTimeout))
		defer cancel()
		out, err := do(s.Operator(), ctx, in)
		if err != nil {
			failureOf(err).write(w)
			return
		}
		writeJSON(w, http.StatusOK, out)
	}
}

// stream answers with one JSON value a line. After the first, an error can only end the answer.
func stream[In, Out any](s *Server, read func(*http.Request) (In, *failure), do func(*operate.Operator, context.Context, In, func(Out) error) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, mistake := read(r)
		if mistake != nil {
			mistake.write(w)
			return
		}
		control, lines, begun := http.NewResponseController(w), json.NewEncoder(w), false
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("Cache-Control", "no-store")
		err := do(s.Operator(), r.Context(), in, func(out Out) error {
			begun = true
			return errors.Join(control.SetWriteDeadline(time.Now().Add(writeTimeout)), lines.Encode(out), control.Flush())
		})
		if err != nil && !begun {
			failureOf(err).write(w)
		}
	}
}

func failureOf(err error) *failure {
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, operate.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, operate.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, operate.ErrConflict):
		status = http.StatusConflict
	}
	return &failure{status, err.Error()}
}

func selection(r *http.Request) (operate.Selection, *failure) {
	query := r.URL.Query()
	return operate.Selection{Pipeline: query.Get("pipeline"), Partition: query.Get("partition")}, nil
}

func look(r *http.Request) (at operate.Look, _ *failure) {
	query := r.URL.Query()
	at.Selection, _ = selection(r)
	at.From = query.Get("from")
	if text := query.Get("count"); text != "" {
		var err error
		if at.Count, err = strconv.Atoi(text); err != nil {
			return at, &failure{http.StatusBadRequest, fmt.Sprintf("count is %.40q; give a whole number", text)}
		}
	}
	return at, nil
}

// body refuses an unknown field, as a mistyped partition would otherwise mean all of them.
func body[In any](r *http.Request) (in In, _ *failure) {
	text, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return in, tooLarge
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err == nil {
		err = decoder.Decode(&in)
	}
	if err == nil && decoder.More() {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return in, &failure{http.StatusBadRequest, fmt.Sprintf("the body is not the JSON object that %sopenapi.yaml describes: %.300v", prefix, err)}
	}
	return in, nil
}
