package kafkatxn

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/twmb/franz-go/pkg/kgo"
)

// attributePrefix starts the headers of a CloudEvent in the Kafka binding's binary mode.
const attributePrefix = "ce_"

var eventVersions = spec.WithPrefix(attributePrefix)

// message gives a record the form that Dapr's pubsub.kafka gives it, except that a binary-mode event
// becomes a structured one: daprd would take its data for the whole event.
func (s *subscription) message(record *kgo.Record) *pubsub.NewMessage {
	data := record.Value
	if data == nil {
		data = []byte(tombstonePayload)
	}
	contentType, folded := strings.ToValidUTF8(headerValue(record, metaContentType), ""), false
	version := eventVersions.Version(headerValue(record, eventVersions.PrefixedSpecVersionName()))
	if version != nil && !s.raw && !strings.HasPrefix(strings.ToLower(contentType), "application/cloudevents") {
		if structured, err := structuredEvent(record, version, contentType); err != nil {
			s.log.Warn("delivering a record as it is, as its ce_ headers make no valid CloudEvent",
				"partition", record.Partition, "offset", record.Offset, "error", err)
		} else {
			data, contentType, folded = structured, event.ApplicationCloudEventsJSON, true
		}
	}

	escape := s.component.settings.EscapeHeaders
	metadata := make(map[string]string, len(record.Headers)+5)
	for _, header := range record.Headers {
		inEvent := folded && isAttribute(header)
		if !inEvent && !s.component.excludesHeader(header.Key) && !strings.EqualFold(header.Key, metaContentType) {
			metadata[metadataText(header.Key, false)] = metadataText(string(header.Value), escape)
		}
	}
	if record.Key != nil {
		metadata[metaKey] = metadataText(string(record.Key), escape)
	}
	metadata[metaTopic] = record.Topic
	metadata[metaPartition] = strconv.Itoa(int(record.Partition))
	metadata[metaOffset] = strconv.FormatInt(record.Offset, 10)
	metadata[metaTimestamp] = strconv.FormatInt(record.Timestamp.UnixMilli(), 10)
	message := &pubsub.NewMessage{Topic: record.Topic, Data: data, Metadata: metadata}
	if contentType != "" {
		message.ContentType, metadata[metaContentType] = &contentType, contentType
	}
	return message
}

// metadataText also escapes unasked what could never be delivered: metadata travels as protobuf strings,
// which must be UTF-8, and then as HTTP headers, which take no control characters.
func metadataText(text string, escape bool) string {
	if escape || !utf8.ValidString(text) || strings.ContainsFunc(text, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
		return url.QueryEscape(text)
	}
	return text
}

func headerValue(record *kgo.Record, name string) (last string) {
	for _, header := range record.Headers {
		if strings.EqualFold(header.Key, name) {
			last = string(header.Value)
		}
	}
	return last
}

func isAttribute(header kgo.RecordHeader) bool {
	return strings.HasPrefix(strings.ToLower(header.Key), attributePrefix)
}

func structuredEvent(record *kgo.Record, version spec.Version, contentType string) ([]byte, error) {
	e := event.Event{Context: version.NewContext()}
	for _, header := range record.Headers {
		if !isAttribute(header) {
			continue
		}
		if err := version.SetAttribute(e.Context, strings.ToLower(header.Key), string(header.Value)); err != nil {
			return nil, fmt.Errorf("header %q: %w", header.Key, err)
		}
	}
	if contentType == "" && json.Valid(record.Value) {
		contentType = event.ApplicationJSON // implied in a structured event, but daprd needs it said
	}
	e.SetDataContentType(contentType)
	if len(record.Value) > 0 {
		e.DataEncoded, e.DataBase64 = record.Value, !fitsInJSON(record.Value, strings.ToLower(e.DataMediaType()))
	}
	if err := e.Validate(); err != nil {
		return nil, err
	}
	return e.MarshalJSON()
}

// fitsInJSON reports whether data can be an event's data member, as a JSON value or a string, rather than base64.
// That goes only for the media types on which daprd and the CloudEvents SDKs agree.
func fitsInJSON(data []byte, mediaType string) bool {
	switch {
	case !utf8.Valid(data):
		return false
	case mediaType == event.ApplicationJSON:
		return json.Valid(data)
	}
	return mediaType == event.ApplicationXML || strings.HasPrefix(mediaType, "text/") && mediaType != event.TextJSON
}
