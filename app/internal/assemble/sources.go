package assemble

import (
	"context"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/http"
	"sluice/app/internal/source/rabbitmq"
)

func (a *Assembly) fromRabbitMQ(_ context.Context, p *pipeline.Pipeline) error {
	p.Source = rabbitmq.New(a.Settings.Source.RabbitMQ, a.group(), a.Env.Log)
	return nil
}

func (a *Assembly) fromHTTP(_ context.Context, p *pipeline.Pipeline) error {
	p.Source = http.New(a.Settings.Source.HTTP, a.Settings.Name, a.Env.Replica)
	return nil
}

func (a *Assembly) fromKafka(ctx context.Context, p *pipeline.Pipeline) (err error) {
	source := &vettedSource{assembly: a, clusters: map[string]string{}}
	options := a.StageOptions("")
	options.Events, options.Vet = a.readsEvents(), source.vetOutlets
	source.Source, err = a.KafkaSource(ctx, a.Settings.Source.Kafka, options)
	p.Source = source
	return err
}
