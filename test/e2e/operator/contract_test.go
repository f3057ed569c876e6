package operator

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// contract is a proxy that holds each request and answer to the OpenAPI document that sluice serves.
type contract struct {
	*httptest.Server
	t        *testing.T
	document *openapi3.T
	router   routers.Router
	answered *sync.Map // by operation id
}

func newContract(t *testing.T, server string, document []byte, answered *sync.Map) *contract {
	c := &contract{t: t, answered: answered}
	target, err := url.Parse(server)
	require.NoError(t, err)
	c.document, err = openapi3.NewLoader().LoadFromData(document)
	require.NoError(t, err)
	c.router, err = legacy.NewRouter(c.document)
	require.NoError(t, err)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, _, err := c.router.FindRoute(r)
		if !assert.NoError(t, err) {
			return
		}
		input := &openapi3filter.RequestValidationInput{Request: r, Route: route, Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true,
		}}
		assert.NoError(t, openapi3filter.ValidateRequest(r.Context(), input))
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(resp *http.Response) error { return c.check(input, resp) }
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *contract) check(input *openapi3filter.RequestValidationInput, resp *http.Response) error {
	const lines = "application/x-ndjson"
	if resp.StatusCode == http.StatusOK {
		c.answered.Store(input.Route.Operation.OperationID, true)
	}
	if resp.Header.Get("Content-Type") == lines {
		resp.Body = c.checkLines(resp.Body, input.Route.Operation.Responses.Status(resp.StatusCode).Value.Content[lines].Schema.Value)
		return nil
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	answer := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: resp.StatusCode, Header: resp.Header, Options: input.Options}
	assert.NoError(c.t, openapi3filter.ValidateResponse(input.Request.Context(), answer.SetBodyBytes(body)))
	return err
}

func (c *contract) checkLines(body io.ReadCloser, schema *openapi3.Schema) io.ReadCloser {
	checked, out := io.Pipe()
	go func() {
		defer body.Close()
		defer out.Close()
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			var value any
			assert.NoError(c.t, json.Unmarshal(line, &value))
			assert.NoError(c.t, schema.VisitJSON(value))
			if _, err := out.Write(line); err != nil {
				return
			}
		}
	}()
	return checked
}

// requireAllAnswered covers the operations that have a tag, or none.
func (c *contract) requireAllAnswered(tag string) {
	for _, path := range c.document.Paths.Map() {
		for _, operation := range path.Operations() {
			_, answered := c.answered.Load(operation.OperationID)
			require.True(c.t, answered || strings.Join(operation.Tags, "") != tag, "%s was never answered", operation.OperationID)
		}
	}
}
