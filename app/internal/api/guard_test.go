package api

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/assemble"
	"sluice/app/internal/operate"
	"sluice/app/internal/supervisor"
)

const loopback, everywhere = "127.0.0.1:8083", "0.0.0.0:8083"

// unbound is a server that takes itself to listen on the address of its options.
func unbound(options Options) *Server {
	return newServer(options, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(options.Address)))
}

func load(t *testing.T, s *Server) *Server {
	pipelines := supervisor.New(t.Context(), assemble.Env{Log: slog.Default()}, false)
	operator := operate.New(t.Context(), pipelines)
	t.Cleanup(operator.Close)
	s.Operate(operator)
	s.Watch(pipelines)
	s.Handle("/added", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			tooLarge.write(w)
		}
	}))
	s.Handle("/metrics", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return s
}

// newRequest takes a line such as "GET /readyz", and headers such as "Host: a".
func newRequest(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Host = "localhost:8083"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	return r
}

func answer(s *Server, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.serve(w, r)
	return w
}

func TestWhoIsAdmitted(t *testing.T) {
	const status, bearer, app = "GET /api/v1/status", "Authorization: Bearer admin", "dapr-api-token: app"
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:admin"))
	open, locked := Options{Address: loopback, Hosts: []string{" Sluice.Test "}}, Options{Address: everywhere}
	both := Options{Address: everywhere, Token: "admin", AppToken: "app"}
	for name, c := range map[string]struct {
		options Options
		line    string
		headers []string
		want    int
	}{
		"loopback needs no token":           {open, status, nil, 200},
		"nor does IPv6 loopback":            {Options{Address: "[::1]:8083"}, status, []string{"Host: [::1]:8083"}, 200},
		"a rebound name":                    {open, status, []string{"Host: foreign.test:8083"}, 403},
		"one that begins like ours":         {open, "GET /added", []string{"Host: localhost.foreign.test"}, 403},
		"a rebound name reads no metrics":   {open, "GET /metrics", []string{"Host: foreign.test"}, 403},
		"an allowed name":                   {open, status, []string{"Host: SLUICE.test.:9"}, 200},
		"a cross-site write":                {open, "POST /added", []string{"Sec-Fetch-Site: cross-site"}, 403},
		"a cross-site form":                 {open, "POST /added", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}, 403},
		"an old browser's":                  {open, "PUT /added", []string{"Origin: http://foreign.test"}, 403},
		"another port's":                    {open, "POST /added", []string{"Origin: http://localhost:3000"}, 403},
		"a cross-site read":                 {open, status, []string{"Sec-Fetch-Site: cross-site"}, 403},
		"a link to a page":                  {open, "GET /added", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}, 200},
		"our own page":                      {open, "POST /added", []string{"Origin: http://localhost:8083", "Sec-Fetch-Site: same-origin"}, 200},
		"a browser's remembered password":   {both, "POST /added", []string{basic, "Sec-Fetch-Site: cross-site"}, 403},
		"no token configured":               {locked, status, nil, 403},
		"nor is an empty one a token":       {locked, "GET /added", []string{"Authorization: Bearer "}, 403},
		"health needs none":                 {locked, "GET /healthz", []string{"Host: pod.test"}, 200},
		"nor does the start":                {both, "GET /healthz/started", []string{"Host: pod.test"}, 200},
		"nor readiness":                     {both, "GET /readyz", nil, 200},
		"nor metrics":                       {both, "GET /metrics", []string{"Host: pod.test"}, 200},
		"a path that begins like health":    {both, "GET /healthz/../api/v1/status", nil, 401},
		"a missing token":                   {both, "GET /added", nil, 401},
		"a wrong token":                     {both, status, []string{bearer + "x"}, 401},
		"a bearer token, at a service name": {both, status, []string{"Authorization: bearer admin", "Host: sluice.svc.test"}, 200},
		"a basic password":                  {both, status, []string{basic}, 200},
		"a token holds on loopback too":     {Options{Address: loopback, Token: "admin"}, status, nil, 401},
		"Dapr's token is not the admin's":   {both, status, []string{app}, 401},
		"unless there is no other":          {Options{Address: everywhere, AppToken: "app"}, status, []string{app}, 200},
		"and then it is needed":             {Options{Address: loopback, AppToken: "app"}, status, nil, 401},
		"open ingress opens nothing else":   {Options{Address: everywhere, OpenIngress: true}, status, nil, 403},
		"daprd finds no subscriptions":      {both, "GET /dapr/subscribe", nil, 404},
	} {
		t.Run(name, func(t *testing.T) {
			w := answer(load(t, unbound(c.options)), newRequest(c.line, "", c.headers...))
			require.Equal(t, c.want, w.Code, w.Body)
			require.Equal(t, c.want == 401, strings.HasPrefix(w.Header().Get("WWW-Authenticate"), "Basic"))
		})
	}
	s := unbound(both)
	require.True(t, s.HasToken(newRequest(status, "", bearer)))
	require.False(t, s.HasToken(newRequest(status, "", app)))
	require.False(t, unbound(open).HasToken(newRequest(status, "", bearer)))
}

