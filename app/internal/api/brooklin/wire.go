package brooklin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"sluice/app/internal/brooklin"
	"sluice/app/internal/connect"
	"sluice/app/internal/supervisor"
)

const (
	// requestTimeout answers before the listener's own limit would cut the connection.
	requestTimeout = 25 * time.Second
	protocolHeader = "X-RestLi-Protocol-Version"
)

// handler gives the body of a 200, which is empty for nil, or a created.
type handler func(*http.Request) (any, error)

// created is the name of a new datastream, as it stands in a URL.
type created string

// apiError is also the body of its answer.
type apiError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func failf(status int, format string, args ...any) error {
	return &apiError{status, fmt.Sprintf(format, args...)}
}

// methods are the handlers of one path. They answer as Rest.li does, in both versions of its protocol.
type methods map[string]handler

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	var body any
	err := failf(http.StatusMethodNotAllowed, "%s is not allowed here", r.Method)
	if handle := m[r.Method]; handle != nil {
		body, err = handle(r.WithContext(ctx))
	}
	status, header := http.StatusOK, w.Header()
	header.Set(protocolHeader, cmp.Or(r.Header.Get(protocolHeader), "1.0.0"))
	if id, isNew := body.(created); err != nil {
		refusal := explain(err)
		status, body = refusal.Status, refusal
		header.Set("X-RestLi-Error-Response", "true")
		header.Set("X-LinkedIn-Error-Response", "true")
	} else if isNew {
		status, body = http.StatusCreated, nil
		header.Set("X-RestLi-Id", string(id))
		header.Set("X-LinkedIn-Id", string(id))
		header.Set("Location", "/datastream/"+string(id))
	}
	if body == nil {
		w.WriteHeader(status)
		return
	}
	header.Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

func explain(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	status := http.StatusInternalServerError
	switch refusal, isRefusal := errors.AsType[*brooklin.Refusal](err); {
	case isRefusal && refusal.WrongState:
		status = http.StatusMethodNotAllowed
	case isRefusal:
		status = http.StatusBadRequest
	case errors.Is(err, supervisor.ErrNameTaken):
		status = http.StatusConflict
	}
	return &apiError{status, err.Error()}
}

// readBody takes an empty body for an empty object.
func readBody(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return failf(http.StatusRequestEntityTooLarge, "the body is too large: %v", err)
	}
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = connect.DecodeJSON(body, into)
	}
	if err != nil {
		return brooklin.Invalid("the body cannot be read: %v", err)
	}
	return nil
}

// page gives the part of a collection that start and count ask for, and all of it without count.
func page[T any](r *http.Request, all []T) (any, error) {
	paging := map[string]int{"start": 0, "count": len(all)}
	for name := range paging {
		if text := r.URL.Query().Get(name); text != "" {
			number, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return nil, brooklin.Invalid("%s must be a number from 0", name)
			}
			paging[name] = int(number)
		}
	}
	rest := all[min(paging["start"], len(all)):]
	return map[string]any{
		"elements": append([]T{}, rest[:min(paging["count"], len(rest))]...),
		"paging":   map[string]any{"start": paging["start"], "count": paging["count"], "total": len(all), "links": []any{}},
	}, nil
}
