package operate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/format/json"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
	"sluice/components/commit"
)

// Trial asks what Samples would become or, without any, the records that are looked at.
type Trial struct {
	Look
	Samples []Message `json:"samples,omitempty"`
}

// Outcome is what one record would become. It has an Output, is Dropped or has an Error.
type Outcome struct {
	Input  Record   `json:"input"`
	Output *Message `json:"output,omitempty"`
	// Topic is where a pubsub sink would publish the Output.
	Topic   string `json:"topic,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Outcomes are what Preview found.
type Outcomes struct {
	Results []Outcome `json:"results"`
}

// Preview runs records through the transforms and a pubsub sink's encoding. It writes nothing and calls no function.
func (o *Operator) Preview(ctx context.Context, trial Trial) (Outcomes, error) {
	count, err := checkCount(cmp.Or(len(trial.Samples), trial.Count))
	if err != nil {
		return Outcomes{}, err
	}
	p, err := o.find(trial.Pipeline)
	if err != nil {
		return Outcomes{}, err
	}
	rehearsing := record.Rehearse(ctx)
	r, err := newRehearsal(rehearsing, p, count)
	switch {
	case err != nil:
	case len(trial.Samples) == 0 && !p.Settings.Source.KeepsLog():
		err = noLog(p)
	case len(trial.Samples) == 0:
		err = o.eachSpan(ctx, p, p.Stages[:1], trial.Look, func(s *span) (bool, error) {
			err := s.eachBatch(ctx, readBytes, func(batch record.Batch) (bool, error) {
				err := r.run(rehearsing, batch)
				return len(r.results) < count, err
			})
			return len(r.results) < count, err
		})
	case trial.From != "":
		err = refuse(ErrInvalid, "give samples or a place to read from, not both")
	default:
		err = r.run(rehearsing, samples(p.Settings, trial.Samples))
	}
	return Outcomes{r.results}, err
}

type rehearsal struct {
	transform pipeline.Transform
	sink      pipeline.Sink // nil unless it only fills effects
	count     int
	results   []Outcome
}

func newRehearsal(ctx context.Context, p *supervisor.Pipeline, count int) (r *rehearsal, err error) {
	r, stage := &rehearsal{count: count, results: []Outcome{}}, p.Stages[0]
	if stage.NewTransform != nil {
		r.transform = stage.NewTransform()
	}
	if p.Settings.Sink.PubSub != nil {
		r.sink, err = stage.NewSink(ctx, &pipeline.Session{Lane: "preview", Topics: new(pipeline.Topics), Trouble: func(error) {}, Log: stage.Log})
	}
	return r, err
}

// limit leaves room for an input and an output.
func (r *rehearsal) limit() int { return answerBytes / 2 / r.count }

// run takes over a batch of one partition.
func (r *rehearsal) run(ctx context.Context, batch record.Batch) (err error) {
	inputs := batch.Records()
	inputs = inputs[:min(len(inputs), r.count-len(r.results))]
	before := len(r.results)
	for i := range inputs {
		r.results = append(r.results, Outcome{Input: viewRecord(&inputs[i], r.limit()), Dropped: true})
	}
	if r.transform != nil {
		if batch, err = r.transform.Apply(ctx, batch); err != nil {
			return err
		}
	}
	defer batch.Release()
	results, outputs := r.results[before:], batch.Records()
	for i := range outputs {
		if at := slices.IndexFunc(results, func(o Outcome) bool { return o.Input.Offset == outputs[i].Offset }); at >= 0 {
			if err := r.finish(ctx, outputs[i:i+1], &results[at]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rehearsal) finish(ctx context.Context, one []record.Record, outcome *Outcome) error {
	outcome.Dropped = false
	if one[0].Fault != nil {
		outcome.Error = one[0].Fault.Error()
		return nil //nolint:nilerr // A bad record is an outcome.
	}
	if r.sink == nil {
		outcome.Output = new(viewTransformed(one[0], r.limit()))
		return nil
	}
	effects := pipeline.NewEffects(0)
	if _, err := r.sink.Write(ctx, one, effects); errors.As(err, new(*pipeline.BadRecordError)) {
		outcome.Error = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	return commit.EachRecord(effects.Records, func(out *commit.Record) error {
		outcome.Topic = effects.Topics[0].Name
		outcome.Output = new(viewMessage(&record.Record{Key: out.Key, Value: out.Value, Headers: out.Headers}, r.limit()))
		return nil
	})
}

// viewTransformed shows as JSON the values that a sink takes in place of bytes.
func viewTransformed(r record.Record, limit int) Message {
	if decoded := r.Decoded; decoded != nil {
		r.Value = json.Append(nil, &decoded.Value)
		if decoded.Key.Kind != record.Null {
			r.Key = json.Append(nil, &decoded.Key)
		}
	}
	return viewMessage(&r, limit)
}

// sampleBatch has no position, as nothing is committed.
type sampleBatch []record.Record

func (b sampleBatch) Records() []record.Record        { return b }
func (sampleBatch) PositionAfter(int) record.Position { return nil }
func (sampleBatch) Release()                          {}

// samples come from the first stream or topic that the settings name.
func samples(settings *config.Pipeline, messages []Message) (batch sampleBatch) {
	name := append(sourceNames(settings), "sample")[0]
	origin := &record.Origin{Name: name, Partition: name, URI: "/sluice/sample", EventType: "sluice.sample"}
	for i, sample := range messages {
		r := record.Record{Origin: origin, Offset: int64(i), Stamp: []byte("sample"), Time: time.Now().UnixMilli(), Key: sample.Key.Bytes(), Value: sample.Value.Bytes()}
		if sample.ContentType != "" {
			r.ContentType = []byte(sample.ContentType)
		}
		for _, h := range sample.Headers {
			r.Headers = append(r.Headers, record.Header{Key: []byte(h.Name), Value: h.Value.Bytes()})
		}
		batch = append(batch, r)
	}
	return batch
}

// sourceNames gives what $source stands for, or nothing if the settings do not tell.
func sourceNames(settings *config.Pipeline) []string {
	switch source := settings.Source; {
	case source.RabbitMQ != nil:
		return slices.Concat(source.RabbitMQ.Streams, source.RabbitMQ.SuperStreams)
	case source.Kafka != nil:
		return slices.Clone(source.Kafka.Topics)
	}
	return []string{settings.Name}
}
