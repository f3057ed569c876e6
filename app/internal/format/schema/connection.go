package schema

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"sluice/app/internal/pipeline"
)

const (
	requestTimeout = 15 * time.Second
	maxAnswerBytes = 16 << 20
)

// Connection is how to reach a registry. Its functions are called for each request, so that
// rotated secrets take effect. Either may be nil.
type Connection struct {
	URLs      []string
	Authorize func(*http.Request) error
	TLS       func(context.Context) (*tls.Config, error)
}

// RoundTrip uses a connection for one request only: caches make requests rare, and nothing is left to close.
func (c *Connection) RoundTrip(request *http.Request) (response *http.Response, err error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.TLS != nil {
		if transport.TLSClientConfig, err = c.TLS(request.Context()); err != nil {
			return nil, err
		}
	}
	if response, err = transport.RoundTrip(request); err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func (c *Connection) client() (*sr.Client, error) {
	return sr.NewClient(sr.URLs(c.URLs...), sr.UserAgent("sluice"), sr.PreReq(c.Authorize),
		sr.HTTPClient(&http.Client{Transport: c, Timeout: requestTimeout}))
}

// isAbsent reports whether the registry itself says that it lacks something. A bare 404 may come from a wrong URL.
func isAbsent(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && answer.StatusCode == http.StatusNotFound &&
		(answer.ErrorCode == sr.ErrSubjectNotFound.Code || answer.ErrorCode == sr.ErrVersionNotFound.Code || answer.ErrorCode == sr.ErrSchemaNotFound.Code)
}

// errIncompatible marks a schema that its subject does not take.
var errIncompatible = errors.New("the schema is not compatible with the subject's; change the subject or its compatibility level, or write with useLatest")

// explain sorts a failed request: a refusal waits for a person, and all else is an outage.
func (c *Connection) explain(doing string, err error) error {
	where := "schema registry " + strings.Join(c.URLs, ",") + ": " + doing
	answer, answered := errors.AsType[*sr.ResponseError](err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return pipeline.Stop(fmt.Errorf("%s: %w; give its authority in schemaRegistryCACert or registry.tls", where, err))
	}
	if !answered {
		return fmt.Errorf("%s: %w", where, err)
	}
	said := fmt.Sprintf("%s: HTTP %d %.300q", where, answer.StatusCode, answer.Message)
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return pipeline.Stop(fmt.Errorf("%s: HTTP %d; check the registry's login and its rights", where, status))
	case status == http.StatusConflict:
		return pipeline.Stop(fmt.Errorf("%s: %w", said, errIncompatible))
	case status == http.StatusNotFound && !isAbsent(err):
		return pipeline.Stop(fmt.Errorf("%s; check that the URL is that of a schema registry", said))
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		return errors.New(said)
	}
	return pipeline.Stop(errors.New(said))
}
