package transform_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// message is a record, or what became of it, as Oracle.java reads and writes it.
type message struct {
	Topic        string
	Partition    int32
	Offset, Time int64
	Key, Value   *string
	Headers      [][2]*string
	Discarded    bool   `json:",omitempty"`
	Error        string `json:",omitempty"`
}

type object = map[string]any

// trial is the same work for Kafka Connect and for sluice, with records to do it on.
type trial struct {
	Schemas  bool
	Connect  []object
	Steps    []object
	Messages []message
}

func toJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var fieldNames = []string{"a", "b", "c", "d", "é.x"}

// names gives from one to most of the field names.
func (g generator) names(most int) (names []string) {
	for _, i := range g.Perm(len(fieldNames))[:1+g.IntN(most)] {
		names = append(names, fieldNames[i])
	}
	return names
}

// millis lies from 1950 to 2040, often near a new year, and never at midnight.
func (g generator) millis() int64 {
	day := time.Date(1950+g.IntN(90), 1, pick(g, g.IntN(365), g.IntN(14)-7), 0, 0, 0, 0, time.UTC)
	return day.UnixMilli() + 1 + g.Int64N(86_399_999)
}

func (g generator) integer(bits int) int64 { return int64(g.Uint64()) >> (64 - bits + g.IntN(bits)) }

// fraction is written as Java would write it.
func (g generator) fraction() json.Number {
	return pick[json.Number](g, "0.0", "0.5", "-1.75", "300.125", "0.001", "9.5E-5", "1.0E7", "-3.5E10", "2.5E30", "0.1", "16777.217")
}

func (g generator) text() string {
	return pick(g, "", "plain", `a "b" \ ü€😀`, "true", "TRUE", "12", "-129", "+7", "70000", "3000000000", "1.5", " 2.5 ", "1e3", "1 2")
}

// loose gives a value without a schema.
func (g generator) loose(depth int) any {
	switch g.IntN(7 + min(depth, 1)*3) {
	case 0:
		return nil
	case 1:
		return pick(g, true, false)
	case 2, 3:
		return g.integer(64)
	case 4:
		return g.fraction()
	case 5, 6:
		return g.text()
	case 7:
		return []any{g.loose(depth - 1), g.loose(0)}[:g.IntN(3)]
	}
	return g.looseObject(depth - 1)
}

func (g generator) looseObject(depth int) object {
	o := object{}
	for _, name := range g.names(5)[pick(g, 0, 0, 0, 1):] {
		o[name] = g.loose(depth)
	}
	return o
}

const logical = "org.apache.kafka.connect.data."

// typed gives a schema and a payload that fits it.
func (g generator) typed(depth int) (schema object, payload any) {
	if depth > 0 && g.IntN(3) == 0 {
		schema, payload = g.container(depth - 1)
	} else {
		var draw func() any
		schema, draw = g.scalar()
		if payload = draw(); g.IntN(3) == 0 {
			schema["default"] = draw()
		}
	}
	if schema["optional"] = g.IntN(2) == 0; schema["optional"] == true && g.IntN(3) == 0 {
		payload = nil
	}
	return schema, payload
}

func (g generator) scalar() (object, func() any) {
	switch bits := pick(g, 8, 16, 32, 64, 64); g.IntN(12) {
	case 0:
		return object{"type": "boolean"}, func() any { return pick(g, true, false) }
	case 1, 2, 3:
		return object{"type": fmt.Sprint("int", bits)}, func() any { return g.integer(bits) }
	case 4:
		return object{"type": pick(g, "float", "double")}, func() any { return pick[json.Number](g, "0.1", "-1.75", "9.5E-5", "1.0E7", "300.125") }
	case 5:
		return object{"type": "bytes"}, func() any { return []byte{0xff, byte(g.Uint32())} }
	case 6:
		return object{"type": "bytes", "name": logical + "Decimal", "version": 1, "parameters": object{"scale": pick(g, "0", "2")}},
			func() any { return []byte{byte(1 + g.IntN(254)), byte(g.Uint32()), 1} }
	case 7:
		return object{"type": "int32", "name": logical + "Date", "version": 1}, func() any { return 1 + g.IntN(30000) }
	case 8:
		return object{"type": "int32", "name": logical + "Time", "version": 1}, func() any { return g.IntN(86_400_000) }
	case 9:
		return object{"type": "int64", "name": logical + "Timestamp", "version": 1}, func() any { return max(g.millis(), 86_400_001) }
	}
	return object{"type": "string"}, func() any { return g.text() }
}

func (g generator) container(depth int) (object, any) {
	switch g.IntN(4) {
	case 0:
		return object{"type": "array", "items": object{"type": "int32", "optional": false}}, []any{g.integer(32), 2}[:g.IntN(3)]
	case 1:
		text := object{"type": "string", "optional": false}
		return object{"type": "map", "keys": text, "values": text}, object{pick(g, fieldNames...): g.text()}
	}
	return g.typedObject(depth)
}

