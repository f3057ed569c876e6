package config

import (
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/components/kafkaconf"
)

const (
	functionKey = "sink.function"
	outputKey   = functionKey + ".output"
	sagaKey     = functionKey + ".saga"
)

// Function calls a function for each record.
type Function struct {
	URL         Secret            `key:"url" doc:"Where to POST each event. With no 'url', 'appId' or 'routes', it is the environment variable 'K_SINK'."`
	AppID       string            `key:"appId" doc:"The Dapr app to invoke through the sidecar."`
	Method      string            `key:"method" doc:"The path that the Dapr app serves."`
	Routes      []FunctionRoute   `key:"routes" doc:"Other functions, by event type."`
	Headers     map[string]Secret `key:"headers" doc:"HTTP headers of every call, such as 'Authorization'."`
	TLS         *TLS              `key:"tls" doc:"Certificates for an https URL."`
	Format      string            `key:"format" enum:"cloudevents,cloudevents-binary,rebus" default:"cloudevents" doc:"Whether the body is the whole event, or its data with the attributes as headers. 'rebus' posts whole events, and sets the 'format' of 'source.kafka' and 'output'."`
	Event       FunctionEvent     `key:"event" doc:"Shapes the events that the function gets."`
	Parallelism int               `key:"parallelism" range:"1..10000" default:"32" doc:"How many calls a replica makes at once."`
	Order       string            `key:"order" enum:"key,partition,none" default:"key" doc:"Which events wait for each other. With 'key', those of a partition that have no key count as one key."`
	Batch       int               `key:"batch" range:"1..10000" default:"1" doc:"Above 1, each call is a JSON array of up to this many events."`
	Timeout     time.Duration     `key:"timeout" range:"10ms..1h" default:"30s" doc:"How long one call may take."`
	Attempts    int               `key:"attempts" range:"1..1000000" default:"5" doc:"How often an event is tried. A function that cannot be reached uses up none."`
	Backoff     time.Duration     `key:"backoff" range:"0s..1h" default:"200ms" doc:"The wait after the first failed attempt. It doubles with each."`
	MaxBackoff  time.Duration     `key:"maxBackoff" range:"0s..1h" default:"30s" doc:"Where the doubling of 'backoff' ends."`
	Redeliver   []time.Duration   `key:"redeliver" range:"1ms..8760h" doc:"Second-level retries: when its attempts are used up, an event steps aside, and gets new ones after each of these delays."`
	Subscribe   []string          `key:"subscribe" doc:"Published types, whose topics are added to those of 'source.kafka'."`
	Output      *FunctionOutput   `key:"output" doc:"Where the messages in a function's answer go."`
	Saga        *Saga             `key:"saga" doc:"Keeps a state for each correlation id."`
}

// FunctionRoute sends some types to a function of their own.
type FunctionRoute struct {
	Types  []string `key:"types" is:"required" doc:"Event types. One that ends in '*' is a prefix, and the longest match wins."`
	URL    Secret   `key:"url" doc:"Where to POST these events."`
	AppID  string   `key:"appId" doc:"The Dapr app to invoke."`
	Method string   `key:"method" doc:"The path that the Dapr app serves."`
}

// FunctionEvent is Event with another default: a function has no other way to see headers.
type FunctionEvent struct {
	Type             string `key:"type" doc:"The 'type' of a record that is not yet an event; by default the source's own."`
	Source           string `key:"source" doc:"The 'source' of such a record, a URI reference; by default the source's own."`
	HeaderExtensions bool   `key:"headerExtensions" default:"true" doc:"Show headers as extension attributes."`
}

func (e *FunctionEvent) validate(s section) { (*Event)(e).validate(s) }

// FunctionOutput says where and how a function's messages are written.
type FunctionOutput struct {
	Component   string            `key:"component" doc:"The name of a pubsub Component; by default that of 'source.kafka'."`
	Topic       string            `key:"topic" doc:"The queue of every type that 'routes' leaves out, and of a CloudEvent that the function answers with."`
	Routes      map[string]string `key:"routes" doc:"The queue of each sent type. A type that ends in '*' is a prefix."`
	EventTopic  string            `key:"eventTopic" default:"$type" doc:"The topic of a published event. '$type' stands for its type."`
	EventTopics map[string]string `key:"eventTopics" doc:"The topics of single published types, in place of 'eventTopic'."`
	ReplyTo     string            `key:"replyTo" doc:"Where replies to sent messages go; by default the first of 'source.kafka.topics'."`
	Format      string            `key:"format" enum:"cloudevents,cloudevents-binary,rebus" doc:"The wire form of messages: 'cloudevents', unless the source reads 'rebus'."`
	TopicNames  string            `key:"topicNames" enum:"typeAndAssembly,fullName" doc:"With 'format: rebus', whether '$type' in 'eventTopic' has the assembly, as it does by default."`
	Gzip        bool              `key:"gzip" default:"false" doc:"With 'format: rebus', compress bodies of 1,024 bytes or more."`
	CreateTopic CreateTopic       `key:"createTopic" enum:"true,false" default:"true" doc:"Whether and how to create a missing topic."`
}

