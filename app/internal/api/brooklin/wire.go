package brooklin

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/brooklin"
	"sluice/app/internal/connect"
	"sluice/app/internal/supervisor"
)

const protocolHeader = "X-RestLi-Protocol-Version"

// created is the name of a new datastream, as it stands in a URL.
type created string

// methods are the handlers of one path. Each gives the body of a 200, which is empty for nil, or a created.
// They answer as Rest.li does, in both versions of its protocol.
type methods map[string]rest.Handler

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body any
	err := rest.Failf(http.StatusMethodNotAllowed, "%s is not allowed here", r.Method)
	if handle := m[r.Method]; handle != nil {
		body, err = handle.Call(r)
	}
	status, header := http.StatusOK, w.Header()
	header.Set(protocolHeader, cmp.Or(r.Header.Get(protocolHeader), "1.0.0"))
	if id, isNew := body.(created); err != nil {
		var message string
		status, message = explain(err)
		body = map[string]any{"status": status, "message": message}
		header.Set("X-RestLi-Error-Response", "true")
		header.Set("X-LinkedIn-Error-Response", "true")
	} else if isNew {
		status, body = http.StatusCreated, nil
		header.Set("X-RestLi-Id", string(id))
		header.Set("X-LinkedIn-Id", string(id))
		header.Set("Location", "/datastream/"+string(id))
	}
	rest.Write(w, status, body)
}

func explain(err error) (status int, message string) {
	switch refusal, isRefusal := errors.AsType[*brooklin.Refusal](err); {
	case isRefusal && refusal.WrongState:
		return http.StatusMethodNotAllowed, err.Error()
	case isRefusal:
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, supervisor.ErrNameTaken):
		return http.StatusConflict, err.Error()
	}
	return rest.Explain(err)
}

// readBody takes an empty body for an empty object.
func readBody(r *http.Request, into any) error {
	return rest.ReadBody(r, func(body []byte) error {
		if len(bytes.TrimSpace(body)) == 0 {
			return nil
		}
		return connect.DecodeJSON(body, into)
	})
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
	left := all[min(paging["start"], len(all)):]
	return map[string]any{
		"elements": append([]T{}, left[:min(paging["count"], len(left))]...),
		"paging":   map[string]any{"start": paging["start"], "count": paging["count"], "total": len(all), "links": []any{}},
	}, nil
}
