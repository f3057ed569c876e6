package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func init() {
	addJob("steps", compareSteps)
	addJob("formats", compareFormats)
}

const (
	parcelRecords = 300_000
	plainCopy     = "the plain copy of the JSON"
)

// parcelTrial is a copy of the parcels with one thing added.
type parcelTrial struct {
	name string
	// from names the trial whose output this one reads, in place of the parcels as they were sent.
	from                     string
	source, transforms, sink string
	isRight                  expectation
}

func compareSteps(ctx context.Context, a *arena, o options) ([]row, error) {
	sent, trace := sentParcel, sentParcel.headers[0]
	step := func(name, settings string, want parcel) parcelTrial {
		return parcelTrial{name: "Transform `" + name + "`", transforms: name + ": " + settings, sink: "partition: source", isRight: exactly(want.fill)}
	}
	return a.tryParcels(ctx, o, []parcelTrial{
		step("keyToField", "{}", sent.rewritten("true}", `true,"kafkaKey":"%c-%n"}`)),
		step("rename", "{to: recipient}", sent.rewritten(`"to":`, `"recipient":`)),
		step("select", "[id, to]", sent.withValue(`{"id":%n,"to":{"name":"%p","city":"%c"}}`)),
		step("remove", "[fragile]", sent.rewritten(`,"fragile":true`, "")),
		step("insert", "{field: via, value: Москва}", sent.rewritten("true}", `true,"via":"Москва"}`)),
		step("mask", "{fields: [kilos, fragile]}", sent.rewritten("%k.25", "0.0", "true", "false")),
		step("cast", "{to: int32, fields: [kilos]}", sent.rewritten("%k.25", "%k")),
		step("convertTime", `{field: sent, to: string, format: "yyyy-MM-dd HH:mm:ss"}`, sent.rewritten("17000001%s000", `"2023-11-14 22:15:%s"`)),
		step("flatten", "{}", sent.rewritten(`"to":{"name":"%p","city":"%c"}`, `"to.name":"%p","to.city":"%c"`)),
		step("extract", "{field: to}", sent.withValue(`{"name":"%p","city":"%c"}`)),
		step("hoist", "parcel", sent.withValue(`{"parcel":`+sent.value+"}").rewritten()),
		step("valueToKey", "{fields: [id]}", sent.withKey(`{"id":%n}`)),
		step("fieldsToHeaders", "{fields: [id], headers: [parcel]}", sent.withHeaders(trace, [2]string{"parcel", "%n"})),
		step("addHeader", "{name: via, value: Москва}", sent.withHeaders(trace, [2]string{"via", "Москва"})),
		step("removeHeaders", "[trace]", sent.withHeaders()),
		step("route", `{pattern: ".+", replacement: $to}`, sent),
		// These two let every record pass, so that the copy can be counted as the others are.
		step("filter", `'value.kilos > 1 && value.to.city != "Atlantis"'`, sent),
		{name: "Transform `discard`", transforms: "{discard: true, unless: {header: trace}}", isRight: exactly(sent.fill)},
	})
}

// compareFormats has the schemas derived and registered. What a trial writes in a format, the next must read back as it was sent.
func compareFormats(ctx context.Context, a *arena, o options) ([]row, error) {
	registry := srfake.New()
	defer registry.Close()
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	if err != nil {
		return nil, err
	}
	registered := func(format string) string {
		return fmt.Sprintf("valueFormat: {type: %s, registry: {url: %q}}", format, registry.URL())
	}
	starts := func(prefix string) expectation {
		return func(r *kgo.Record, _ int) bool { return bytes.HasPrefix(r.Value, []byte(prefix)) }
	}
	const json, connectJSON, toAvro, toConnect = "valueFormat: json", "valueFormat: connect-json", "JSON to Avro", "Avro to Connect's JSON"
	asSent := exactly(sentParcel.rewritten().fill)
	var trials []parcelTrial
	for _, f := range [][2]string{{"Avro", "avro"}, {"JSON Schema", "json-schema"}, {"Protobuf", "protobuf"}} {
		writing := parcelTrial{name: "JSON to " + f[0], sink: registered(f[1]), isRight: starts("\x00")}
		trials = append(trials, writing, parcelTrial{name: f[0] + " to JSON", from: writing.name, source: writing.sink, sink: json, isRight: asSent})
	}
	// These need values that have a schema.
	return a.tryParcels(ctx, o, append(trials,
		parcelTrial{name: toConnect, from: toAvro, source: registered("avro"), sink: connectJSON, isRight: starts(`{"schema":{"type":"struct"`)},
		parcelTrial{name: "Connect's JSON to JSON", from: toConnect, source: connectJSON, sink: json, isRight: asSent},
		parcelTrial{
			name: "Transform `setSchema`, on Avro", from: toAvro, source: registered("avro"), transforms: "setSchema: {name: Parcel}",
			sink: registered("avro"), isRight: isNamedParcel(ctx, client),
		},
	))
}

// isNamedParcel wants a record whose schema has the name Parcel.
func isNamedParcel(ctx context.Context, registry *sr.Client) expectation {
	var known []byte
	return func(r *kgo.Record, _ int) bool {
		if prefix := r.Value[:min(len(r.Value), 5)]; len(prefix) == 5 && !bytes.Equal(prefix, known) {
			schema, err := registry.SchemaByID(ctx, int(binary.BigEndian.Uint32(prefix[1:])))
			if err == nil && strings.Contains(schema.Schema, `"name":"Parcel"`) {
				known = bytes.Clone(prefix)
			}
		}
		return known != nil && bytes.HasPrefix(r.Value, known)
	}
}

// tryParcels runs the plain copy and then each trial, once a round.
func (a *arena) tryParcels(ctx context.Context, o options, trials []parcelTrial) (rows []row, err error) {
	sent, err := a.deal(ctx, o.scaled(parcelRecords), partitions, sentParcel.fill)
	topics := map[string]*dealt{"": sent}
	defer func() { err = errors.Join(err, removeAll(ctx, slices.Collect(maps.Values(topics))...)) }()
	if err != nil {
		return nil, err
	}
	trials = slices.Insert(trials, 0, parcelTrial{name: plainCopy, isRight: exactly(sentParcel.fill)})
	runs := map[string][]throughput{}
	// A round 0 of the plain copy alone warms the broker.
	for round := range o.rounds + 1 {
		var copies []*dealt
		for i, t := range trials {
			if round == 0 && i > 0 {
				break
			}
			result, to, err := a.copyOnce(ctx, copying{copier{a, t.source, t.transforms, t.sink}, topics[t.from], t.isRight})
			if topics[t.name] = to; err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
			log.Printf("round %d, %s: %s", round, t.name, result)
			if copies = append(copies, to); round > 0 {
				runs[t.name] = append(runs[t.name], result)
			}
		}
		topics = map[string]*dealt{"": sent}
		if err := removeAll(ctx, copies...); err != nil {
			return nil, err
		}
	}
	for _, t := range trials[1:] {
		rows = append(rows, rateRow(t.name, runs[t.name], plainCopy, runs[plainCopy], 0))
	}
	return rows, nil
}
