package connect

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/catalog"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/draft"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
)

// origin names the catalog of connectors.
const origin = "connect"

// item is a connector as this replica runs it.
type item struct {
	catalog.Item[connector]
	name string
}

func (s *Server) define(ctx context.Context, _ string, c connector) (supervisor.Definition, error) {
	translation, err := s.Worker.Translate(c.Config, c.Trusted)
	if err != nil {
		return supervisor.Definition{}, err
	}
	settings, err := s.check(ctx, translation)
	return supervisor.Definition{Settings: settings, Dormant: c.Stopped}, err
}

// check adds to a translation's report what only this worker can tell.
func (s *Server) check(ctx context.Context, translation *connect.Translation) (*config.Pipeline, error) {
	env := s.Pipelines.Env()
	settings, err := translation.Check(ctx, env.AppID, env.Resources, env.Runtime)
	if err != nil || settings.Source.Kafka == nil {
		return settings, err
	}
	reserved, err := env.StateTopicAmong(ctx, settings.Source.Kafka.Topics)
	if reserved != "" {
		return nil, translation.Refuse("topics", "one has the name of one of sluice's state topics; remove it")
	}
	return settings, err
}

func (s *Server) items(ctx context.Context) (map[string]catalog.Item[connector], error) {
	if s.connectors == nil {
		return nil, s.Unusable
	}
	return s.connectors.Sync(ctx)
}

func notFound(name string) error {
	return rest.Failf(http.StatusNotFound, "Connector %s not found", name)
}

// read finds the connector that the path names.
func (s *Server) read(answer func(*http.Request, item) (any, error)) rest.Handler {
	return func(r *http.Request) (any, error) {
		name := r.PathValue("name")
		items, err := s.items(r.Context())
		found, exists := items[name]
		if err != nil || !exists {
			return nil, cmp.Or(err, notFound(name))
		}
		return answer(r, item{found, name})
	}
}

func (s *Server) change(ctx context.Context, name string, change func(old *connector) (*connector, error)) (item, error) {
	if s.connectors == nil {
		return item{}, s.Unusable
	}
	changed, err := s.connectors.Change(ctx, name, change)
	return item{changed, name}, err
}

// edit changes a connector that exists.
func (s *Server) edit(ctx context.Context, name string, edit func(*connector) error) (item, error) {
	return s.change(ctx, name, func(old *connector) (*connector, error) {
		if old == nil {
			return nil, notFound(name)
		}
		return old, edit(old)
	})
}

func (s *Server) list(r *http.Request) (any, error) {
	items, err := s.items(r.Context())
	expand := r.URL.Query()["expand"]
	if err != nil || expand == nil {
		return append([]string{}, slices.Sorted(maps.Keys(items))...), err
	}
	var standings map[string]standing
	if slices.Contains(expand, "status") {
		standings = s.standings(r.Context())
	}
	all := map[string]map[string]any{}
	for name, found := range items {
		c := item{found, name}
		all[name] = map[string]any{}
		if standings != nil {
			all[name]["status"] = s.status(c, standings[draft.PipelineName(name)])
		}
		if slices.Contains(expand, "info") {
			all[name]["info"] = s.info(r, c)
		}
	}
	return all, nil
}

// admit names a config, and refuses it unless it can run.
func (s *Server) admit(ctx context.Context, name string, c *connector) error {
	if given, named := c.Config["name"]; named && strings.TrimSpace(given) != name {
		return rest.Failf(http.StatusBadRequest, "Connector name configuration (%s) doesn't match connector name in the URL (%s)", given, name)
	}
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return rest.Failf(http.StatusBadRequest, "A connector's name has at most %d bytes and no control characters", maxNameBytes)
	}
	c.Config["name"] = name
	if _, err := connect.ConnectorOf(c.Config); err != nil {
		return rest.Failf(http.StatusBadRequest, "%v", err)
	}
	if err := s.checkName(name); err != nil {
		return err
	}
	_, err := s.define(ctx, name, *c)
	return err
}

const maxNameBytes = 249

