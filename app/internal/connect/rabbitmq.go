package connect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/internal/draft"
)

const (
	queueKey  = "rabbitmq.queue"
	topicKey  = "kafka.topic"
	bufferKey = "rabbitmq.queue.buffer.size"

	defaultBufferSize = 10000
)

func rabbitSource() Plugin {
	const bounded = "Not needed: memory is bounded in bytes, and the backlog stays in RabbitMQ."
	keys := []Key{
		text(topicKey, "The topic of all streams.").required(),
		list(queueKey, "The streams.").required(),
		text("rabbitmq.host", "The broker.").or("localhost"),
		number("rabbitmq.port", 5552, 1, 65535, "The stream protocol's port."),
		list("rabbitmq.bootstrap.servers", "Brokers as host:port, in place of host and port.").or(""),
		text("rabbitmq.username", "The user.").required(),
		password("rabbitmq.password", "The user's password.").required(),
		text("rabbitmq.virtual.host", "The virtual host.").or("/"),
		text("rabbitmq.offset", "Where to begin while no offset is stored: first, last, next, or dd.MM.yyyy HH:mm:ss in UTC.").or("first"),
		number("rabbitmq.requested.heartbeat.seconds", 60, 0, maxInt, "The heartbeat interval."),
		number("rabbitmq.requested.frame.max", 1<<20, 0, maxInt, "Not needed: it limits only what a client sends."),
		flag("rabbitmq.tls.enabled", false, "Whether to use TLS. If false, the other TLS keys do nothing."),
		word("rabbitmq.message.format", "string,bytes", "Whether transforms and converters take a body as text or as bytes."),
		flag("rabbitmq.headers.enabled", false, "Whether application properties become headers."),
		flag("rabbitmq.headers.amqp.enabled", false, "Whether AMQP properties become amqp.* headers."),
		text("rabbitmq.message.key", "messageId, correlationId, or the application property that becomes the key.").or(""),
		number(bufferKey, defaultBufferSize, 1, maxInt, bounded),
		number("rabbitmq.queue.buffer.max.bytes", 64<<20, 1, maxLong, bounded),
		number("rabbitmq.poll.max.batch.size", 1000, 1, maxInt, "Not needed: batches grow with the backlog."),
		number("rabbitmq.recovery.backoff.seconds", 5, 1, maxInt, "Not needed: the wait between tries is at most 2 s."),
		word("rabbitmq.error.handling", "fail,skip", "Whether a message that cannot be converted stops its stream, or is logged and skipped."),
		word("rabbitmq.gap.handling", "warn,fail", "Whether to go on when the stream no longer holds the stored offset."),
		word("sluice.format", "raw,cloudevents,cloudevents-binary", "The bare body, or a CloudEvent in structured or binary form."),
		word("exactly.once.support", "requested,required", "Delivery is exactly once on sluice's own components; required refuses others."),
		number("topic.creation.default.partitions", -1, -1, maxInt, "The partitions of a topic that is missing; -1 for the broker's default."),
		number("topic.creation.default.replication.factor", -1, -1, 1<<15-1, "Its replication factor; -1 for the broker's default."),
	}
	keys = append(keys, storeKeys("rabbitmq.tls.", "path")...)
	return Plugin{Class: "com.github.maksimgr.RabbitSourceConnector", Type: Source, Keys: keys, translate: translateRabbitSource}
}

// Streams gives those of a source's config, without repeats.
func Streams(queue string) (streams []string) {
	for _, name := range splitList(queue) {
		if !slices.Contains(streams, name) {
			streams = append(streams, name)
		}
	}
	return streams
}