func (g generator) typedObject(depth int) (object, any) {
	var fields []object
	payload := object{}
	for _, name := range g.names(5) {
		var field object
		field, payload[name] = g.typed(depth)
		field["field"] = name
		fields = append(fields, field)
	}
	schema := object{"type": "struct", "fields": fields, "optional": false}
	if g.IntN(2) == 0 {
		schema["name"], schema["version"], schema["doc"] = "shop.Order", 3, "An order."
	}
	return schema, payload
}

func encode(schemas bool, schema object, payload any) *string {
	if payload == nil {
		return nil
	}
	if schemas {
		payload = object{"schema": schema, "payload": payload}
	}
	return new(toJSON(payload))
}

// body is an object most of the time, unless scalars are asked for.
func (g generator) body(schemas, scalars bool) *string {
	var schema object
	var payload any
	switch scalars = scalars || g.IntN(12) == 0; {
	case schemas && scalars:
		schema, payload = g.typed(1)
	case schemas:
		schema, payload = g.typedObject(2)
	case scalars:
		payload = g.loose(1)
	default:
		payload = g.looseObject(2)
	}
	return encode(schemas, schema, payload)
}

func (g generator) message(body func() *string) message {
	m := message{
		Topic: pick(g, "orders", "shop.orders", "shop.eu.orders-2", "ab"), Partition: g.Int32N(50), Offset: g.Int64N(1 << 40),
		Time: max(-1, g.millis()), Key: body(), Value: body(), Headers: [][2]*string{},
	}
	for range g.IntN(4) {
		m.Headers = append(m.Headers, [2]*string{new(pick(g, "h", "H", "i")), pick(g, new("v"), new(""), nil)})
	}
	return m
}

var timeFormats = []string{
	"yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyyMMddHHmmssSSS", "EEE, d MMM yyyy HH:mm:ss Z", "dd/MM/yyyy h:mm a z",
	"EEEE MMMM d yyyy G 'at' K 'o''clock' a", "yyyy-DDD kk:m:s.S", "HH:mm",
}

// times gives a trial of TimestampConverter on values that are, or look like, times.
func (g generator) times(schemas bool) trial {
	format, precision := g.IntN(len(timeFormats)), pick(g, "seconds", "milliseconds", "microseconds", "nanoseconds")
	target, field := pick(g, "string", "string", "unix", "Date", "Time", "Timestamp"), pick(g, "", "a")
	pattern := timeFormats[format]
	writeOnly := target == "string" && g.IntN(2) == 0
	if writeOnly {
		pattern = pick(g, "YYYY-ww-u W F", "yy YY y M LLL zzzz X XX", "hh HHH D")
	}
	step := object{"to": target, "format": pattern, "precision": precision}
	if field != "" {
		step["field"] = field
	}
	replace := pick(g, true, false)
	t := trial{Schemas: schemas, Steps: []object{{"convertTime": step, "nullAsDefault": replace}}, Connect: []object{
		{"type": "TimestampConverter$Value", "target.type": target, "format": pattern, "unix.precision": precision, "field": field, "replace.null.with.default": replace},
	}}
	for range messagesPerTrial {
		t.Messages = append(t.Messages, g.message(func() *string {
			when := time.UnixMilli(g.millis()).In(time.FixedZone("PST", -8*3600))
			if target == "string" && strings.HasSuffix(pattern, "z") {
				when = when.UTC() // Connect goes on to write in the last zone that it has read by name.
			}
			schema, payload := object{"type": "int64"}, any(map[string]int64{
				"seconds": when.Unix(), "milliseconds": when.UnixMilli(), "microseconds": when.UnixMicro(), "nanoseconds": when.UnixNano(),
			}[precision])
			switch kind := g.IntN(8); {
			case kind < 3 && !writeOnly:
				schema, payload = object{"type": "string"}, pick(g, timeText(format, when), timeText(format, when), timeText(format, when)+" more", "never")
			case kind == 3:
				schema, payload = object{"type": "int64", "name": logical + "Timestamp", "version": 1}, when.UnixMilli()
				if !schemas {
					payload = true
				}
			case kind == 4:
				schema, payload = object{"type": "int64", "default": payload}, nil
			}
			if schema["optional"] = payload == nil; field != "" {
				schema["field"] = field
				schema, payload = object{"type": "struct", "optional": false, "fields": []object{schema}}, object{field: payload}
			}
			return encode(schemas, schema, payload)
		}))
	}
	return t
}

// timeText writes a time in one of timeFormats, by other means than those under test.
func timeText(format int, t time.Time) string {
	switch format {
	case 2:
		return strings.Replace(t.Format("20060102150405.000"), ".", "", 1)
	case 5:
		return fmt.Sprintf("%s AD at %d o'clock %s", t.Format("Monday January 2 2006"), t.Hour()%12, t.Format("pm"))
	case 6:
		return fmt.Sprintf("%s %d:%d:%d.%d", t.Format("2006-002"), (t.Hour()+23)%24+1, t.Minute(), t.Second(), t.Nanosecond()/1e6)
	}
	return t.Format([]string{0: time.DateOnly, 1: "2006-01-02T15:04:05.000Z07:00", 3: "Mon, 2 Jan 2006 15:04:05 -0700", 4: "02/01/2006 3:04 PM MST", 7: "15:04"}[format])
}
