package effect

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

const docs = "../../../../../docs/"

var (
	validDocuments = []string{
		`{}`, `null`, `{"send": null, "reply": null, "state": null, "complete": null}`, `{"complete": true, "reply": {"type": "r"}}`,
		`{"state": [1], "cancel": ["x"], "timers": [{"type": "t", "at": "2026-01-31T08:00:00+01:00", "after": null}]}`,
		`{"publish": [{"type": "Shop.Placed, Shop", "data": "hi", "datacontenttype": "text/plain", "subject": "s", "id": "1", "key": ""}]}`,
		`{"send": [{"type": "x", "topic": "y", "data_base64": "//4A", "after": "1h30m", "headers": {"a": "b", "c": null}, "replyto": "z", "correlationid": "c"}]}`,
	}
	invalidDocuments = map[string]string{
		`{"sned": []}`:                                `unknown field "sned"`,
		`[]`:                                          "effects cannot be a JSON array",
		`{"send": {"type": "to.a"}}`:                  "effects.send cannot be a JSON object",
		`{"send": [{"data": 1}]}`:                     "send[0]: it has no type",
		`{"reply": {"type": " "}}`:                    "the attribute type must be",
		`{"timers": [{"type": "t"}]}`:                 "needs a type, and after or at",
		`{"timers": [{"type": "t", "after": 30}]}`:    "effects.timers.after cannot be a JSON number",
		`{"timers": [{"type": "t", "after": "-1s"}]}`: "write a duration",
		`{"timers": [{"type": "t", "at": "2026-01-31T08:00:00"}]}`:                  "with its zone",
		`{"send": [{"type": "to.a", "after": "1s", "at": "2026-01-31T08:00:00Z"}]}`: "keep one",
		`{"send": [{"type": "to.a"}, {"type": "x", "topic": "a b"}]}`:               `send[1]: "a b" is not valid`,
	}
)

func TestTheSchemaAndTheCodeAgree(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(docs + "effects.schema.json")
	require.NoError(t, err)
	validate := func(text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		return schema.Validate(value)
	}
	page, err := os.ReadFile(docs + "functions.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(string(page))[1]
	for _, text := range append(validDocuments, example) {
		b := newBench(t, true)
		b.queues["*"] = "any"
		assert.NoError(t, validate(text), text)
		assert.NoError(t, b.answer(causeOf("k", 1), text), text)
	}
	for text, problem := range invalidDocuments {
		assert.Error(t, validate(text), text)
		assert.ErrorContains(t, newBench(t, true).answer(causeOf("k", 1), text), problem)
	}
	for described, declared := range map[*jsonschema.Schema]reflect.Type{
		schema: reflect.TypeFor[Document](), schema.Properties["send"].Items2020.Ref: reflect.TypeFor[Outgoing](),
		schema.Properties["timers"].Items2020.Ref: reflect.TypeFor[Timer](),
	} {
		var members []string
		for _, field := range reflect.VisibleFields(declared) {
			if name := field.Tag.Get("json"); name != "" && name != "-" {
				members = append(members, name)
			}
		}
		assert.ElementsMatch(t, members, slices.Collect(maps.Keys(described.Properties)))
	}
}

func TestARefusedDocumentLeavesNothing(t *testing.T) {
	const good = `"state": 1, "timers": [{"type": "t", "after": "1s"}], "send": [{"type": "to.a"}, {"type": "to.a", "after": "1s"}]`
	for rest, problem := range map[string]string{
		`"publish": [{"type": "state"}]`:              "belongs to Kafka or to sluice",
		`"publish": [{"type": "__consumer_offsets"}]`: "belongs to Kafka or to sluice",
		`"complete": true`:                            "a saga that is complete has none",
		`"reply": {"type": "r", "subject": "a\nb"}`:   "the attribute subject must be",
		`"state": "` + strings.Repeat("x", 1e6) + `"`: "store less",
		`"send": [{"type": "unrouted"}]`:              "has no queue",
	} {
		b := newBench(t, true)
		err := b.answer(causeOf("k", 1), "{"+good+", "+rest+"}")
		require.ErrorAs(t, err, new(*pipeline.BadRecordError))
		require.ErrorContains(t, err, problem)
		require.Empty(t, b.effects.Records)
		require.Empty(t, b.store.index)
	}
}

func TestMessagesCarryTheirLineageAndRepeatTheirIDs(t *testing.T) {
	b := newBench(t, false)
	for _, id := range []int{1, 1, 2} {
		cause := causeOf("k", id)
		for _, name := range []string{"tenant", "secret", "sluice-error", "Reply-To"} {
			cause.Headers = append(cause.Headers, record.Header{Key: []byte(name), Value: []byte("x")})
		}
		require.NoError(t, b.answer(cause, `{"send": [{"type": "to.a", "headers": {"secret": null, "new": ""}}], "publish": [{"type": "A.B, C", "key": "other"}], "reply": {"type": "r"}}`))
	}
	b.commit()
	var ids []string
	for _, w := range b.written {
		var event cloudevents.Event
		require.NoError(t, json.Unmarshal(w.event, &event))
		require.NoError(t, event.Validate())
		ids = append(ids, event.ID())
	}
	require.Equal(t, ids[:3], ids[3:6])
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), 6)
	require.Equal(t, map[string]string{"content-type": "application/cloudevents+json", "tenant": "x", "new": ""}, b.written[0].headers)
	for i, want := range [][]string{{"queue", "k", "own", ""}, {"A.B_C", "other", "", ""}, {"theirs", "k", "own", "1"}} {
		w := b.written[i]
		require.Equal(t, want, []string{w.topic, w.key, w.event.Attribute("replyto"), w.event.Attribute("inreplyto")})
		require.Equal(t, "1", w.event.Attribute("correlationid"))
	}
}

