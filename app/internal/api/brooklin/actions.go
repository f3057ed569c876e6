package brooklin

import (
	"net/http"
	"slices"

	"sluice/app/internal/brooklin"
)

// transition is an action that changes a status.
type transition struct {
	from []brooklin.Status
	to   brooklin.Status
}

// A datastream stays INITIALIZING only if sluice died while creating it.
var transitions = map[string]transition{
	"pause":  {[]brooklin.Status{brooklin.Ready}, brooklin.Paused},
	"resume": {[]brooklin.Status{brooklin.Paused, brooklin.Stopped, brooklin.Initializing}, brooklin.Ready},
	"stop":   {[]brooklin.Status{brooklin.Ready, brooklin.Paused, brooklin.Stopped}, brooklin.Stopped},
}

func (s *Server) act(r *http.Request) (any, error) {
	action := r.URL.Query().Get("action")
	if action == "pauseSourcePartitions" || action == "resumeSourcePartitions" {
		return nil, s.pausePartitions(r, action == "pauseSourcePartitions")
	}
	move, known := transitions[action]
	if !known {
		return nil, brooklin.Invalid("action must be pause, resume, stop, pauseSourcePartitions or resumeSourcePartitions")
	}
	var options struct {
		Force bool `json:"force"`
	}
	if err := readBody(r, &options); err != nil {
		return nil, err
	}
	name := r.PathValue("name")
	_, err := s.changeStream(r.Context(), name, func(g *brooklin.Group, _ map[string]brooklin.Group) error {
		if status := g.Stream(name).Status; !slices.Contains(move.from, status) {
			return brooklin.WrongState("datastream %s is %s, and %s needs one of %v", name, status, action, move.from)
		}
		for i, d := range g.Streams {
			if d.Name == name || options.Force && slices.Contains(move.from, d.Status) {
				g.Streams[i].Status = move.to
			}
		}
		return nil
	})
	return nil, err
}

func (s *Server) pausePartitions(r *http.Request, pause bool) error {
	var options struct {
		Partitions map[string]string `json:"sourcePartitions"`
	}
	if err := readBody(r, &options); err != nil {
		return err
	}
	if options.Partitions == nil {
		return brooklin.Invalid(`the body must be like {"sourcePartitions":{"orders":"0,1"}}`)
	}
	_, err := s.changeStream(r.Context(), r.PathValue("name"), func(g *brooklin.Group, _ map[string]brooklin.Group) error {
		if len(g.Streams) > 1 || g.Status() != brooklin.Ready {
			return brooklin.WrongState("partitions can be paused and resumed only in a READY datastream that shares its tasks with no other")
		}
		topic, err := s.describeSource(r.Context(), g.Lead())
		if err != nil {
			return err
		}
		return g.Lead().PausePartitions(options.Partitions, pause, len(topic.ends))
	})
	return err
}
