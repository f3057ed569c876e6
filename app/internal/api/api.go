// Package api is sluice's HTTP listener.
package api

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"sluice/app/internal/operate"
	"sluice/app/internal/supervisor"
)

// Server answers health checks.
type Server struct {
	http      http.Server
	routes    *http.ServeMux
	address   net.Addr
	pipelines atomic.Pointer[supervisor.Supervisor]
	operator  atomic.Pointer[operate.Operator]
}

// Listen serves at once, so that sluice shows as alive while it waits for its sidecar.
func Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s := &Server{address: listener.Addr()}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	routes.HandleFunc("GET /readyz", s.ready)
	routes.HandleFunc("/", s.ingress)
	s.routes = routes
	s.http = http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go s.http.Serve(listener) //nolint:errcheck // It only ends by Close.
	return s, nil
}

// Address is where the server listens.
func (s *Server) Address() string { return s.address.String() }

// Watch gives the pipelines to report on. Until then the server is not ready.
func (s *Server) Watch(pipelines *supervisor.Supervisor) { s.pipelines.Store(pipelines) }

// Operate gives the operator that the API's routes call.
func (s *Server) Operate(operator *operate.Operator) { s.operator.Store(operator) }

// Operator is nil until Operate has been called.
func (s *Server) Operator() *operate.Operator { return s.operator.Load() }

// HasToken reports whether a request carried the admin token. It is false if none is configured.
func (s *Server) HasToken(*http.Request) bool { return false }

// Handle adds a route, as http.ServeMux takes it.
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

func (s *Server) ingress(w http.ResponseWriter, r *http.Request) {
	if pipelines := s.pipelines.Load(); pipelines != nil {
		if handler := pipelines.Ingress(r.URL.Path); handler != nil {
			handler.ServeHTTP(w, r)
			return
		}
	}
	http.NotFound(w, r)
}

// Close drops all connections.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	answer := struct {
		Ready     bool                `json:"ready"`
		Pipelines []supervisor.Status `json:"pipelines"`
	}{Pipelines: []supervisor.Status{}}
	if pipelines := s.pipelines.Load(); pipelines != nil {
		for _, p := range pipelines.Pipelines() {
			answer.Pipelines = append(answer.Pipelines, p.Status())
		}
		answer.Ready = !slices.ContainsFunc(answer.Pipelines, func(p supervisor.Status) bool { return !p.State.Healthy() })
	}
	w.Header().Set("Content-Type", "application/json")
	if !answer.Ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(answer) // The caller has gone.
}
