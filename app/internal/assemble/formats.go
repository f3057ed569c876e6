package assemble

import (
	"cmp"
	"context"
	"fmt"

	"sluice/app/internal/config"
	"sluice/app/internal/format/json"
	"sluice/app/internal/format/plain"
	"sluice/app/internal/record"
)

// codecs make what one lane reads and writes with. An encoder is needed only if the sink takes bytes.
type codecs struct {
	keyDecoder, valueDecoder func() record.Decoder
	keyEncoder, valueEncoder func() record.Encoder
	// keysDiffer and valuesDiffer say that the sink's format is not the source's, so that even an
	// untouched key or value must be written anew.
	keysDiffer, valuesDiffer bool
}

func (a *Assembly) codecs(context.Context) (c codecs, err error) {
	var readKey, readValue, writeKey, writeValue *config.Format
	if source := a.Settings.Source.Kafka; source != nil {
		readKey, readValue = source.KeyFormat, source.ValueFormat
	} else if source := a.Settings.Source.RabbitMQ; source != nil {
		readValue = source.ValueFormat
	}
	if sink := a.Settings.Sink.PubSub; sink != nil {
		writeKey, writeValue = sink.KeyFormat, sink.ValueFormat
	}
	readValue = cmp.Or(readValue, &config.Format{Type: config.FormatJSON})
	c.keysDiffer = writeKey != nil && (readKey == nil || readKey.Type != writeKey.Type)
	c.valuesDiffer = writeValue != nil && readValue.Type != writeValue.Type
	if c.keyDecoder, _, err = codec(readKey); err != nil {
		return c, err
	}
	if c.valueDecoder, _, err = codec(readValue); err != nil {
		return c, err
	}
	if _, c.keyEncoder, err = codec(cmp.Or(writeKey, readKey)); err != nil {
		return c, err
	}
	_, c.valueEncoder, err = codec(cmp.Or(writeValue, readValue))
	return c, err
}

func codec(f *config.Format) (func() record.Decoder, func() record.Encoder, error) {
	switch {
	case f == nil:
		return func() record.Decoder { return new(plain.Key) }, func() record.Encoder { return new(plain.Key) }, nil
	case f.Type == config.FormatJSON:
		return func() record.Decoder { return new(json.Decoder) }, func() record.Encoder { return json.Encoder{} }, nil
	case f.Type == config.FormatString:
		return func() record.Decoder { return plain.String{} }, func() record.Encoder { return plain.String{} }, nil
	case f.Type == config.FormatBytes:
		return func() record.Decoder { return plain.Bytes{} }, func() record.Encoder { return plain.Bytes{} }, nil
	}
	return nil, nil, fmt.Errorf("the format %s is not built in", f.Type)
}
