// Package target makes the HTTP calls to one function, and says what their answers mean.
package target

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// MaxAnswerBytes is above what one commit takes.
	MaxAnswerBytes = 4 << 20
	connectTimeout = 10 * time.Second
	idleTimeout    = time.Minute
)

// Target is one function. It is safe for concurrent use.
type Target struct {
	options   Options
	transport *http.Transport
	kept      keptConnections
	address   atomic.Pointer[address]
}

// Options describe a Target.
type Options struct {
	// Locate is asked again now and then, so that rotated secrets are picked up.
	Locate func(context.Context) (url string, headers map[string]string, err error)
	// DaprAppID is set if the URL is the sidecar's.
	DaprAppID string
	// Header is that of every call.
	Header      http.Header
	TLS         *tls.Config
	Timeout     time.Duration
	Parallelism int
}

// New connects to nothing yet.
func New(options Options) *Target {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: options.TLS.Clone(), TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: options.Parallelism, IdleConnTimeout: idleTimeout,
		MaxResponseHeaderBytes: 1 << 20, DisableCompression: true,
	}
	if options.DaprAppID == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &Target{options: options, transport: transport}
}

// Close drops the connections.
func (t *Target) Close() {
	t.transport.CloseIdleConnections()
	t.kept.take("", time.Time{})
}

// Answer is that of a call that succeeded.
type Answer struct {
	Status int
	Header http.Header
	// Body is cut if TooLarge is set.
	Body     []byte
	TooLarge bool
}

// Call posts a body, with more headers unless more is nil. Its error is a *Failure, or else an outage.
// It follows no redirect, which would carry the event and credentials elsewhere.
func (t *Target) Call(caller *Caller, more http.Header, body []byte) (Answer, error) {
	ctx, now := caller.parent, time.Now()
	to, err := t.locate(ctx, now)
	if err != nil {
		return Answer{}, err
	}
	header := to.header
	if more != nil {
		header = maps.Clone(header)
		maps.Copy(header, more)
	}
	request := http.Request{Method: http.MethodPost, URL: to.url, Host: to.host, Header: header, ContentLength: int64(len(body))}
	if len(body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, _ = request.GetBody()
	}
	var answer Answer
	if call := caller.begin(t.options.Timeout); to.direct != "" && len(body) <= maxDirectBytes {
		answer, err = t.exchangeDirectly(caller, to.direct, &request, now)
	} else {
		answer, err = t.exchange(request.WithContext(call))
	}
	timedOut := caller.end()
	switch {
	case err == nil:
		err = t.judge(to, &answer)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case !caller.connected.Load() || isTLSAlert(err) || t.options.DaprAppID != "" && !timedOut:
		err = fmt.Errorf("function %s cannot be reached: %s", to.name, to.redact(err.Error()))
	case timedOut:
		err = &Failure{Function: to.name, Problem: fmt.Sprintf("did not answer within its timeout of %s", t.options.Timeout)}
	default:
		err = &Failure{Function: to.name, Problem: "broke off the call: " + to.redact(err.Error())}
	}
	if err != nil && !errors.As(err, new(*Failure)) {
		t.address.Store(nil)
	}
	return answer, err
}

func (t *Target) exchange(request *http.Request) (answer Answer, err error) {
	response, err := t.transport.RoundTrip(request)
	// net/http does not repeat a call whose kept connection turns out to be closed while the body is written.
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) {
		again := *request
		if again.GetBody != nil {
			again.Body, _ = again.GetBody()
		}
		response, err = t.transport.RoundTrip(&again)
	}
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	return readAnswer(response)
}

func readAnswer(response *http.Response) (answer Answer, err error) {
	answer = Answer{Status: response.StatusCode, Header: response.Header}
	if response.ContentLength != 0 {
		answer.Body, err = io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
		answer.TooLarge = len(answer.Body) > MaxAnswerBytes
	}
	return answer, err
}

// isTLSAlert finds the refusal of a client certificate, which under TLS 1.3 comes after the handshake.
func isTLSAlert(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "remote error"
}