func translateRabbitSource(t *translation, v values) {
	source, r := t.In("source").In("rabbitmq"), v.under("rabbitmq.")
	t.rabbitConnection(source, r)
	source.Set("streams", Streams(v.text(queueKey)), queueKey)
	rabbitStart(source, r)
	rabbitMapping(source, r, v.text("sluice.format") == "raw")

	topic := v.text(topicKey)
	if len(v.list("transforms")) > 0 {
		// A source's transforms see the target topic, and may change it.
		t.Append("transforms", topicKey).In("route").Set("to", topic, topicKey)
		topic = "$source"
	}
	t.transforms()

	sink := t.In("sink").In("pubsub")
	sink.Set("component", t.worker.PubSub, "")
	sink.Set("topic", topic, topicKey)
	copyTo(sink, "format", v, "sluice.format")
	t.sourceConverters(source, sink, r.text("message.format"))
	t.topicCreation(sink, v)
	if r.text("error.handling") == "skip" || v.text("errors.tolerance") == "all" {
		t.Set("onBadRecord", "skip", "")
	}
	if r.text("gap.handling") == "warn" {
		t.Set("onGap", "continue", "")
	}
	if v.text("exactly.once.support") == "required" {
		t.Set("guarantee", "exactly-once", "exactly.once.support")
	}
}

// topicCreation refuses what it cannot apply, or a topic that is to be compacted would lose records as they age.
func (t *translation) topicCreation(sink draft.Section, v values) {
	if t.worker.NoTopicCreation {
		sink.Set("createTopic", false, "")
		return
	}
	const partitions, factor = "topic.creation.default.partitions", "topic.creation.default.replication.factor"
	for _, names := range [][2]string{{"partitions", partitions}, {"replicationFactor", factor}} {
		if v.text(names[1]) != "-1" {
			copyTo(sink.In("createTopic"), names[0], v, names[1])
		}
	}
	for key, value := range v.config {
		if strings.HasPrefix(key, "topic.creation.") && !slices.Contains([]string{partitions, factor, "topic.creation.enable"}, key) && strings.TrimSpace(value) != "" {
			v.fail(key, "sluice gives a new topic only partitions and a replication factor; create the topic yourself, and remove this")
		}
	}
}

func (t *translation) rabbitConnection(source draft.Section, r values) {
	if servers := r.list("bootstrap.servers"); len(servers) > 0 {
		source.Set("addresses", servers, r.key("bootstrap.servers"))
	} else {
		copyTo(source, "host", r, "host")
		copyTo(source, "port", r, "port")
	}
	copyTo(source, "vhost", r, "virtual.host")
	copyTo(source, "username", r, "username")
	source.Set("password", r.text("password"), r.key("password"))
	// Zero asks for none, and then a silent broker would never be noticed.
	if seconds := r.text("requested.heartbeat.seconds"); seconds != "0" && seconds != "" {
		source.Set("heartbeat", seconds+"s", r.key("requested.heartbeat.seconds"))
	}
	if r.is("tls.enabled") && !t.writeStores(source, r.under("tls."), "path") {
		source.Set("tls", true, r.key("tls.enabled"))
	}
}

func rabbitStart(source draft.Section, r values) {
	start := r.text("offset")
	if kind, err := word("", "first,last,next", "").parse(start); err == nil {
		source.Set("start", kind, r.key("offset"))
	} else if at, err := time.Parse("02.01.2006 15:04:05", start); err == nil {
		source.In("start").Set("time", at.Format(time.RFC3339), r.key("offset"))
	} else {
		r.fail("offset", "use first, last, next, or a time in UTC like 31.01.2026 08:00:00")
	}
}

func rabbitMapping(source draft.Section, r values, bare bool) {
	// An event needs the content type and the attributes, which the connector's mapping drops.
	if bare {
		source.Set("mapping", "connect", "")
	}
	switch key := r.text("message.key"); key {
	case "":
	case "messageId", "correlationId":
		source.Set("key", key, r.key("message.key"))
	default:
		source.In("key").Set("property", key, r.key("message.key"))
	}
	headers := map[[2]bool]string{{false, false}: "none", {true, false}: "application", {false, true}: "amqp", {true, true}: "all"}
	source.Set("headers", headers[[2]bool{r.is("headers.enabled"), r.is("headers.amqp.enabled")}], "")
}

// BufferSize is the limit that the connector's log line about its queue shows.
func BufferSize(config Config) string {
	return cmp.Or(strings.TrimSpace(config[bufferKey]), strconv.Itoa(defaultBufferSize))
}
