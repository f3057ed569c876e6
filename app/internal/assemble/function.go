package assemble

import (
	"context"
	"net/url"

	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/source/rabbitmq/tlsconfig"
	"sluice/components/kafkaconf"
)

func (a *Assembly) wireFunction(ctx context.Context, p *pipeline.Pipeline, settings *config.Function) (err error) {
	options := function.Options{Invocation: dapr.Invocation, Effects: effect.Settings{
		Source: "/sluice/" + url.PathEscape(a.Env.AppID) + "/" + a.Settings.Name,
		Output: settings.Output, Reserved: a.stateTopics(ctx),
		Fleeting: a.Settings.Source.HTTP != nil,
	}}
	if options.TLS, err = tlsconfig.Load(ctx, settings.TLS); err != nil {
		return err
	}
	f, err := function.New(ctx, settings, options)
	if err != nil {
		return err
	}
	a.onClose(f.Close)
	p.NewWorker = f.NewWorker
	return nil
}

// stateTopics are those of the state store, if its Component is at hand. Otherwise the component
// refuses them, which stops the partition where this makes a bad record.
func (a *Assembly) stateTopics(ctx context.Context) []string {
	component := a.Env.Resources.Component(a.Settings.State.Component)
	if component == nil || component.Type != kafkaconf.StateType {
		return nil
	}
	values, err := component.Metadata(ctx, a.Env.Runtime)
	if err != nil {
		return nil
	}
	state, err := kafkaconf.ParseState(values)
	if err != nil {
		return nil
	}
	return []string{state.Topic, state.Topic + "GUARD"}
}
