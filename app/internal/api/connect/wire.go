package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
)

// requestTimeout answers before the listener's own limit would cut the connection.
const requestTimeout = 25 * time.Second

// handler gives the body of a 200, or a reply.
type handler func(*http.Request) (any, error)

// reply is an answer with another code. A nil body is none.
type reply struct {
	code     int
	body     any
	location string
}

// apiError is also the body of its answer.
type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func failf(code int, format string, args ...any) error {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

// methods are the handlers of one path.
type methods map[string]handler

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	result, err := m.answer(r.WithContext(ctx))
	answer, isReply := result.(reply)
	switch {
	case err != nil:
		refusal := explain(err)
		answer = reply{code: refusal.Code, body: refusal}
	case !isReply:
		answer = reply{code: http.StatusOK, body: result}
	}
	if answer.location != "" {
		w.Header().Set("Location", "http://"+r.Host+answer.location)
	}
	if answer.body == nil {
		w.WriteHeader(answer.code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.code)
	_ = json.NewEncoder(w).Encode(answer.body) // The caller has gone.
}

func (m methods) answer(r *http.Request) (any, error) {
	switch {
	case m == nil:
		return nil, failf(http.StatusNotFound, "HTTP 404 Not Found")
	case m[r.Method] == nil:
		return nil, failf(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed")
	}
	return m[r.Method](r)
}

func explain(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	switch {
	case errors.As(err, new(*connect.InvalidError)):
		return &apiError{http.StatusBadRequest, err.Error() + "\nYou can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`"}
	case errors.As(err, new(*pipeline.RangeError)), errors.Is(err, pipeline.ErrNoPartition):
		return &apiError{http.StatusBadRequest, err.Error()}
	}
	return &apiError{http.StatusInternalServerError, err.Error()}
}

// readBody decodes a request's JSON.
func readBody(r *http.Request, into any) error {
	if label := r.Header.Get("Content-Type"); label != "" {
		if media, _, _ := mime.ParseMediaType(label); media != "application/json" {
			return failf(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type; send Content-Type: application/json")
		}
	}
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return failf(http.StatusRequestEntityTooLarge, "The body is too large: %v", err)
	}
	if err == nil {
		err = connect.DecodeJSON(body, into)
	}
	if err != nil {
		return failf(http.StatusBadRequest, "The body cannot be read: %v", err)
	}
	return nil
}