// model is what a lane should hold: by key, its state and when each of its timers is due.
type model struct {
	states map[string]string
	timers map[[2]string]time.Time
}

func (m model) clone() model { return model{maps.Clone(m.states), maps.Clone(m.timers)} }

func TestSagasAndTimersFollowAModelThroughCrashes(t *testing.T) {
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) {
			random, sagas := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
			b, now := newBench(t, sagas), model{map[string]string{}, map[[2]string]time.Time{}}
			committed, fired := now.clone(), 0
			for step := range 1500 {
				key, name := fmt.Sprint("a/|| ", random.IntN(150)), fmt.Sprint("timer-", random.IntN(2))
				if sagas {
					state, open, err := b.Saga(t.Context(), []byte(key))
					require.NoError(t, err)
					want, wanted := now.states[key]
					require.True(t, open == wanted && string(state) == want, "seed %d, step %d", seed, step)
				}
				document := ""
				switch choice := random.IntN(100); {
				case choice < 1:
					b.restart()
					now = committed.clone()
				case choice < 5:
					b.commit()
					committed = now.clone()
				case choice < 15:
					time.Sleep(time.Second)
					fired += fireAll(b, now)
				case choice < 45:
					delay := time.Duration(1+random.IntN(20)) * time.Second
					document, now.timers[[2]string{key, name}] = fmt.Sprintf(`{"timers": [{"type": %q, "after": %q}]}`, name, delay), time.Now().Add(delay)
				case choice < 60 || !sagas:
					document = fmt.Sprintf(`{"cancel": [%q]}`, name)
					delete(now.timers, [2]string{key, name})
				case choice < 65:
					require.NoError(t, b.answer(causeOf(key, step), `{"complete": true}`))
					delete(now.states, key)
					maps.DeleteFunc(now.timers, func(timer [2]string, _ time.Time) bool { return timer[0] == key })
				default:
					// These are large, so that most are not among the recent ones.
					now.states[key] = fmt.Sprintf(`"<%d%s>"`, step, strings.Repeat("x", random.IntN(2)*60_000))
					document = `{"state": ` + now.states[key] + "}"
				}
				if document != "" {
					require.NoError(t, b.answer(causeOf(key, step), document))
					now.states[key] += ""
				}
			}
			require.Greater(t, fired, 100)
		})
	}
}

// fireAll requires that just the timers that are due come, each once.
func fireAll(b *bench, m model) (fired int) {
	for {
		due, err := b.TakeDue(b.t.Context(), b.effects, time.Now())
		require.NoError(b.t, err)
		if due == nil {
			break
		}
		cause, err := b.Fire(b.t.Context(), due)
		require.NoError(b.t, err)
		timer := [2]string{string(cause.Key), cause.Event.Attribute("timer")}
		require.Contains(b.t, m.timers, timer)
		require.False(b.t, m.timers[timer].After(time.Now()))
		require.NoError(b.t, b.answer(cause, "{}"))
		delete(m.timers, timer)
		fired++
	}
	for timer, due := range m.timers {
		require.True(b.t, due.After(time.Now()), "%v did not fire", timer)
	}
	return fired
}

func TestATimerThatIsCancelledDuringItsCallCountsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, false)
		require.NoError(t, b.answer(causeOf("k", 1), `{"timers": [{"type": "t", "after": "1s"}], "send": [{"type": "to.later", "after": "2s"}]}`))
		b.commit()
		b.restart()
		time.Sleep(time.Second)
		due, err := b.TakeDue(t.Context(), b.effects, time.Now())
		require.NoError(t, err)
		cause, err := b.Fire(t.Context(), due)
		require.NoError(t, errors.Join(err, b.answer(causeOf("k", 2), `{"cancel": ["t"]}`), b.answer(cause, `{"send": [{"type": "to.never"}]}`)))
		require.Zero(t, fireAll(b, model{}))
		b.commit()
		require.Empty(t, b.written)

		time.Sleep(time.Second)
		require.Zero(t, fireAll(b, model{}))
		b.commit()
		require.Len(t, b.written, 1)
		require.Equal(t, "to.later", b.written[0].event.Attribute("type"))
		require.Empty(t, b.state)
	})
}

func TestANewerEntryStopsTheLane(t *testing.T) {
	_, err := Open(t.Context(), &Settings{}, &pipeline.Session{State: fakeState{"saga/a": []byte(`{"v":2,"due":0}`)}})
	require.True(t, pipeline.IsStop(err))
}

func FuzzApply(f *testing.F) {
	for _, text := range slices.AppendSeq(validDocuments, maps.Keys(invalidDocuments)) {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, sagas bool) {
		b := newBench(t, sagas)
		if err := b.answer(causeOf("k", 1), text); err != nil {
			require.ErrorAs(t, err, new(*pipeline.BadRecordError))
			require.Empty(t, b.effects.Records)
		}
		b.commit()
		for _, w := range b.written {
			require.True(t, json.Valid(w.event), "%s", w.event)
		}
		b.restart()
	})
}
