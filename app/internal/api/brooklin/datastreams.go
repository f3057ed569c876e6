package brooklin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/brooklin"
	"sluice/app/internal/draft"
)

func (s *Server) list(r *http.Request) (any, error) {
	switch query := r.URL.Query(); query.Get("q") {
	case "":
	case "findGroup":
		it, err := s.find(r.Context(), query.Get("datastreamName"))
		if err != nil {
			return nil, err
		}
		return page(r, it.Entry.Streams)
	default:
		return nil, brooklin.Invalid("the only finder is q=findGroup")
	}
	items, err := s.items(r.Context())
	if err != nil {
		return nil, err
	}
	var all []brooklin.Datastream
	for _, it := range items {
		all = append(all, it.Entry.Streams...)
	}
	slices.SortFunc(all, func(a, b brooklin.Datastream) int { return cmp.Compare(a.Name, b.Name) })
	return page(r, all)
}

func (s *Server) read(r *http.Request) (any, error) {
	it, err := s.find(r.Context(), r.PathValue("name"))
	return it.Entry.Stream(r.PathValue("name")), err
}

func (s *Server) create(r *http.Request) (any, error) {
	ctx := r.Context()
	a := brooklin.Admission{Now: time.Now(), FolderBrokers: func() (string, error) { return s.FolderBrokers(ctx) }}
	d := &a.Stream
	if err := readBody(r, d); err != nil {
		return nil, err
	}
	if err := s.Settings.Prepare(d); err != nil {
		return nil, err
	}
	delete(d.Metadata, brooklin.PipelineKey)
	items, err := s.items(ctx)
	if err = cmp.Or(err, refuseTaken(d.Name, groupsOf(items))); err != nil {
		return nil, err
	}
	topic, err := s.describeSource(ctx, d)
	if err != nil {
		return nil, err
	}
	if err := d.Fit(len(topic.ends)); err != nil {
		return nil, err
	}
	a.Cluster, a.Ends = topic.cluster, topic.ends
	planned, err := s.Settings.Admit(a, groupsOf(items))
	if err != nil {
		return nil, err
	}
	prefix := planned.Lead().Prefix()
	it, err := s.change(ctx, prefix, func(g *brooklin.Group, all map[string]brooklin.Group) error { return s.admit(ctx, a, prefix, g, all) })
	if err != nil {
		return nil, err
	}
	return created(url.PathEscape(d.Name)), s.startOrWithdraw(ctx, it, d.Name)
}

func refuseTaken(name string, all map[string]brooklin.Group) error {
	for _, g := range all {
		if g.Stream(name) != nil {
			return rest.Failf(http.StatusConflict, "datastream %s already exists; update it, or choose another name", name)
		}
	}
	return nil
}

func (s *Server) admit(ctx context.Context, a brooklin.Admission, prefix string, g *brooklin.Group, all map[string]brooklin.Group) (err error) {
	if err = refuseTaken(a.Stream.Name, all); err == nil {
		*g, err = s.Settings.Admit(a, all)
	}
	if err != nil {
		return err
	}
	if g.Lead().Prefix() != prefix {
		return rest.Failf(http.StatusConflict, "a datastream of the same source was created or deleted meanwhile; try again")
	}
	if _, _, err = s.check(ctx, *g); err == nil && len(g.Streams) == 1 {
		g.Lead().Metadata[brooklin.PipelineKey], err = s.pipelineName(ctx, *g)
	}
	return err
}

