// Package brooklin serves Brooklin's REST API. It only translates: datastreams run as Pipelines.
package brooklin

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/brooklin"
	"sluice/app/internal/catalog"
	"sluice/app/internal/config"
	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// origin names the catalog of datastreams.
const origin = "brooklin"

// Options describe the server.
type Options struct {
	Settings  *brooklin.Settings
	Pipelines *supervisor.Supervisor
	Operator  *operate.Operator
	// Documents keep the datastreams. If they are nil, Unusable says why.
	Documents pipeline.Documents
	Unusable  error
	// FolderBrokers gives those of the pubsub Component that the settings name.
	FolderBrokers func(context.Context) (string, error)
}

// Server is the API, and the prometheus.Collector of its datastreams.
type Server struct {
	Options
	groups   *catalog.Catalog[brooklin.Group]
	runtimes runtimes
	activity sync.Map // an *activity by *supervisor.Pipeline
}

type item = catalog.Item[brooklin.Group]

// New runs no datastream before Follow.
func New(options Options) *Server {
	s := &Server{Options: options}
	if options.Documents != nil {
		s.groups = catalog.New(origin, options.Documents, options.Pipelines, s.define)
		options.Pipelines.Watch(s.runtimes.watch)
		options.Pipelines.Watch(s.watchActivity)
	}
	return s
}

// Routes are handlers by their patterns. /health is shared with Connect: see Health.
func (s *Server) Routes() map[string]http.Handler {
	all := methods{"GET": s.list, "POST": s.create, "PUT": s.updateBatch}
	return map[string]http.Handler{
		"/datastream": all, "/datastream/{$}": all,
		"/datastream/{name}": methods{"GET": s.read, "PUT": s.updateOne, "DELETE": s.remove, "POST": s.act},
		"/diag":              methods{"GET": s.diagnose},
	}
}

// Follow runs the stored datastreams, and follows their changes, until ctx ends.
func (s *Server) Follow(ctx context.Context) {
	if s.groups == nil {
		catalog.ReportStranded(ctx, origin, s.Pipelines, s.Unusable)
		return
	}
	s.groups.Follow(ctx)
}

// items are the groups as they are stored now, by prefix.
func (s *Server) items(ctx context.Context) (map[string]item, error) {
	if s.groups == nil {
		return nil, s.Unusable
	}
	return s.groups.Sync(ctx)
}

// known is items without asking the state store.
func (s *Server) known() map[string]item {
	if s.groups == nil {
		return nil
	}
	return s.groups.Items()
}

func groupsOf(items map[string]item) map[string]brooklin.Group {
	groups := map[string]brooklin.Group{}
	for prefix, it := range items {
		groups[prefix] = it.Entry
	}
	return groups
}

func (s *Server) find(ctx context.Context, name string) (item, error) {
	items, err := s.items(ctx)
	if err != nil {
		return item{}, err
	}
	for _, it := range items {
		if it.Entry.Stream(name) != nil {
			return it, nil
		}
	}
	return item{}, notFound(name)
}

func notFound(name string) error {
	return rest.Failf(http.StatusNotFound, "there is no datastream %.200q; GET /datastream lists them", name)
}

// check translates a group, and starts nothing.
func (s *Server) check(ctx context.Context, g brooklin.Group) (*brooklin.Translation, supervisor.Definition, error) {
	env := s.Pipelines.Env()
	d := supervisor.Definition{Dormant: g.Status() == brooklin.Stopped}
	t, err := s.Settings.Translate(g)
	if err != nil {
		return nil, d, err
	}
	reserved, err := env.StateTopicAmong(ctx, t.Topics)
	if err != nil {
		return nil, d, err
	}
	for _, topic := range t.Topics {
		if topic == reserved || slices.Contains(config.StateTopics(s.Settings.StateTopic), topic) {
			return nil, d, brooklin.Invalid("topic %s has the name of one of sluice's state topics; choose another", topic)
		}
	}
	d.Settings, d.Resources, err = t.Check(ctx, env.AppID, env.Resources)
	return t, d, err
}

func (s *Server) define(ctx context.Context, _ string, g brooklin.Group) (supervisor.Definition, error) {
	t, d, err := s.check(ctx, g)
	if err == nil {
		d.Runtime = s.runtimes.runtimeOf(t, d.Resources, s.Pipelines.Env())
	}
	return d, err
}

// edit changes a copy of a group, which has no streams if it is new and is deleted if it is left with none.
type edit func(g *brooklin.Group, all map[string]brooklin.Group) error

// change stores an edit. All groups share one index, so it is made again if any has changed meanwhile.
func (s *Server) change(ctx context.Context, prefix string, do edit) (item, error) {
	return s.groups.Change(ctx, prefix, func(*brooklin.Group) (*brooklin.Group, error) {
		items, err := s.items(ctx)
		if err != nil {
			return nil, err
		}
		g := items[prefix].Entry.Clone()
		if err := do(&g, groupsOf(items)); err != nil || len(g.Streams) == 0 {
			return nil, err
		}
		// This comes first, so that a request that has failed can be repeated.
		return &g, s.steer(ctx, items[prefix], &g)
	})
}

// changeStream is change for the group of a datastream that exists.
func (s *Server) changeStream(ctx context.Context, name string, do edit) (item, error) {
	it, err := s.find(ctx, name)
	if err != nil {
		return it, err
	}
	return s.change(ctx, it.Entry.Lead().Prefix(), func(g *brooklin.Group, all map[string]brooklin.Group) error {
		if g.Stream(name) == nil {
			return notFound(name)
		}
		return do(g, all)
	})
}

// steer has a group's pipeline follow an edit. Pauses are the pipeline's own, so that sluice's commands see them too.
func (s *Server) steer(ctx context.Context, old item, g *brooklin.Group) error {
	if g.Status() == brooklin.Stopped || g.Status() == old.Entry.Status() && slices.Equal(g.PausedPartitions(), old.Entry.PausedPartitions()) {
		return nil
	}
	if old.Pipeline == nil {
		return old.Failure
	}
	if old.Pipeline.Dormant() {
		if err := s.catchUp(ctx, old.Pipeline, g); err != nil {
			return err
		}
	}
	return old.Pipeline.Control(ctx, func(c *pipeline.Controls) {
		c.Paused, c.PausedPartitions = g.Status() == brooklin.Paused, g.PausedPartitions()
	})
}
