package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"sluice/test/replica"
)

func init() { addJob("rest", compareRest) }

const (
	restRecords = 2_000_000
	restGoal    = 2
	// restParity is the share of the Pipeline's rate that counts as the same: two runs differ by as much.
	restParity = 1 - agreement
)

// restSluice is given its work as a connector.
type restSluice struct{ *arena }

func (a *arena) restConnector(stream, topic string) map[string]string {
	host, port, _ := net.SplitHostPort(a.RabbitMQ.StreamAddr())
	return map[string]string{
		"connector.class": "com.github.maksimgr.RabbitSourceConnector", "rabbitmq.queue": stream, "kafka.topic": topic,
		"rabbitmq.host": host, "rabbitmq.port": port, "rabbitmq.username": "guest", "rabbitmq.password": "guest",
		"rabbitmq.message.key": "messageId", "sluice.format": "cloudevents",
	}
}

// restReplica starts a sluice whose folder holds no Pipeline.
func (a *arena) restReplica(ctx context.Context, stateTopic string) (*replica.Replica, error) {
	resources, err := replica.WriteResources(a.dir, replica.Components(replica.Embedded, a.Kafka.Brokers(), stateTopic, a.dir))
	if err != nil {
		return nil, err
	}
	return replica.Start(ctx, replica.Options{Mode: replica.Embedded, Resources: resources})
}

func (s restSluice) start(ctx context.Context, stream, topic string) (job, error) {
	r, err := s.restReplica(ctx, "sluice-state")
	if err != nil {
		return job{}, err
	}
	api := &worker{Process: r.App, url: r.URL}
	if err := api.put(ctx, topic, s.restConnector(stream, topic)); err != nil {
		r.Stop()
		return job{}, err
	}
	return job{processes: r.Processes(), stop: func(ctx context.Context) error {
		defer r.Stop()
		return api.call(ctx, http.MethodDelete, "/connectors/"+topic, nil)
	}}, nil
}

// compareRest runs the bridge as a connector, as a Pipeline, and on hand-tuned Connect.
func compareRest(ctx context.Context, a *arena, o options) ([]row, error) {
	dir, err := os.MkdirTemp(a.dir, "rest")
	if err != nil {
		return nil, err
	}
	peer, err := startWorker(ctx, a.Brokers, dir, "group.id=rest", "config.storage.topic=rest-configs", "offset.storage.topic=rest-offsets", "status.storage.topic=rest-status")
	if err != nil {
		return nil, err
	}
	defer peer.Kill()
	stream, records := a.newName(), o.scaled(restRecords)
	if err := fill(ctx, a.RabbitMQ.StreamAddr(), stream, records); err != nil {
		return nil, err
	}
	contenders := map[string]contender{"rest": restSluice{a}, "yaml": sluice{replica.Embedded, a}, connectName: connect{peer, handTuned}}
	run := func(name string) (throughput, error) {
		return a.measureThroughput(ctx, contenders[name], stream, records, 0)
	}
	// The JVM needs a second run to compile its code.
	for _, name := range []string{connectName, "rest", connectName} {
		if _, err := run(name); err != nil {
			return nil, errors.Join(errors.New("warming up "+name), err)
		}
	}
	o.contenders = []string{connectName, "yaml", "rest"}
	runs, err := alternate(o, run)
	if err != nil {
		return nil, err
	}
	beside := func(name, about string, goal float64) row {
		ours, theirs := median(runs["rest"], throughput.rate), median(runs[name], throughput.rate)
		return row{
			job: "The bridge as a connector made over REST", beside: about, ours: fmt.Sprintf("%.0f records/s", ours), theirs: fmt.Sprintf("%.0f records/s", theirs),
			result: fmt.Sprintf("%.2fx", ours/theirs), goal: fmt.Sprintf("%.1fx", goal), met: ours >= goal*theirs,
		}
	}
	return []row{beside("yaml", "The same Pipeline in YAML", restParity), beside(connectName, "Hand-tuned Kafka Connect", restGoal)}, nil
}

func (w *worker) put(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return w.call(ctx, http.MethodPut, "/connectors/"+name+"/config", body)
}
