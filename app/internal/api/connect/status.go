package connect

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/internal/api/rest"
	"sluice/app/internal/connect"
	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
	"sluice/components/wait"
)

const (
	running    = connect.Running
	paused     = connect.Paused
	stopped    = connect.Stopped
	failed     = "FAILED"
	restarting = "RESTARTING"
	unassigned = "UNASSIGNED"

	// maxTasks bounds an answer, whatever tasks.max says.
	maxTasks = 1024
	// startWait lets a status that closely follows a change show its outcome.
	startWait = 2 * time.Second
)

// taskStates are from best to worst. An outage is waited out, so it shows as a restart with its cause.
var taskStates = []struct {
	pipeline.Condition
	state string
}{
	{pipeline.Paused, paused}, {pipeline.Running, running}, {pipeline.Standby, running},
	{pipeline.Starting, unassigned}, {pipeline.Retrying, restarting}, {pipeline.Stopped, failed},
}

type standing = operate.Pipeline

type workStatus struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Version  string `json:"version"`
	Trace    string `json:"trace,omitempty"`
}

type taskStatus struct {
	ID int `json:"id"`
	workStatus
}

type connectorStatus struct {
	Name      string       `json:"name"`
	Connector workStatus   `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

func isTrue(r *http.Request, parameter string) bool {
	return strings.EqualFold(r.URL.Query().Get(parameter), "true")
}

func (c item) kind() string {
	plugin, _ := connect.ConnectorOf(c.Entry.Config)
	return cmp.Or(plugin.Type, "unknown")
}

func (c item) streams() []string {
	if c.Pipeline == nil || c.Pipeline.Settings.Source.RabbitMQ == nil {
		return nil
	}
	return c.Pipeline.Settings.Source.RabbitMQ.Streams
}

// tasks are only a view of the partitions.
func (c item) tasks() []taskID {
	tasks := []taskID{}
	if c.Pipeline == nil || c.Entry.Stopped {
		return tasks
	}
	most, _ := strconv.Atoi(strings.TrimSpace(c.Entry.Config["tasks.max"]))
	for n := range min(max(most, 1), cmp.Or(len(c.streams()), maxTasks)) {
		tasks = append(tasks, taskID{c.name, n})
	}
	return tasks
}

func taskOf(r *http.Request, c item) (int, error) {
	n, err := strconv.Atoi(r.PathValue("task"))
	if err != nil || n < 0 || n >= len(c.tasks()) {
		return 0, rest.Failf(http.StatusNotFound, "Unknown task: %s-%s", c.name, r.PathValue("task"))
	}
	return n, nil
}

func (s *Server) shown(r *http.Request, config connect.Config) connect.Config {
	if s.IsAdmin(r) {
		return config
	}
	return s.Worker.Mask(config)
}

func (s *Server) info(r *http.Request, c item) any {
	return map[string]any{"name": c.name, "config": s.shown(r, c.Entry.Config), "tasks": c.tasks(), "type": c.kind()}
}

func (s *Server) infoOf(r *http.Request, c item) (any, error) { return s.info(r, c), nil }

func (s *Server) configOf(r *http.Request, c item) (any, error) {
	return s.shown(r, c.Entry.Config), nil
}

func (s *Server) tasksOf(r *http.Request, c item) (any, error) {
	all, tasks := []any{}, c.tasks()
	for _, id := range tasks {
		config := maps.Clone(s.shown(r, c.Entry.Config))
		config["task.class"] = "sluice.Lanes"
		var own []string
		for i := id.Task; i < len(c.streams()); i += len(tasks) {
			own = append(own, c.streams()[i])
		}
		if len(tasks) > 1 && own != nil {
			config["rabbitmq.queue"] = strings.Join(own, ",")
		}
		all = append(all, map[string]any{"id": id, "config": config})
	}
	return all, nil
}

func (s *Server) standings(ctx context.Context) map[string]standing {
	byName := map[string]standing{}
	for _, p := range s.Operator.Status(ctx).Pipelines {
		byName[p.Name] = p
	}
	return byName
}

func (s *Server) standingOf(ctx context.Context, c item) standing {
	if c.Pipeline == nil {
		return standing{}
	}
	patience, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	for c.Pipeline.Status().State == pipeline.Starting && wait.For(patience, 10*time.Millisecond) == nil {
		continue
	}
	return s.Operator.PipelineStatus(ctx, c.Pipeline)
}

func (s *Server) statusOf(r *http.Request, c item) (any, error) {
	return s.status(c, s.standingOf(r.Context(), c)), nil
}

func (s *Server) taskStatusOf(r *http.Request, c item) (any, error) {
	n, err := taskOf(r, c)
	if err != nil {
		return nil, err
	}
	return s.status(c, s.standingOf(r.Context(), c)).Tasks[n], nil
}

func (s *Server) status(c item, now standing) connectorStatus {
	own := workStatus{State: running, WorkerID: s.Pipelines.Env().Replica, Version: s.Version}
	switch {
	case c.Entry.Stopped:
		own.State = stopped
	case c.Failure != nil:
		own.State, own.Trace = failed, c.Failure.Error()
	case now.Paused:
		own.State = paused
	}
	status := connectorStatus{Name: c.name, Connector: own, Tasks: []taskStatus{}, Type: c.kind()}
	tasks := len(c.tasks())
	for n := range tasks {
		var partitions []operate.Partition
		for i, p := range now.Partitions {
			if at := slices.Index(c.streams(), p.Name); at >= 0 {
				i = at
			}
			if i%tasks == n {
				partitions = append(partitions, p)
			}
		}
		if now.Error != "" {
			partitions = append(partitions, operate.Partition{Standing: pipeline.Standing{State: now.State, Error: now.Error}})
		}
		status.Tasks = append(status.Tasks, taskStatus{n, worstOf(own, partitions)})
	}
	return status
}

func worstOf(task workStatus, partitions []operate.Partition) workStatus {
	worst, isPaused := -1, task.State == paused
	for _, p := range partitions {
		for rank, candidate := range taskStates {
			if candidate.Condition == p.State && rank > worst {
				worst, task.State, task.Trace, task.WorkerID = rank, candidate.state, p.Error, cmp.Or(p.Owner, task.WorkerID)
			}
		}
	}
	// A pause takes a moment to reach each lane.
	if isPaused && task.Trace == "" {
		task.State = paused
	}
	return task
}
