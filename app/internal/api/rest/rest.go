// Package rest is what the APIs of Kafka Connect and Brooklin share: JSON in, and JSON or a refusal out.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Timeout answers before the listener's own limit would cut the connection.
const Timeout = 25 * time.Second

// Handler gives the body of an answer.
type Handler func(*http.Request) (any, error)

// Call gives the handler a deadline.
func (h Handler) Call(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), Timeout)
	defer cancel()
	return h(r.WithContext(ctx))
}

type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

// Failf gives an error that knows its status.
func Failf(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// Explain gives the status and message of an error from Failf. Any other is the server's fault.
func Explain(err error) (status int, message string) {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known.status, known.message
	}
	return http.StatusInternalServerError, err.Error()
}

// ReadBody refuses a body that is over the listener's limit, or that decode refuses.
func ReadBody(r *http.Request, decode func([]byte) error) error {
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return Failf(http.StatusRequestEntityTooLarge, "the body is too large: %v", err)
	}
	if err == nil {
		err = decode(body)
	}
	if err != nil {
		return Failf(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
	return nil
}

// Write sends no body for nil.
func Write(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}
