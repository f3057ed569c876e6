// Package connect serves Kafka Connect's REST API. It only translates: connectors run as Pipelines.
package connect

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"

	"sluice/app/internal/catalog"
	"sluice/app/internal/connect"
	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// apiVersion is the release of Connect whose API this is. Clients choose features by it.
const apiVersion = "4.4.0"

// Options describe the worker.
type Options struct {
	Worker    *connect.Worker
	Pipelines *supervisor.Supervisor
	Operator  *operate.Operator
	// Documents are those of the worker's state store. If they are nil, Unusable says why.
	Documents pipeline.Documents
	Unusable  error
	// IsAdmin tells who may see secrets.
	IsAdmin func(*http.Request) bool
	// ClusterID asks Kafka.
	ClusterID func(context.Context) (string, error)
	Version   string
	LogLevel  *slog.LevelVar
}

// Server is the API.
type Server struct {
	Options
	routes     *http.ServeMux
	connectors *catalog.Catalog[connector]
	loggers    *loggers

	mu        sync.Mutex
	clusterID string
}

// connector is what the state store holds of one.
type connector struct {
	Config  connect.Config `json:"config"`
	Stopped bool           `json:"stopped,omitempty"`
	// Trusted says that it came from the operator's own file.
	Trusted bool `json:"trusted,omitempty"`
}

// Patterns are the routes that a Server answers, but for /health, which it shares.
var Patterns = []string{"/{$}", "/connectors", "/connectors/", "/connector-plugins", "/connector-plugins/", "/admin/"}

// New runs no connector before Follow.
func New(options Options) *Server {
	s := &Server{Options: options, routes: http.NewServeMux(), loggers: newLoggers(options.LogLevel)}
	if options.Documents != nil {
		s.connectors = catalog.New(origin, options.Documents, options.Pipelines, s.define)
		options.Pipelines.Watch(s.watch)
	}
	const c, p = "/connectors/{name}", "/connector-plugins"
	for path, handlers := range map[string]methods{
		"/{$}":                         {"GET": s.about},
		"/connectors":                  {"GET": s.list, "POST": s.create},
		c:                              {"GET": s.read(s.infoOf), "DELETE": s.remove},
		c + "/config":                  {"GET": s.read(s.configOf), "PUT": s.put, "PATCH": s.patch},
		c + "/status":                  {"GET": s.read(s.statusOf)},
		c + "/pause":                   {"PUT": s.pause(true)},
		c + "/resume":                  {"PUT": s.pause(false)},
		c + "/stop":                    {"PUT": s.stop},
		c + "/restart":                 {"POST": s.read(s.restart)},
		c + "/tasks":                   {"GET": s.read(s.tasksOf)},
		c + "/tasks/{task}/status":     {"GET": s.read(s.taskStatusOf)},
		c + "/tasks/{task}/restart":    {"POST": s.read(s.restartTask)},
		c + "/topics":                  {"GET": s.topics},
		c + "/topics/reset":            {"PUT": s.resetTopics},
		c + "/offsets":                 {"GET": s.read(offsetsOf), "PATCH": s.read(alterOffsets), "DELETE": s.read(resetOffsets)},
		p:                              {"GET": listPlugins},
		p + "/{class}/config":          {"GET": pluginKeys},
		p + "/{class}/config/validate": {"PUT": s.validate},
		"/admin/loggers":               {"GET": s.loggers.list},
		"/admin/loggers/{name}":        {"GET": s.loggers.get, "PUT": s.loggers.set},
		"/":                            nil,
	} {
		s.routes.Handle(path, handlers)
	}
	return s
}

// Follow runs the stored connectors, and follows their changes, until ctx ends.
func (s *Server) Follow(ctx context.Context) {
	if s.connectors == nil {
		catalog.ReportStranded(ctx, origin, s.Pipelines, s.Unusable)
		return
	}
	s.connectors.Follow(ctx)
}

// ServeHTTP takes a path with a trailing slash too, as kcctl sends it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := r.URL.EscapedPath(); path != "/" && strings.HasSuffix(path, "/") {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
	}
	s.routes.ServeHTTP(w, r)
}

func (s *Server) about(r *http.Request) (any, error) {
	s.mu.Lock()
	id := s.clusterID
	s.mu.Unlock()
	if id == "" {
		// Scripts poll this to learn that the worker is up, so it answers without Kafka too.
		id, _ = s.ClusterID(r.Context())
		s.mu.Lock()
		s.clusterID = id
		s.mu.Unlock()
	}
	return map[string]string{"version": apiVersion, "commit": "sluice-" + s.Version, "kafka_cluster_id": id}, nil
}

// Health answers /health, with the members that more gives if it is not nil.
func (s *Server) Health(more func(context.Context) map[string]any) http.Handler {
	return methods{"GET": func(r *http.Request) (any, error) {
		members := map[string]any{"status": "healthy", "message": "Worker has completed startup and is ready to handle requests."}
		answer := reply{code: http.StatusOK, body: members}
		if _, err := s.items(r.Context()); err != nil && s.connectors != nil {
			answer.code, members["status"], members["message"] = http.StatusInternalServerError, "unhealthy", "The state store cannot be read: "+err.Error()
		}
		if more != nil {
			maps.Copy(members, more(r.Context()))
		}
		return answer, nil
	}}
}
