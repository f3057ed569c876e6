package transform_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/connectjson"
	"sluice/app/internal/record"
	"sluice/app/internal/transform"
	"sluice/test/stack"
)

var (
	seed   = flag.Uint64("seed", 1, "for the records that are compared with Kafka Connect")
	rounds = flag.Int("rounds", 8, "of that comparison")
)

// askConnect runs all trials in one JVM.
func askConnect(t *testing.T, trials []trial) (results [][]message) {
	classPath, err := stack.ClassPath(t.Context(), "connect", "test/bench/connect/pom.xml")
	require.NoError(t, err)
	var in, problems bytes.Buffer
	for _, trial := range trials {
		fmt.Fprintln(&in, toJSON(trial))
	}
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, "testdata/Oracle.java")
	java.Stdin, java.Stderr = &in, &problems
	out, err := java.Output()
	require.NoError(t, err, problems.String())
	for line := range bytes.Lines(out) {
		var messages []message
		require.NoError(t, json.Unmarshal(line, &messages), "%s", line)
		results = append(results, messages)
	}
	require.Len(t, results, len(trials))
	return results
}

func askSluice(t *testing.T, trial trial) (results []message) {
	toBytes := func(text *string) []byte {
		if text == nil {
			return nil
		}
		return []byte(*text)
	}
	toText := func(data []byte) *string {
		if data == nil {
			return nil
		}
		return new(string(data))
	}
	options := defaults()
	options.Key, options.Value = connectCodec(trial.Schemas), connectCodec(trial.Schemas)
	chain := compile(t, toJSON(trial.Steps)).NewChain(options)
	for _, m := range trial.Messages {
		in := record.Record{Origin: &record.Origin{Name: m.Topic, Index: m.Partition}, Offset: m.Offset, Time: m.Time, Key: toBytes(m.Key), Value: toBytes(m.Value)}
		for _, h := range m.Headers {
			in.Headers = append(in.Headers, record.Header{Key: toBytes(h[0]), Value: toBytes(h[1])})
		}
		batch, result := apply(t, chain, in), message{Discarded: true}
		for _, r := range batch.Records() {
			result = message{Topic: r.Origin.Name, Key: toText(r.Key), Value: toText(r.Value)}
			for _, h := range r.Headers {
				result.Headers = append(result.Headers, [2]*string{toText(h.Key), toText(h.Value)})
			}
			if r.Fault != nil {
				result = message{Error: r.Fault.Error()}
			}
		}
		batch.Release()
		results = append(results, result)
	}
	return results
}

// canonical leaves out the order of an object's fields and the spelling of numbers. A schema still shows the order.
func canonical(text *string, floatBits int) any {
	if text == nil {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(*text))
	decoder.UseNumber()
	var v any
	if decoder.Decode(&v) != nil || decoder.InputOffset() < int64(len(*text)) {
		return *text
	}
	var walk func(any) any
	walk = func(v any) any {
		switch v := v.(type) {
		case json.Number:
			if strings.ContainsAny(string(v), ".eE") {
				f, _ := v.Float64()
				return "float " + strconv.FormatFloat(f, 'g', -1, floatBits)
			}
		case []any:
			for i := range v {
				v[i] = walk(v[i])
			}
		case object:
			for name := range v {
				v[name] = walk(v[name])
			}
		}
		return v
	}
	return []any{walk(v)}
}

func (m message) canonical() string { return m.rounded(64) }

func (m message) rounded(floatBits int) string {
	if m.Error != "" {
		return "bad record"
	}
	all := []any{m.Discarded, m.Topic, canonical(m.Key, floatBits), canonical(m.Value, floatBits)}
	for _, h := range m.Headers {
		if h[1] != nil && strings.IndexAny(*h[1], "[{") == 0 {
			all = append(all, h[0], canonical(h[1], floatBits))
		} else {
			all = append(all, h)
		}
	}
	return toJSON(all)
}

