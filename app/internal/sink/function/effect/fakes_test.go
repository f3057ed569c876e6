package effect

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/components/commit"
)

// fakeState is what has been committed. Its Glance is always out of date.
type fakeState map[string][]byte

func (s fakeState) Get(_ context.Context, key string) ([]byte, error) { return s[key], nil }
func (fakeState) Glance(context.Context, string) ([]byte, error) {
	return []byte(`{"v":1,"due":0,"state":"stale"}`), nil
}

func (s fakeState) Scan(_ context.Context, prefix string, visit func(string, []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		if err := visit(key, s[key]); err != nil {
			return err
		}
	}
	return nil
}

type written struct {
	topic, key string
	event      cloudevent.Event
	headers    map[string]string
}

// bench is a lane whose effects commit when the test says so.
type bench struct {
	*Lane
	t        testing.TB
	settings Settings
	state    fakeState
	effects  *pipeline.Effects
	written  []written
}

func newBench(t testing.TB, sagas bool) *bench {
	b := &bench{t: t, state: fakeState{}, settings: Settings{Source: "/sluice/app/p", Sagas: sagas, Reserved: []string{"state"}, Output: &config.FunctionOutput{
		Format: "cloudevents", EventTopic: "$type", ReplyTo: "own", Routes: map[string]string{"to.*": "queue"},
	}}}
	b.restart()
	return b
}

// restart loses all that is not committed.
func (b *bench) restart() {
	var err error
	b.Lane, err = Open(b.t.Context(), &b.settings, &pipeline.Session{Topics: new(pipeline.Topics), State: b.state})
	require.NoError(b.t, err)
	b.effects = pipeline.NewEffects(1 << 30)
}

func (b *bench) commit() {
	require.NoError(b.t, commit.EachRecord(b.effects.Records, func(r *commit.Record) error {
		switch {
		case r.Topic != commit.StateTopic:
			at := slices.IndexFunc(b.effects.Topics, func(topic commit.Topic) bool { return topic.Index == r.Topic })
			w := written{b.effects.Topics[at].Name, string(r.Key), bytes.Clone(r.Value), map[string]string{}}
			for _, header := range r.Headers {
				w.headers[string(header.Key)] = string(header.Value)
			}
			b.written = append(b.written, w)
		case r.Value == nil:
			delete(b.state, string(r.Key))
		default:
			b.state[string(r.Key)] = bytes.Clone(r.Value)
		}
		return nil
	}))
	b.effects = pipeline.NewEffects(1 << 30)
	// The loop would do this, by Effects.AfterCommit.
	b.store.oldIsStored = true
}

func causeOf(key string, id int) *Cause {
	return &Cause{Key: []byte(key), Event: fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":"/s","type":"t","replyto":"theirs"}`, id)}
}

func (b *bench) answer(cause *Cause, text string) error {
	document, err := Parse([]byte(text))
	if err != nil {
		return &pipeline.BadRecordError{Cause: err}
	}
	return b.Apply(b.t.Context(), b.effects, cause, document)
}
