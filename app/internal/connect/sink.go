package connect

import (
	"cmp"
	"strings"
)

// This file holds what Connect does for any sink.

const (
	resetKey = "consumer.override.auto.offset.reset"
	groupKey = "consumer.override.group.id"
)

func sinkKeys() []Key {
	return []Key{
		list("topics", "The topics to read.").or(""),
		text("topics.regex", "In place of topics, a regular expression for them.").or(""),
		text(groupKey, "The consumer group; by default connect- and the connector's name."),
		word(resetKey, "earliest,latest", "Where to begin while neither sluice nor the group has an offset."),
		text("errors.deadletterqueue.topic.name", "With errors.tolerance=all, the topic that gets bad records.").or(""),
		number("errors.deadletterqueue.topic.replication.factor", -1, -1, 1<<15-1, "For creating that topic; -1 for the broker's default."),
		flag("errors.deadletterqueue.context.headers.enable", false, "Whether dead letters get the __connect.errors.* headers."),
	}
}

// Group is the consumer group of a sink.
func Group(config Config) string {
	return cmp.Or(strings.TrimSpace(config[groupKey]), "connect-"+strings.TrimSpace(config[nameKey]))
}

func (t *translation) kafkaSource() {
	v, source := t.all, t.In("source").In("kafka")
	source.Set("component", cmp.Or(t.worker.Consumer, t.worker.PubSub), "")
	switch topics := v.list("topics"); {
	case (len(topics) == 0) == (v.text("topics.regex") == ""):
		v.fail("topics", "a sink needs exactly one of topics and topics.regex")
	case len(topics) > 0:
		source.Set("topics", topics, "topics")
	default:
		copyTo(source, "pattern", v, "topics.regex")
	}
	source.Set("group", Group(v.config), groupKey)
	if v.text(resetKey) == "latest" {
		source.Set("start", "next", "")
	}
	t.writeFormat(source, t.key, true)
	t.writeFormat(source, t.value, true)
}

func (t *translation) sinkErrors() {
	queue := t.all.under("errors.deadletterqueue.")
	switch {
	case t.all.text("errors.tolerance") != "all":
	case queue.text("topic.name") == "":
		t.Set("onBadRecord", "skip", "")
	default:
		to := t.In("deadLetter")
		to.Set("component", t.worker.PubSub, "")
		copyTo(to, "topic", queue, "topic.name")
		if queue.text("topic.replication.factor") != "-1" {
			copyTo(to.In("createTopic"), "replicationFactor", queue, "topic.replication.factor")
		}
		if queue.is("context.headers.enable") {
			to.Set("connectHeaders", true, queue.key("context.headers.enable"))
		}
	}
}
