package assemble

import (
	"context"
	"strings"

	"sluice/app/internal/format/connectjson"
	"sluice/app/internal/format/json"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/transform"
)

// wireTransforms leaves a pipeline without a chain if its records can pass as they are.
func (a *Assembly) wireTransforms(ctx context.Context, p *pipeline.Pipeline) error {
	formats, err := a.codecs(ctx)
	sink := &a.Settings.Sink
	takesValues := sink.MongoDB != nil
	if err != nil || len(a.Settings.Transforms) == 0 && !takesValues && !formats.keysDiffer && !formats.valuesDiffer {
		return err
	}
	steps, err := transform.Compile(a.Settings.Transforms)
	if err != nil {
		return err
	}
	shared := transform.Options{AppendJSON: json.Append, SinkTakesValues: takesValues}
	_, shared.Topic = sink.Target()
	if takesValues && sink.MongoDB.OnTombstone == "delete" {
		shared.DeletesBy = sink.MongoDB.Keys
	}
	if sink.PubSub != nil {
		shared.ToKafka = strings.HasPrefix(a.Env.Runtime.ComponentType(sink.PubSub.Component), "pubsub.kafka")
	}
	codec := func(decoder func() record.Decoder, encoder func() record.Encoder, differs bool) transform.Codec {
		if takesValues {
			return transform.Codec{Decoder: decoder()}
		}
		c := transform.Codec{Decoder: decoder(), Encoder: encoder(), Differs: differs}
		_, c.WritesNull = c.Encoder.(*connectjson.Encoder)
		return c
	}
	p.NewTransform = func() pipeline.Transform {
		options := shared
		options.Key = codec(formats.keyDecoder, formats.keyEncoder, formats.keysDiffer)
		options.Value = codec(formats.valueDecoder, formats.valueEncoder, formats.valuesDiffer)
		return steps.NewChain(options)
	}
	return nil
}