// checkName refuses a name under which something else runs.
func (s *Server) checkName(name string) error {
	if other := s.Pipelines.Pipeline(draft.PipelineName(name)); other != nil && other.Origin != s.connectors.Origin(name) {
		return rest.Failf(http.StatusConflict, "The name %s is that of a pipeline from %s; choose another", name, other.Origin)
	}
	return nil
}

func (s *Server) create(r *http.Request) (any, error) {
	var request struct {
		Name         connect.Scalar `json:"name"`
		Config       connect.Patch  `json:"config"`
		InitialState string         `json:"initial_state"`
	}
	if err := readBody(r, &request); err != nil {
		return nil, err
	}
	state := strings.ToUpper(cmp.Or(request.InitialState, running))
	if !slices.Contains([]string{running, paused, stopped}, state) {
		return nil, rest.Failf(http.StatusBadRequest, "initial_state is one of RUNNING, PAUSED and STOPPED")
	}
	config, err := request.Config.Config()
	if err != nil {
		return nil, err
	}
	name := strings.TrimSpace(string(request.Name))
	created, err := s.change(r.Context(), name, func(old *connector) (*connector, error) {
		if old != nil {
			return nil, rest.Failf(http.StatusConflict, "Connector %s already exists", name)
		}
		// One that is to be paused stays stopped until it is, so that it moves no record.
		return s.accept(r.Context(), name, config, &connector{Stopped: state != running})
	})
	if err == nil {
		err = created.beginAfresh(r.Context())
	}
	if err == nil && state == paused {
		created, err = s.setPaused(r.Context(), created, true)
	}
	return s.created(r, created), err
}

// beginAfresh drops what was asked of an earlier connector of this name.
func (c item) beginAfresh(ctx context.Context) error {
	if c.Pipeline == nil {
		return nil
	}
	return c.Pipeline.Control(ctx, func(controls *pipeline.Controls) { *controls = pipeline.Controls{Restarts: controls.Restarts} })
}

// accept gives old a config that came over REST.
func (s *Server) accept(ctx context.Context, name string, sent connect.Config, old *connector) (_ *connector, err error) {
	c := &connector{Stopped: old.Stopped}
	if c.Config, err = s.Worker.Unmask(sent, old.Config); err != nil {
		return nil, err
	}
	return c, s.admit(ctx, name, c)
}

func (s *Server) created(r *http.Request, c item) reply {
	return reply{code: http.StatusCreated, body: s.info(r, c), location: "/connectors/" + url.PathEscape(c.name)}
}

func (s *Server) put(r *http.Request) (any, error) {
	var patch connect.Patch
	if err := readBody(r, &patch); err != nil {
		return nil, err
	}
	config, err := patch.Config()
	if err != nil {
		return nil, err
	}
	name, isNew := strings.TrimSpace(r.PathValue("name")), false
	c, err := s.change(r.Context(), name, func(old *connector) (*connector, error) {
		isNew = old == nil
		return s.accept(r.Context(), name, config, cmp.Or(old, new(connector)))
	})
	if isNew && err == nil {
		err = c.beginAfresh(r.Context())
	}
	if isNew {
		return s.created(r, c), err
	}
	return s.info(r, c), err
}

// patch changes the config as the caller sees it, so that its rules for masked secrets are those of put.
func (s *Server) patch(r *http.Request) (any, error) {
	var patch connect.Patch
	if err := readBody(r, &patch); err != nil {
		return nil, err
	}
	name := r.PathValue("name")
	c, err := s.edit(r.Context(), name, func(c *connector) error {
		config := maps.Clone(s.shown(r, c.Config))
		for key, value := range patch {
			if delete(config, key); value != nil {
				config[key] = string(*value)
			}
		}
		changed, err := s.accept(r.Context(), name, config, c)
		if err == nil {
			*c = *changed
		}
		return err
	})
	return s.info(r, c), err
}

// remove keeps the positions, as Connect does. A pause stays too, since other replicas run the
// connector until they hear of this.
func (s *Server) remove(r *http.Request) (any, error) {
	return s.read(func(r *http.Request, c item) (any, error) {
		_, err := s.change(r.Context(), c.name, func(*connector) (*connector, error) { return nil, nil })
		return reply{code: http.StatusNoContent}, cmp.Or(err, s.forgetTopics(r.Context(), c.name))
	})(r)
}