func TestWhoMaySendEvents(t *testing.T) {
	both, knative := Options{Address: everywhere, Token: "admin", AppToken: "app"}, Options{Address: everywhere, Token: "admin", OpenIngress: true}
	for name, c := range map[string]struct {
		options Options
		headers []string
		want    *failure
	}{
		"anyone on loopback": {Options{Address: loopback}, nil, nil},
		"nobody beyond it":   {Options{Address: everywhere}, nil, noToken},
		"daprd":              {both, []string{"dapr-api-token: app"}, nil},
		"the admin":          {both, []string{"Authorization: Bearer admin"}, nil},
		"a stranger":         {both, nil, wrongToken},
		"a Knative broker":   {knative, []string{"Host: sluice.default.svc.test"}, nil},
		"a foreign page":     {knative, []string{"Origin: http://foreign.test"}, foreignPage},
		"a rebound page":     {knative, []string{"Origin: http://foreign.test", "Host: foreign.test"}, foreignHost},
	} {
		require.Equal(t, c.want, unbound(c.options).guard.admitEvent(newRequest("POST /events", "", c.headers...)), name)
	}
}

func TestASenderIsToldToRetryUntilThePipelinesAreLoaded(t *testing.T) {
	s := unbound(Options{Address: everywhere, Token: "admin"})
	for line, want := range map[string]int{"POST /events": 503, "GET /api/v1/status": 503, "GET /healthz/started": 503, "GET /readyz": 503, "GET /healthz": 200} {
		require.Equal(t, want, answer(s, newRequest(line, "")).Code, line)
	}
	require.Equal(t, "1", answer(s, newRequest("POST /events", "")).Header().Get("Retry-After"))
	require.Equal(t, 404, answer(load(t, s), newRequest("POST /events", "", "Authorization: Bearer admin")).Code)
}

func TestMistakesInRequestsAreNamed(t *testing.T) {
	s := load(t, unbound(Options{Address: loopback}))
	huge := strings.Repeat(" ", maxBodyBytes+1)
	for _, c := range []struct {
		line, body, says string
		want             int
	}{
		{"POST /api/v1/pause", `{"pipeline":"p","partiton":"a"}`, "partiton", 400},
		{"POST /api/v1/pause", `{"pipeline":"p"}{}`, "more follows", 400},
		{"POST /api/v1/pause", `{}`, "name a pipeline", 400},
		{"POST /api/v1/pause", "\ufeff" + `{"pipeline":"a/../b"}` + "\r\n", "no pipeline", 404},
		{"GET /api/v1/peek?pipeline=p&count=many", "", "whole number", 400},
		{"GET /api/v1/peek?pipeline=p&count=1001", "", "1 to 1000", 400},
		{"GET /api/v1/peek?pipeline=p&partiton=a", "", `did you mean \"partition\"`, 400},
		{"GET /api/v1/status?Pipeline=p", "", `did you mean \"pipeline\"`, 400},
		{"GET /api/v1/offsets?pipeline=p&partition=50%", "", "percent-encode", 400},
		{"POST /api/v1/pause?partition=a", `{"pipeline":"p"}`, "takes none", 400},
		{"GET /api/v1/tail?pipeline=p", "", "no pipeline", 404},
		{"POST /api/v1/preview", huge, "send less", 413},
		{"POST /added", huge, "send less", 413},
	} {
		w := answer(s, newRequest(c.line, c.body))
		require.Equal(t, c.want, w.Code, c.line)
		require.Contains(t, w.Body.String(), c.says)
	}
	for range maxReaders {
		s.readers <- struct{}{}
	}
	require.Equal(t, 429, answer(s, newRequest("GET /api/v1/tail?pipeline=p", "")).Code)
	require.Equal(t, 200, answer(s, newRequest("GET /api/v1/status", "")).Code)
}

func TestHeadersHaveALimit(t *testing.T) {
	s, err := Listen(Options{Address: "127.0.0.1:0"})
	require.NoError(t, err)
	defer s.Close()
	for size, want := range map[int]string{maxHeaderBytes / 2: "200", maxHeaderBytes + 8<<10: "431"} {
		conn, err := net.Dial("tcp", s.Address())
		require.NoError(t, err)
		_, err = fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nLong: %s\r\n\r\n", strings.Repeat("x", size))
		require.NoError(t, err)
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		require.Contains(t, line, want)
		require.NoError(t, conn.Close())
	}
}

func BenchmarkAdmitEvent(b *testing.B) {
	g, r := unbound(Options{Address: everywhere, AppToken: "app"}).guard, newRequest("POST /events", "", "dapr-api-token: app")
	b.ReportAllocs()
	for b.Loop() {
		if g.admitEvent(r) != nil {
			b.Fatal("refused")
		}
	}
}
