package brooklin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/app/internal/brooklin"
	"sluice/app/internal/config"
	"sluice/app/internal/operate"
	"sluice/app/internal/pipeline"
)

// task is a group with the status of its pipeline, which is empty if it has none.
type task struct {
	item
	status operate.Pipeline
}

// tasks lists the groups that are not stopped.
func (s *Server) tasks(ctx context.Context, items map[string]item) (tasks []task) {
	if len(items) == 0 {
		return nil
	}
	statuses := map[string]operate.Pipeline{}
	for _, p := range s.Operator.Status(ctx).Pipelines {
		statuses[p.Origin] = p
	}
	for _, prefix := range slices.Sorted(maps.Keys(items)) {
		if it := items[prefix]; it.Entry.Status() != brooklin.Stopped {
			tasks = append(tasks, task{it, statuses[s.groups.Origin(prefix)]})
		}
	}
	return tasks
}

// share is the partitions that one replica owns, or that any does for an empty name.
func (t task) share(replica string) (owned []operate.Partition) {
	for _, p := range t.status.Partitions {
		if p.Name != p.Lane && (replica == "" || p.Owner == replica) {
			owned = append(owned, p)
		}
	}
	return owned
}

// owners are the replicas that own a partition, or only the one that is named.
func (t task) owners(replica string) (owners []string) {
	for _, p := range t.share(replica) {
		if p.Owner != "" && !slices.Contains(owners, p.Owner) {
			owners = append(owners, p.Owner)
		}
	}
	return owners
}

func numberOf(p operate.Partition) int {
	_, number, _ := config.SplitPartition(p.Name)
	return int(number)
}

func (s *Server) diagnose(r *http.Request) (any, error) {
	query, self := r.URL.Query(), s.Pipelines.Env().Replica
	replica, known := map[string]string{"status": self, "allStatus": ""}[query.Get("q")]
	if !known || !strings.EqualFold(query.Get("type"), "connector") {
		return nil, brooklin.Invalid("ask for ?q=status or ?q=allStatus, with type=connector, scope=CONNECTOR and content=QUERY")
	}
	connector, err := s.Settings.Connector(query.Get("scope"))
	if err != nil {
		return nil, err
	}
	items, err := s.items(r.Context())
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(items, func(_ string, it item) bool { return it.Entry.Lead().Connector != query.Get("scope") })
	status, err := s.answer(query.Get("content"), connector, s.tasks(r.Context(), items), replica)
	element := map[string]any{"succeeded": err == nil, "instanceName": self, "errorMessages": "", "status": status}
	if err != nil {
		element["errorMessages"] = err.Error()
	}
	return page(r, []any{element})
}

// answer gives JSON as text, about one replica or, for an empty name, about all.
func (s *Server) answer(content string, connector *brooklin.Connector, tasks []task, replica string) (string, error) {
	path, arguments, _ := strings.Cut(strings.TrimPrefix(content, "/"), "?")
	list := []any{}
	switch strings.ToLower(path) {
	case "datastream_state":
		values, _ := url.ParseQuery(arguments) // What cannot be read names no datastream.
		name := values.Get("datastream")
		i := slices.IndexFunc(tasks, func(t task) bool { return t.Entry.Stream(name) != nil })
		if i < 0 {
			return "", brooklin.Invalid("this connector runs no datastream %.200q", name)
		}
		if replica != "" {
			return jsonText(tasks[i].state(name, replica, connector)), nil
		}
		byOwner := map[string]string{}
		for _, owner := range tasks[i].owners("") {
			byOwner[owner] = jsonText(tasks[i].state(name, owner, connector))
		}
		return jsonText(byOwner), nil
	case "partitions":
		for _, t := range tasks {
			for _, owner := range t.owners(replica) {
				list = append(list, t.assignment(s.Settings.GroupID(t.Entry), owner))
			}
		}
	case "consumer_offsets":
		for _, t := range tasks {
			list = append(list, t.offsets(s.Settings.GroupID(t.Entry), replica))
		}
	default:
		return "", brooklin.Invalid("content must be datastream_state?datastream=NAME, partitions or consumer_offsets")
	}
	return jsonText(list), nil
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // It holds only maps, lists, numbers and text.
	return string(text)
}