// connectFails are Connect's errors on records that sluice takes, as docs/transforms.md lists them.
var connectFails = regexp.MustCompile(strings.Join([]string{
	`objects supported .*found: (null|java.util.HashMap)`,
	`Flatten transformation does not support MAP`,
	`Cannot look up fields on non-struct type`,
	`Cannot list fields on non-struct type`,
	`null used for required field`, `null value for field that is required`,
	`field name duplication`,
	`Cannot mask value of type: class (\[B|.*Struct)`, `mismatching scale`,
	`Schema.field\(String\)" is null`,
	`Invalid type for (Date|Time|Timestamp|Decimal), expected`, `Invalid Java object for schema "org.apache.kafka.connect.data`,
	`java.util.Date does not have corresponding schema type`,
}, "|"))

// isListed reports whether docs/transforms.md explains why the two results differ.
func isListed(trial trial, in, theirs, ours message) bool {
	class := func(prefix string) bool {
		return slices.ContainsFunc(trial.Connect, func(c object) bool { return strings.HasPrefix(c["type"].(string), prefix) })
	}
	holds := func(pattern string, texts ...*string) bool {
		return slices.ContainsFunc(texts, func(text *string) bool { return text != nil && regexp.MustCompile(pattern).MatchString(*text) })
	}
	switch {
	case theirs.Error != "":
		defaultFails := class("Cast") && strings.Contains(theirs.Error, "NumberFormatException") && holds(`"default":"`, in.Key, in.Value)
		return connectFails.MatchString(theirs.Error) || defaultFails
	case in.Value == nil && class("HoistField$Value"):
		return ours.Value == nil
	case class("Cast"):
		return strings.Contains(toJSON(trial.Steps), "float32") && theirs.rounded(32) == ours.rounded(32)
	case holds(`"optional":true,"type":"struct"(,"version":3)?}}$`, in.Key, in.Value):
		return class("InsertField") || class("ReplaceField") || class("Flatten") || class("HeaderFrom")
	case class("HeaderFrom") && trial.Schemas && len(ours.Headers) == len(theirs.Headers):
		for i, h := range theirs.Headers {
			if holds(`^\{`, h[1]) && holds(`^\{`, ours.Headers[i][1]) {
				ours.Headers[i] = h
			}
		}
		return ours.canonical() == theirs.canonical()
	}
	return false
}

func TestStepsAgreeWithKafkaConnect(t *testing.T) {
	t.Parallel()
	names, trials := generator{rand.New(rand.NewPCG(*seed, 0))}.trials(*rounds)
	type tally struct{ records, alike, listed, unlisted int }
	tallies := map[string]*tally{}
	for i, results := range askConnect(t, trials) {
		trial := trials[i]
		name := fmt.Sprint(names[i], map[bool]string{true: " with schemas"}[trial.Schemas])
		if tallies[name] == nil {
			tallies[name] = &tally{}
		}
		for j, ours := range askSluice(t, trial) {
			in, theirs, count := trial.Messages[j], results[j], tallies[name]
			switch count.records++; {
			case ours.canonical() == theirs.canonical():
				if ours.Error == "" {
					count.alike++
				}
			case isListed(trial, in, theirs, ours):
				count.listed++
			default:
				if count.unlisted++; count.unlisted <= 3 {
					t.Errorf("%s: %s\n     in: %s\nConnect: %s\n sluice: %s", name, toJSON(trial.Steps), in.canonical(), cmp.Or(theirs.Error, theirs.canonical()), cmp.Or(ours.Error, ours.canonical()))
				}
			}
		}
	}
	for name, count := range tallies {
		t.Logf("%s: %+v", name, *count)
		if name != "SetSchemaMetadata*" { // which needs a schema
			assert.Greater(t, count.alike, count.records/10, "%s: too few records got through both", name)
		}
	}
}

func connectCodec(schemas bool) transform.Codec {
	options := connectjson.Options{Envelope: schemas}
	return transform.Codec{Decoder: connectjson.NewDecoder(options), Encoder: connectjson.NewEncoder(options), WritesNull: true}
}
