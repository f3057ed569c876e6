package connect

import (
	"errors"
	"mime"
	"net/http"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/connect"
	"sluice/app/internal/pipeline"
)

// reply is an answer with another code than 200. A nil body is none.
type reply struct {
	code     int
	body     any
	location string
}

// methods are the handlers of one path. Each gives the body of a 200, or a reply.
type methods map[string]rest.Handler

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := m.answer(r)
	answer, isReply := result.(reply)
	switch {
	case err != nil:
		code, message := explain(err)
		answer = reply{code: code, body: map[string]any{"error_code": code, "message": message}}
	case !isReply:
		answer = reply{code: http.StatusOK, body: result}
	}
	if answer.location != "" {
		w.Header().Set("Location", "http://"+r.Host+answer.location)
	}
	rest.Write(w, answer.code, answer.body)
}

func (m methods) answer(r *http.Request) (any, error) {
	switch {
	case m == nil:
		return nil, rest.Failf(http.StatusNotFound, "HTTP 404 Not Found")
	case m[r.Method] == nil:
		return nil, rest.Failf(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed")
	}
	return m[r.Method].Call(r)
}

func explain(err error) (code int, message string) {
	switch {
	case errors.As(err, new(*connect.InvalidError)):
		return http.StatusBadRequest, err.Error() + "\nYou can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`"
	case errors.As(err, new(*pipeline.RangeError)), errors.Is(err, pipeline.ErrNoPartition):
		return http.StatusBadRequest, err.Error()
	}
	return rest.Explain(err)
}

func readBody(r *http.Request, into any) error {
	if label := r.Header.Get("Content-Type"); label != "" {
		if media, _, _ := mime.ParseMediaType(label); media != "application/json" {
			return rest.Failf(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type; send Content-Type: application/json")
		}
	}
	return rest.ReadBody(r, func(body []byte) error { return connect.DecodeJSON(body, into) })
}
