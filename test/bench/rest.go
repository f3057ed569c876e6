package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"

	"sluice/test/replica"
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

func (w *worker) put(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return w.call(ctx, http.MethodPut, "/connectors/"+name+"/config", body)
}