// pipelineName is the prefix for the first consumer group that has it, and has a suffix for any later one.
// Positions are stored under that name and outlive a datastream, but in Brooklin they are the consumer group's.
func (s *Server) pipelineName(ctx context.Context, g brooklin.Group) (string, error) {
	name := draft.PipelineName(g.Lead().Prefix())
	group := fmt.Sprintf("%.4x", sha256.Sum256([]byte(g.Cluster+"/"+s.Settings.GroupID(g))))
	var first struct {
		Version int    `json:"version"`
		Group   string `json:"group"`
	}
	key := "{sluice}brooklin-names/" + name
	err := s.Documents.Update(ctx, key, func(old []byte) ([]byte, error) {
		if old == nil {
			first.Version, first.Group = 1, group
		} else if json.Unmarshal(old, &first) != nil || first.Version != 1 {
			return nil, fmt.Errorf("the state key %s is not of version 1; run the sluice that wrote it", key)
		}
		return json.Marshal(first)
	})
	if first.Group != group {
		name += "-" + group
	}
	return name, err
}

// startOrWithdraw ends a creation. The pipeline is dormant until then, so that no record passes a pause that it is to have.
func (s *Server) startOrWithdraw(ctx context.Context, it item, name string) error {
	err := it.Failure
	if err == nil {
		_, err = s.changeStream(ctx, name, func(g *brooklin.Group, _ map[string]brooklin.Group) error {
			status := g.Status()
			if status != brooklin.Paused {
				status = brooklin.Ready
			}
			g.Stream(name).Status = status
			return nil
		})
	}
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rest.Timeout)
	defer cancel()
	return errors.Join(fmt.Errorf("the datastream cannot start: %w", err), s.delete(ctx, name))
}

func (s *Server) remove(r *http.Request) (any, error) {
	return nil, s.delete(r.Context(), r.PathValue("name"))
}

func (s *Server) delete(ctx context.Context, name string) error {
	_, err := s.changeStream(ctx, name, func(g *brooklin.Group, _ map[string]brooklin.Group) error {
		g.Streams = slices.DeleteFunc(g.Streams, func(d brooklin.Datastream) bool { return d.Name == name })
		return nil
	})
	return err
}

func (s *Server) updateOne(r *http.Request) (any, error) {
	var d brooklin.Datastream
	if err := readBody(r, &d); err != nil {
		return nil, err
	}
	return nil, s.update(r.Context(), map[string]brooklin.Datastream{r.PathValue("name"): d})
}

func (s *Server) updateBatch(r *http.Request) (any, error) {
	var batch struct {
		Entities map[string]brooklin.Datastream `json:"entities"`
	}
	if err := readBody(r, &batch); err != nil {
		return nil, err
	}
	if !r.URL.Query().Has("ids") || len(batch.Entities) == 0 {
		return nil, brooklin.Invalid(`a batch update needs ?ids=List(NAME), and {"entities":{"NAME":{...}}} as its body`)
	}
	sent, results := map[string]brooklin.Datastream{}, map[string]any{}
	for key, d := range batch.Entities {
		results[key] = map[string]int{"status": http.StatusOK}
		// Protocol 2 escapes a key's punctuation.
		if name, err := url.PathUnescape(key); err == nil && name == d.Name {
			key = name
		}
		sent[key] = d
	}
	return map[string]any{"results": results, "errors": struct{}{}}, s.update(r.Context(), sent)
}

func (s *Server) update(ctx context.Context, sent map[string]brooklin.Datastream) error {
	var last brooklin.Datastream
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if last = sent[name]; last.Name != name {
			return brooklin.Invalid("the body is that of datastream %.200q, not of %.200q; a name cannot change", last.Name, name)
		}
		if _, err := s.find(ctx, name); err != nil {
			return err
		}
		if err := s.Settings.Prepare(&last); err != nil {
			return err
		}
		sent[name] = last
	}
	topic, err := s.describeSource(ctx, &last)
	if err != nil {
		return err
	}
	it, err := s.changeStream(ctx, last.Name, func(g *brooklin.Group, all map[string]brooklin.Group) error {
		if err := s.Settings.Update(g, sent, topic.cluster, len(topic.ends), all); err != nil {
			return err
		}
		_, _, err := s.check(ctx, *g)
		return err
	})
	return cmp.Or(err, it.Failure)
}
