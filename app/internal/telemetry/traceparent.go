package telemetry

import (
	"bytes"
	"strings"

	"sluice/app/internal/format/jsontext"
	"sluice/app/internal/record"
)

// traceContext is a record's W3C trace context as it was written.
type traceContext struct{ parent, state []byte }

// traceContextOf prefers the header, which names the last hop, to the attribute, which names the first.
func traceContextOf(r *record.Record) traceContext {
	for _, pairs := range [...][]record.Header{r.Headers, r.Attributes} {
		if parent := valueOf(pairs, "traceparent"); len(parent) > 0 {
			found := traceContext{parent: parent}
			if found.isSampled() {
				found.state = valueOf(pairs, "tracestate")
			}
			return found
		}
	}
	const structured = "application/cloudevents+json"
	if len(r.ContentType) >= len(structured) && hasName(r.ContentType[:len(structured)], structured) {
		return traceContextOfEvent(r.Value)
	}
	return traceContext{}
}

func traceContextOfEvent(event []byte) (found traceContext) {
	if !bytes.Contains(event, []byte(`"traceparent"`)) || !jsontext.Inspect(event, "").Valid {
		return found
	}
	for name, value := range jsontext.Members(event) {
		switch {
		case value[0] != '"':
		case string(name) == `"traceparent"`:
			found.parent, _ = jsontext.AppendUnquoted(nil, value)
		case string(name) == `"tracestate"`:
			found.state, _ = jsontext.AppendUnquoted(nil, value)
		}
	}
	return found
}

func valueOf(pairs []record.Header, name string) []byte {
	for i := range pairs {
		if hasName(pairs[i].Key, name) {
			return pairs[i].Value
		}
	}
	return nil
}

func hasName(key []byte, name string) bool {
	return len(key) == len(name) && (string(key) == name || bytes.EqualFold(key, []byte(name)))
}

// isSampled looks only at the lowest bit of the flags. The rest is checked away from the loop.
func (c traceContext) isSampled() bool {
	const lastFlagDigit = 54
	return len(c.parent) > lastFlagDigit && c.parent[lastFlagDigit] != '0' && strings.IndexByte("13579bdf", c.parent[lastFlagDigit]) >= 0
}