func (t task) state(name, replica string, connector *brooklin.Connector) any {
	assigned, auto, manual := []string{}, map[string]any{}, map[string][]string{}
	for _, p := range t.share(replica) {
		assigned = append(assigned, p.Name)
		switch {
		case p.State == pipeline.Stopped && connector.PausesOnError:
			reason := "SEND_ERROR"
			if strings.Contains(p.Error, "TOPIC_AUTHORIZATION_FAILED") {
				reason = "TOPIC_NOT_AUTHORIZED"
			}
			auto[p.Name] = map[string]string{"reason": reason, "description": p.Error}
		case p.State == pipeline.Paused && !t.status.Paused:
			topic := t.Entry.Lead().Topic()
			manual[topic] = append(manual[topic], strconv.Itoa(numberOf(p)))
		}
	}
	return map[string]any{
		"datastream": name, "assignedTopicPartitions": assigned,
		"autoPausedPartitions": auto, "manualPausedPartitions": manual, "inFlightMessageCounts": struct{}{},
	}
}

func (t task) numbers(replica string) []int {
	numbers := []int{}
	for _, p := range t.share(replica) {
		numbers = append(numbers, numberOf(p))
	}
	return numbers
}

func (t task) assignment(group, owner string) any {
	return map[string]any{
		"consumerGroupId": group, "sourceInstance": owner, "datastreams": t.Entry.Names(),
		"topicPartitions": map[string][]int{t.Entry.Lead().Topic(): t.numbers(owner)},
	}
}

// byPartition leaves out the numbers that are not known.
func (t task) byPartition(replica string, of func(operate.Partition) *int64) map[int]int64 {
	values := map[int]int64{}
	for _, p := range t.share(replica) {
		if value := of(p); value != nil {
			values[numberOf(p)] = *value
		}
	}
	return values
}

func position(p operate.Partition) *int64 { return p.Position }

func (t task) offsets(group, replica string) any {
	d := t.Entry.Lead()
	positions := map[string]any{d.Topic(): t.byPartition(replica, position)}
	return map[string]any{
		"datastreamName": d.Name, "consumerGroupId": group, "consumedOffsets": positions, "committedOffsets": positions,
		"consumptionLagMap": map[string]any{d.Topic(): t.byPartition(replica, func(p operate.Partition) *int64 { return p.Lag })},
	}
}

// Health gives Brooklin's members of /health. Each group is one task, whichever replicas run it.
func (s *Server) Health(ctx context.Context) map[string]any {
	byConnector := map[string][]any{}
	for _, t := range s.tasks(ctx, s.known()) {
		d := t.Entry.Lead()
		code, message := t.health()
		byConnector[d.Connector] = append(byConnector[d.Connector], map[string]string{
			"name": d.Metadata[brooklin.PipelineKey], "datastreams": strings.Join(t.Entry.Names(), ","), "partitions": jsonText(t.numbers("")),
			"source": d.Source.ConnectionString, "destination": d.Destination.ConnectionString,
			"statusCode": code, "statusMessage": message, "sourceCheckpoint": jsonText(t.byPartition("", position)),
		})
	}
	connectors := []any{}
	for _, name := range slices.Sorted(maps.Keys(byConnector)) {
		connectors = append(connectors, map[string]any{"connectorName": name, "strategy": "sluice", "tasks": byConnector[name]})
	}
	return map[string]any{"clusterName": s.Settings.Cluster, "instanceName": s.Pipelines.Env().Replica, "connectors": connectors}
}

func (t task) health() (code, message string) {
	if message = t.status.Error; t.Failure != nil {
		message = t.Failure.Error()
	}
	for _, p := range t.status.Partitions {
		message = cmp.Or(message, p.Error)
	}
	switch {
	case message != "":
		return "ERROR", message
	case t.status.Paused:
		return "PAUSED", ""
	}
	return "OK", ""
}
