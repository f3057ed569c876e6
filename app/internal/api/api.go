// Package api is sluice's HTTP listener. openapi.yaml describes it.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"sluice/app/internal/operate"
	"sluice/app/internal/supervisor"
)

// The limits. An HTTP source sets its own on bodies.
const (
	maxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	// writeTimeout is over that of a commit, which an HTTP source's sender waits for.
	writeTimeout = 2 * time.Minute
	idleTimeout  = 2 * time.Minute
	closeTimeout = time.Second
)

// Options say where the server listens and whom it answers.
type Options struct {
	Address string
	// Token opens every route. AppToken, Dapr's APP_API_TOKEN, opens the HTTP sources, and the rest if there is no Token.
	Token, AppToken string
	// Hosts are names besides localhost that a request without a token may use.
	Hosts []string
	// OpenIngress lets anyone send to the HTTP sources.
	OpenIngress bool
}

// Server guards and serves health checks, the API, HTTP sources and the routes that are added to it.
type Server struct {
	http        http.Server
	routes      *http.ServeMux
	guard       *guard
	address     net.Addr
	readers     chan struct{}
	connections connections
	pipelines   atomic.Pointer[supervisor.Supervisor]
	operator    atomic.Pointer[operate.Operator]
}

// Listen serves at once, so that sluice shows as alive while it waits for its sidecar.
func Listen(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s := newServer(options, listener.Addr())
	go s.http.Serve(listener) //nolint:errcheck // It only ends by Close.
	return s, nil
}

func newServer(options Options, address net.Addr) *Server {
	s := &Server{routes: http.NewServeMux(), guard: newGuard(options, address), address: address, readers: make(chan struct{}, maxReaders)}
	s.http = http.Server{
		Handler: http.HandlerFunc(s.serve), MaxHeaderBytes: maxHeaderBytes, ConnContext: s.connections.accepted, ConnState: s.connections.changed,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	s.addHealthRoutes()
	s.addOperatorRoutes()
	return s
}

// Address is where the server listens.
func (s *Server) Address() string { return s.address.String() }

// IsLocked reports whether only health and metrics can be reached, for want of a token.
func (s *Server) IsLocked() bool { return !s.guard.loopback && s.guard.admin == nil }

// Watch gives the pipelines to report on. Until then only health and metrics are served.
func (s *Server) Watch(pipelines *supervisor.Supervisor) { s.pipelines.Store(pipelines) }

// Operate gives the operator that the API's routes call. It comes before Watch.
func (s *Server) Operate(operator *operate.Operator) { s.operator.Store(operator) }

// Operator is nil until Operate has been called.
func (s *Server) Operator() *operate.Operator { return s.operator.Load() }

// HasToken reports whether a request carried the admin token. It is false if none is configured.
func (s *Server) HasToken(r *http.Request) bool { return s.guard.token.isIn(r) }

// Handle adds a route, as http.ServeMux takes it. It is guarded like the API, and its bodies are limited.
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// Close lets the answers of the last commits out, and drops all connections.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if isSpare(r) {
		w.Header().Set("Connection", "close")
	}
	handler, denied := s.route(r)
	if denied != nil {
		denied.write(w)
		return
	}
	if handler == nil {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		handler = http.MaxBytesHandler(s.routes, maxBodyBytes)
	}
	handler.ServeHTTP(w, r)
}

// route gives a handler only for an HTTP source.
func (s *Server) route(r *http.Request) (http.Handler, *failure) {
	switch r.URL.Path {
	case "/healthz", "/healthz/started", "/readyz", "/metrics":
		return nil, s.guard.admitPublic(r)
	case "/dapr/subscribe", "/dapr/config":
		return nil, noDaprRoute
	}
	if isSpare(r) {
		return nil, tooManyConnections
	}
	pipelines := s.pipelines.Load()
	if pipelines == nil {
		// daprd drops a message for a 404, and Knative one for a 401.
		return nil, starting
	}
	if source := pipelines.Ingress(r.URL.Path); source != nil {
		return source, s.guard.admitEvent(r)
	}
	return nil, s.guard.admit(r, s.guard.admin)
}

// failure is an answer that is not a success.
type failure struct {
	status int
	Error  string `json:"error"`
}

var (
	starting    = &failure{http.StatusServiceUnavailable, "sluice is starting; try again"}
	noDaprRoute = &failure{http.StatusNotFound, "sluice's subscriptions are declared as resources"}
	tooLarge    = &failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is over %d bytes; send less", maxBodyBytes)}
)

func (f *failure) write(w http.ResponseWriter) {
	switch f.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, f.status, f)
}

func writeJSON(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The caller has gone.
}