// Saga brings the messages of each correlation id to one state.
type Saga struct {
	Correlate map[string]string `key:"correlate" is:"required" doc:"Where each type has its saga's id: 'data.FIELD', an attribute such as 'subject', 'header.NAME' or 'key'. A type that ends in '*' is a prefix."`
	StartedBy []string          `key:"startedBy" is:"required" doc:"The types that open a saga."`
	OnMissing string            `key:"onMissing" enum:"fail,ignore" doc:"What any other type does when its saga is not open. By default 'fail' if there is a 'deadLetter', else 'ignore', which logs it."`
	Topic     string            `key:"topic" doc:"The topic that brings each saga's messages together; by default APP-ID.PIPELINE.saga."`
	Lanes     int               `key:"lanes" range:"1..1024" default:"8" doc:"That topic's partitions, and so the most replicas that share the sagas. It is stored when the pipeline first runs, and cannot change."`
}

// Default gives the route of the types that Routes leave out, if there is one.
func (f *Function) Default() (FunctionRoute, bool) {
	route := FunctionRoute{Types: []string{"*"}, URL: f.URL, AppID: f.AppID, Method: f.Method}
	return route, f.URL.IsSet() || f.AppID != "" || len(f.Routes) == 0
}

var notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// TopicOf gives the topic that a type is published to. It may be called on nil.
func (o *FunctionOutput) TopicOf(eventType string) string {
	if o == nil {
		return asTopic(eventType)
	}
	topic := o.EventTopics[eventType]
	if o.TopicNames == "fullName" {
		eventType = fullName(eventType)
	}
	if topic == "" {
		topic = strings.ReplaceAll(o.EventTopic, "$type", asTopic(eventType))
	}
	if o.Format == FormatRebus {
		return RebusEventPrefix + strings.TrimPrefix(topic, RebusEventPrefix)
	}
	return topic
}

func asTopic(eventType string) string {
	if kafkaconf.ValidTopic(eventType) {
		return eventType
	}
	return notInTopic.ReplaceAllString(eventType, "_")
}

func (f *Function) uses() []use {
	if f.Output == nil || f.Output.Component == "" {
		return nil
	}
	return []use{{key: outputKey, name: f.Output.Component, category: "pubsub", create: f.Output.CreateTopic}}
}

func (f *Function) guarantee(transactional bool) string {
	if transactional && f.Output != nil {
		return EffectsOnce
	}
	return AtLeastOnce
}

func (f *Function) validate(s section) {
	fallback, hasFallback := f.Default()
	fallback.checkTarget(s)
	routed := map[string]bool{"*": hasFallback}
	for i, route := range f.Routes {
		for j, eventType := range route.Types {
			key := index(index("routes", i)+".types", j)
			if checkTypePattern(s, key, eventType); routed[eventType] {
				s.fail(key, "already has a function; remove one of the two")
			}
			routed[eventType] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || ownHeader.MatchString(name) {
			s.failAnyway(join("headers", printable(name)), "is no header name, or one that sluice sets itself; remove it")
		}
	}
	if f.Format == "cloudevents-binary" && (f.Batch > 1 || s.given("saga")) {
		s.fail("format", "a batch or a saga's call is JSON that holds whole events; remove this setting")
	}
	if f.Order != "key" && s.given("saga") {
		s.fail("order", "the messages of one saga always wait for each other; remove this setting")
	}
	f.MaxBackoff = max(f.MaxBackoff, f.Backoff)
}

var (
	ownHeader = regexp.MustCompile(`(?i)^(content-type|content-length|transfer-encoding|connection|ce-.*|sluice-.*)$`)
	daprAppID = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9-]+)?$`)
)

func (r *FunctionRoute) validate(s section) {
	if !s.given("url") && !s.given("appId") {
		s.fail("url", "is missing; give url, or appId and method")
	}
	r.checkTarget(s)
}

func (r *FunctionRoute) checkTarget(s section) {
	switch {
	case s.given("url") && s.given("appId"):
		s.failAnyway("appId", "given together with url; keep one of the two")
	case s.given("appId") && !s.given("method"):
		s.fail("method", "is missing; name the path that the app serves")
	case s.given("method") && !s.given("appId"):
		s.failAnyway("method", "is the path of a Dapr app, and calls are always POST; add appId, or remove it")
	case s.given("appId") && !daprAppID.MatchString(r.AppID):
		s.fail("appId", "not a Dapr app id; write one like billing or billing.NAMESPACE")
	case strings.ContainsAny(r.Method, "?#%") || slices.Contains(strings.Split(r.Method, "/"), ".."):
		s.fail("method", "not a plain path; write one like orders/charge")
	case s.given("url") && s.known("url") && !within(s.referenced, join(s.path, "url")):
		if text, _ := r.URL.Reveal(context.Background()); ParseHTTPURL(text) == nil {
			s.fail("url", "not an http or https URL; write one like http://localhost:8080/orders")
		}
	}
}

// ParseHTTPURL gives nil for any other text. It gives no error, which would quote the URL's secrets.
func ParseHTTPURL(text string) *url.URL {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil
	}
	return parsed
}

func checkTypePattern(s section, key, pattern string) {
	if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
		s.fail(key, "has '*' before its end; write a whole type, or a prefix like com.shop.*")
	}
}
